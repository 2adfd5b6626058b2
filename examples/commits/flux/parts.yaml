apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: shop-infrastructure
  namespace: flux-system
spec:
  sourceRef: {kind: GitRepository, name: shop}
  path: infrastructure
  interval: 10m
  prune: true
  wait: true
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: shop-migration
  namespace: flux-system
  annotations:
    depends-on: kustomization/shop-infrastructure
spec:
  sourceRef: {kind: GitRepository, name: shop}
  path: migration
  interval: 10m
  prune: true
  wait: true
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: shop-app
  namespace: flux-system
  annotations:
    depends-on: kustomization/shop-migration
spec:
  sourceRef: {kind: GitRepository, name: shop}
  path: app
  interval: 10m
  prune: true
  wait: true
