{{- /* `make generate` writes files/webhooks.json from the server's definitions. */}}
{{- range (.Files.Get "files/webhooks.json" | fromJson).policy }}
---
apiVersion: {{ .apiVersion }}
kind: {{ .kind }}
metadata:
  name: {{ .metadata.name }}
  labels:
    {{- include "depgate.labels" $ | nindent 4 }}
spec:
  {{- toYaml .spec | nindent 2 }}
{{- end }}
