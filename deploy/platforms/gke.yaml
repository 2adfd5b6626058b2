# The default firewall of a private cluster lets the API server reach only ports 443 and 10250.
ports: {webhook: 10250}
config:
  excludeNamespaces: [kube-system, kube-node-lease]
