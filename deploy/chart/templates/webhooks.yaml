{{- /* `make generate` writes files/webhooks.json from the server's definitions. */}}
{{- $namespace := .Release.Namespace }}
{{- $config := .Values.config }}
{{- $variants := .Files.Get "files/webhooks.json" | fromJson }}
{{- $text := get $variants (ternary "withKpt" "withoutKpt" (eq true ($config.readKptAnnotation | default false))) | toJson }}
{{- $excluded := append $config.excludeNamespaces $namespace | toJson }}
{{- $text = replace `["@EXCLUDED@","@NAMESPACE@"]` $excluded $text }}
{{- $labels := ternary "" (printf `,"matchLabels":%s` (toJson $config.namespaceLabels)) (empty $config.namespaceLabels) }}
{{- $text = replace `,"matchLabels":{"@LABELS@":""}` $labels $text }}
{{- $text = replace "@NAMESPACE@" $namespace $text }}
{{- $text = replace "@USER@" (printf "system:serviceaccount:%s:%s" $namespace .Values.serviceAccount.name) $text }}
{{- $text = replace "@POD_FAILURE_POLICY@" $config.podWebhookFailurePolicy $text }}
{{- $text = replace `"@TIMEOUT@"` (toString .Values.webhookTimeoutSeconds) $text }}
{{- $text = replace `["@GROUPS@"]` ($config.apiGroups | default (list "*") | toJson) $text }}
{{- range list "object" "oldObject" }}
{{- $text = replace (printf "@RULES:%s@" .) (include "depgate.rules" (dict "rules" $config.rules "object" .)) $text }}
{{- end }}
{{- $audited := "true" }}
{{- if kindIs "slice" $config.audit }}{{ $audited = include "depgate.inNamespaces" $config.audit }}{{ end }}
{{- $text = replace "@AUDITED@" $audited $text }}
{{- $annotations := deepCopy (.Values.webhookAnnotations | default dict) }}
{{- if eq .Values.tls.source "cert-manager" }}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/depgate" $namespace) }}
{{- end }}
{{- range fromJsonArray $text }}
{{- /* The file has the webhooks as they are with audit on. */}}
{{- $webhooks := list }}
{{- range .webhooks }}
{{- if not $config.audit }}{{ $_ := set . "matchConditions" (slice .matchConditions 0 1) }}{{ end }}
{{- if or $config.audit (not (hasPrefix "audit." .name)) }}{{ $webhooks = append $webhooks . }}{{ end }}
{{- end }}
---
apiVersion: {{ .apiVersion }}
kind: {{ .kind }}
metadata:
  name: {{ .metadata.name }}
  labels:
    {{- include "depgate.labels" $ | nindent 4 }}
  {{- with $annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
webhooks:
  {{- toYaml $webhooks | nindent 2 }}
{{- end }}
