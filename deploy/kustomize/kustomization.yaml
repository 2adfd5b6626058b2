apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# Do not set a namespace or a name prefix over this base: the webhooks' conditions name both.
resources:
  - namespace.yaml
  - depgate.yaml
