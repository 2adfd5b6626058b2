# Refused: the namespace platform does not allow team-b.
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: billing
  namespace: team-b
  annotations:
    depends-on: helmrelease/platform/postgres
spec:
  interval: 1h
  chart:
    spec:
      chart: ./charts/billing
      sourceRef: {kind: GitRepository, name: team-b}
