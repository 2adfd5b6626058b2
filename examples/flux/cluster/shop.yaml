# A HelmRelease after the Kustomization that holds its namespace and its SOPS Secret.
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata:
  name: podinfo
  namespace: flux-system
spec:
  interval: 1h
  url: https://stefanprodan.github.io/podinfo
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: shop
  namespace: flux-system
  annotations:
    depends-on: kustomization/shop-secrets
spec:
  interval: 1h
  releaseName: shop
  chart:
    spec:
      chart: podinfo
      sourceRef: {kind: HelmRepository, name: podinfo}
  targetNamespace: shop
  values:
    extraEnvs:
      - name: API_TOKEN
        valueFrom:
          secretKeyRef: {name: shop, key: token}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: shop-secrets
  namespace: flux-system
spec:
  interval: 10m
  path: ./shop-secrets
  prune: true
  wait: true
  sourceRef: {kind: GitRepository, name: flux-system}
  decryption:
    provider: sops
    secretRef: {name: sops-age}
