# What the review seeds depend on. None of it ever changes, so that an input has one answer.
apiVersion: v1
kind: ConfigMap
metadata: {name: db, labels: {tier: backend}}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{port: 80}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: loop
  labels: {depends-on/parked: "true"}
  annotations: {depends-on: "deploy/web, cm/gone"}
spec:
  replicas: 0
  serviceName: loop
  selector: {matchLabels: {app: loop}}
  template:
    metadata: {labels: {app: loop, depends-on/stamp: "true"}}
    spec: {containers: [{name: main, image: app}]}
