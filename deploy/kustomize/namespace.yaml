apiVersion: v1
kind: Namespace
metadata:
  name: depgate-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
