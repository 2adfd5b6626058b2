apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  annotations:
    depends-on: job/migrate, deployment/db
spec:
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      containers:
        - {name: shop, image: "shop:1"}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations:
    depends-on: deployment/db
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - {name: migrate, image: "shop:1"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: db
spec:
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      containers:
        - {name: db, image: "db:1"}
