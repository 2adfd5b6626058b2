---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: apps
spec:
  dependsOn: # first
    - name: infra
    - {name: keys, namespace: n}
  prune: true
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: shop
  annotations:
    depends-on: job/a
spec: {dependsOn: [{name: db}]}
