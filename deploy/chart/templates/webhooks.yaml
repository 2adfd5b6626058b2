{{- /* `make generate` writes files/webhooks.json from the server's definitions. */}}
{{- $namespace := .Release.Namespace }}
{{- $config := .Values.config }}
{{- $variants := .Files.Get "files/webhooks.json" | fromJson }}
{{- $text := get $variants (ternary "withKpt" "withoutKpt" (eq true ($config.readKptAnnotation | default false))) | toJson }}
{{- $excluded := append $config.excludeNamespaces $namespace | toJson }}
{{- $text = replace `["@EXCLUDED@","@NAMESPACE@"]` $excluded $text }}
{{- $text = replace "@NAMESPACE@" $namespace $text }}
{{- $text = replace "@USER@" (printf "system:serviceaccount:%s:%s" $namespace .Values.serviceAccount.name) $text }}
{{- $text = replace "@POD_FAILURE_POLICY@" $config.podWebhookFailurePolicy $text }}
{{- $text = replace `"@TIMEOUT@"` (toString .Values.webhookTimeoutSeconds) $text }}
{{- range fromJsonArray $text }}
---
apiVersion: {{ .apiVersion }}
kind: {{ .kind }}
metadata:
  name: {{ .metadata.name }}
  labels:
    {{- include "depgate.labels" $ | nindent 4 }}
  {{- if eq $.Values.tls.source "cert-manager" }}
  annotations:
    cert-manager.io/inject-ca-from: {{ $namespace }}/depgate
  {{- end }}
webhooks:
  {{- toYaml .webhooks | nindent 2 }}
{{- end }}
