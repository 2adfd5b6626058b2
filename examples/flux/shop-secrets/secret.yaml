# Before you commit it: sops --encrypt --encrypted-regex '^(data|stringData)$' --in-place secret.yaml
apiVersion: v1
kind: Secret
metadata:
  name: shop
  namespace: shop
stringData:
  token: change-me
