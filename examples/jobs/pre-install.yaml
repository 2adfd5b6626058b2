apiVersion: batch/v1
kind: Job
metadata:
  name: pre-install
spec:
  backoffLimit: 0
  template:
    metadata:
      labels: {app: pre-install}
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sh, -c, "echo taking a backup; sleep 5"]
