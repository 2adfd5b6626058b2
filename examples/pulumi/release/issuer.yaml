apiVersion: cert-manager.io/v1
kind: ClusterIssuer
metadata:
  name: selfsigned
  annotations:
    depends-on: helm/cert-manager/cert-manager
spec:
  selfSigned: {}
