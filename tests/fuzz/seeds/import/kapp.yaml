---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
  annotations:
    kapp.k14s.io/change-group: x.io/db
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
    kapp.k14s.io/change-rule: upsert after upserting x.io/db
    kapp.k14s.io/change-rule.2: delete before deleting x.io/db
