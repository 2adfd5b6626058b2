# By name.
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: orders
  namespace: team-a
  annotations:
    depends-on: helmrelease/platform/postgres
spec:
  interval: 1h
  chart:
    spec:
      chart: ./charts/orders
      sourceRef: {kind: GitRepository, name: team-a}
---
# By label, so that the platform team can rename or replace the release.
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: reports
  namespace: team-a
  annotations:
    depends-on: helmrelease/platform/{provides=database}
spec:
  interval: 1h
  chart:
    spec:
      chart: ./charts/reports
      sourceRef: {kind: GitRepository, name: team-a}
