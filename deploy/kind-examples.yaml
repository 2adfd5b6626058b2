# Two dependents of a database that deploy/kind.sh creates later.
apiVersion: batch/v1
kind: Job
metadata:
  name: parked
  annotations:
    depends-on: deployment/db
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - {name: main, image: "busybox:1.37", command: ["true"]}
---
apiVersion: v1
kind: Pod
metadata:
  name: sidecar
  annotations:
    depends-on: deployment/db, tcp://db:8080
spec:
  restartPolicy: Never
  containers:
    - {name: main, image: "busybox:1.37", command: ["true"]}
