apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  namespace: shop
  annotations:
    # A Job cannot be changed, so each tool is told to replace it.
    kustomize.toolkit.fluxcd.io/force: enabled
    argocd.argoproj.io/sync-options: Force=true,Replace=true
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - {name: migrate, image: "registry.example.com/migrate:1.0"}
