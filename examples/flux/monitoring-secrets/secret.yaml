# Before you commit it: sops --encrypt --encrypted-regex '^(data|stringData)$' --in-place secret.yaml
apiVersion: v1
kind: Secret
metadata:
  name: grafana-admin
  namespace: monitoring
stringData:
  admin-user: admin
  admin-password: change-me
