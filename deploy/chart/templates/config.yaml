{{- $config := deepCopy .Values.config }}
{{- $_ := set $config "gateImage" ($config.gateImage | default (include "depgate.image" .)) }}
{{- if not $config.namespaceLabels }}{{ $_ := unset $config "namespaceLabels" }}{{ end }}
{{- if not (hasKey $config "maxHeld") }}
{{- /* A fifth of it takes seats of the API server, and all replicas together must leave some of a level's 56 free. */}}
{{- $_ := set $config "maxHeld" (div 49 .Values.replicas | mul 5 | min 100 | max 5) }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "depgate.metadata" . | nindent 2 }}
data:
  config.yaml: |
    {{- toYaml $config | nindent 4 }}
