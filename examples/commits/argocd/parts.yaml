apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: shop-infrastructure
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/repository.git
    targetRevision: main
    path: infrastructure
  destination: {server: "https://kubernetes.default.svc"}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: shop-migration
  namespace: argocd
  annotations:
    depends-on: application/shop-infrastructure
spec:
  project: default
  source:
    repoURL: https://git.example.com/repository.git
    targetRevision: main
    path: migration
  destination: {server: "https://kubernetes.default.svc"}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: shop-app
  namespace: argocd
  annotations:
    depends-on: application/shop-migration
spec:
  project: default
  source:
    repoURL: https://git.example.com/repository.git
    targetRevision: main
    path: app
  destination: {server: "https://kubernetes.default.svc"}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
