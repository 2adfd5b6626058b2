apiVersion: v1
kind: Namespace
metadata:
  name: platform
  annotations:
    depends-on/allow-from: team-a
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: postgres
  namespace: platform
  labels: {provides: database}
spec:
  interval: 1h
  chart:
    spec:
      chart: ./charts/postgres
      sourceRef: {kind: GitRepository, name: platform}
