# CRDs and secrets, then the operator, then its custom resources.
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata:
  name: prometheus-community
  namespace: flux-system
spec:
  interval: 1h
  url: https://prometheus-community.github.io/helm-charts
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: prometheus-crds
  namespace: flux-system
spec:
  interval: 1h
  releaseName: prometheus-crds
  chart:
    spec:
      chart: prometheus-operator-crds
      sourceRef: {kind: HelmRepository, name: prometheus-community}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: monitoring-secrets
  namespace: flux-system
spec:
  interval: 10m
  path: ./monitoring-secrets
  prune: true
  wait: true
  sourceRef: {kind: GitRepository, name: flux-system}
  decryption:
    provider: sops
    secretRef: {name: sops-age}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: prometheus
  namespace: flux-system
  annotations:
    depends-on: |
      helmrelease/prometheus-crds
      kustomization/monitoring-secrets
spec:
  interval: 1h
  releaseName: prometheus
  chart:
    spec:
      chart: kube-prometheus-stack
      sourceRef: {kind: HelmRepository, name: prometheus-community}
  targetNamespace: monitoring
  values:
    crds: {enabled: false}
    grafana:
      admin: {existingSecret: grafana-admin}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: monitors
  namespace: flux-system
  annotations:
    depends-on: helmrelease/prometheus
spec:
  interval: 10m
  path: ./monitors
  prune: true
  wait: true
  sourceRef: {kind: GitRepository, name: flux-system}
