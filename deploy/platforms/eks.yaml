# For EKS with an overlay network, such as Calico or Cilium, whose pods the API server cannot reach.
# With the VPC network plugin, the defaults do. Either way the nodes' security group must admit the webhook's port.
hostNetwork: true
ports: {webhook: 8443, ops: 18080}
