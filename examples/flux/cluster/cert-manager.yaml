# A Kustomization after a HelmRelease.
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata:
  name: jetstack
  namespace: flux-system
spec:
  interval: 1h
  url: https://charts.jetstack.io
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: cert-manager
  namespace: flux-system
spec:
  interval: 1h
  releaseName: cert-manager
  chart:
    spec:
      chart: cert-manager
      sourceRef: {kind: HelmRepository, name: jetstack}
  targetNamespace: cert-manager
  install: {createNamespace: true}
  values:
    crds: {enabled: true}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: issuers
  namespace: flux-system
  annotations:
    depends-on: helmrelease/cert-manager
spec:
  interval: 10m
  path: ./issuers
  prune: true
  wait: true
  sourceRef: {kind: GitRepository, name: flux-system}
