apiVersion: cert-manager.io/v1
kind: ClusterIssuer
metadata:
  name: selfsigned
  annotations:
    depends-on: |
      deployment/cert-manager/{app.kubernetes.io/instance=cert-manager} min=3
      validatingwebhookconfiguration/cert-manager-webhook
spec:
  selfSigned: {}
