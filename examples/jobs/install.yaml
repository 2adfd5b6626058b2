apiVersion: batch/v1
kind: Job
metadata:
  name: install
  annotations:
    depends-on: job/pre-install for=succeeded optional
spec:
  backoffLimit: 0
  template:
    metadata:
      labels: {app: install}
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sh, -c, "echo installing; sleep 5"]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: post-install
  annotations:
    depends-on: job/install for=succeeded
spec:
  backoffLimit: 0
  template:
    metadata:
      labels: {app: post-install}
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sh, -c, "echo warming the cache; sleep 5"]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: clean-up
  annotations:
    depends-on: job/install for=failed
spec:
  backoffLimit: 0
  template:
    metadata:
      labels: {app: clean-up}
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sh, -c, "echo undoing the install; sleep 5"]
