# AKS would edit each webhook's namespaceSelector, and the next server-side apply of the chart would conflict with that.
webhookAnnotations:
  admissions.enforcer/disabled: "true"
config:
  excludeNamespaces: [kube-system, kube-node-lease, aks-command, aks-istio-system, app-routing-system, gatekeeper-system]
