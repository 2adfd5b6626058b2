{{/* Names are fixed, since a cluster has one depgate. */}}
{{- define "depgate.labels" -}}
app.kubernetes.io/name: depgate
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "depgate.selector" -}}
app.kubernetes.io/name: depgate
app.kubernetes.io/component: server
{{- end }}

{{/* The metadata of a namespaced object called depgate. It ends with the labels, so that more can follow. */}}
{{- define "depgate.metadata" -}}
name: depgate
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "depgate.labels" . | nindent 2 }}
{{- end }}

{{- define "depgate.image" -}}
{{- $image := .Values.image }}
{{- if $image.digest }}{{ $image.repository }}@{{ $image.digest }}
{{- else }}{{ $image.repository }}:{{ $image.tag | default .Chart.AppVersion }}
{{- end }}
{{- end }}

{{/* What the server's pods and the hook's have in common. */}}
{{- define "depgate.pod" -}}
priorityClassName: {{ .Values.priorityClassName | default "depgate" | quote }}
enableServiceLinks: false
securityContext:
  {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
{{- with get $.Values $key }}
{{ $key }}:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{- define "depgate.container" -}}
image: {{ include "depgate.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
resources:
  {{- toYaml .Values.resources | nindent 2 }}
{{- with .Values.extraEnv }}
env:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* A Kind's usual plural. An irregular one goes into rbac.patch. */}}
{{- define "depgate.plural" -}}
{{- $kind := lower (trim .) }}
{{- if regexMatch "(s|x|z|ch|sh)$" $kind }}{{ $kind }}es
{{- else if regexMatch "[^aeiou]y$" $kind }}{{ trimSuffix "y" $kind }}ies
{{- else }}{{ $kind }}s
{{- end }}
{{- end }}

{{/* With --reuse-values, an upgrade from a chart without `ports` has none. */}}
{{- define "depgate.webhookPort" }}{{ dig "webhook" 8443 (.Values.ports | default dict) }}{{ end }}
{{- define "depgate.opsPort" }}{{ dig "ops" 8080 (.Values.ports | default dict) }}{{ end }}

{{- define "depgate.clusterMetadata" -}}
labels:
  {{- include "depgate.labels" . | nindent 2 }}
{{- end }}

{{- define "depgate.webhookMetadata" -}}
{{ include "depgate.clusterMetadata" . }}
{{- $annotations := deepCopy (.Values.webhookAnnotations | default dict) }}
{{- if eq .Values.tls.source "cert-manager" }}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/depgate" .Release.Namespace) }}
{{- end }}
{{- with $annotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "depgate.audited" }}{{ if kindIs "slice" .audit }}{{ include "depgate.inNamespaces" .audit }}{{ else }}true{{ end }}{{ end }}
