apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  labels:
    app.kubernetes.io/version: {{ .Values.version | quote }}
  {{- with .Values.after }}
  annotations:
    depends-on: helm/{{ . }} same=app.kubernetes.io/version
    depends-on/when: create,update,delete
  {{- end }}
spec:
  selector:
    matchLabels:
      app: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app: {{ .Release.Name }}
    spec:
      containers:
        - name: main
          image: nginx:{{ .Values.version }}
