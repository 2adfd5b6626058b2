{{- if eq .Values.tls.source "cert-manager" -}}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "depgate.metadata" . | nindent 2 }}
spec:
  secretName: depgate-serving
  dnsNames: [depgate.{{ .Release.Namespace }}.svc]
  issuerRef: {{ .Values.tls.issuerRef | default (dict "name" "depgate") | toJson }}
{{- if not .Values.tls.issuerRef }}
---
# A CA in between, so that renewing the serving certificate leaves the CA bundle as it is.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "depgate.metadata" . | nindent 2 }}
spec:
  ca: {secretName: depgate-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: depgate-ca
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "depgate.labels" . | nindent 4 }}
spec:
  isCA: true
  commonName: depgate CA
  secretName: depgate-ca
  duration: 87600h
  privateKey: {rotationPolicy: Never}
  issuerRef: {name: depgate-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: depgate-self-signed
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "depgate.labels" . | nindent 4 }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
