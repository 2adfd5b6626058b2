{{- $config := deepCopy .Values.config }}
{{- $_ := set $config "gateImage" ($config.gateImage | default (include "depgate.image" .)) }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "depgate.metadata" . | nindent 2 }}
data:
  config.yaml: |
    {{- toYaml $config | nindent 4 }}
