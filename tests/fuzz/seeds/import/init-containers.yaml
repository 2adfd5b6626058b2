---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  template:
    spec:
      initContainers:
        - name: db
          image: busybox
          command: [sh, -c, "until nc -z db 5432; do sleep 2; done"]
        - {name: api, image: jwilder/dockerize, command: [dockerize, -wait, "http://api/up"]}
        - {name: job, image: groundnuty/k8s-wait-for, args: [job, migrate]}
      containers: [{name: main, image: app}]
