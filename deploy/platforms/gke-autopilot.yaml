ports: {webhook: 10250}
config:
  # Autopilot adds its own namespaces to each webhook that does not exclude them.
  excludeNamespaces: [kube-system, kube-node-lease, gke-gmp-system, gke-managed-cim, gke-managed-system]
  # Autopilot refuses a webhook for all groups and all resources. Add each group that has objects with depends-on.
  apiGroups:
    - ""
    - apps
    - autoscaling
    - batch
    - networking.k8s.io
    - policy
    - rbac.authorization.k8s.io
    - argoproj.io
    - cert-manager.io
    - gateway.networking.k8s.io
    - helm.toolkit.fluxcd.io
    - kustomize.toolkit.fluxcd.io
    - source.toolkit.fluxcd.io
