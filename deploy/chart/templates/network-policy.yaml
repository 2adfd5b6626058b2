{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "depgate.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: depgate}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: {{ include "depgate.webhookPort" . }}}]
      {{- with $policy.webhookFrom }}
      from: {{ toJson . }}
      {{- end }}
    - ports: [{port: {{ include "depgate.opsPort" . }}}]
      {{- with $policy.metricsFrom }}
      from: {{ toJson . }}
      {{- end }}
  egress:
    - ports:
        {{- range $policy.apiServerPorts }}
        - port: {{ . }}
        {{- end }}
      {{- with $policy.apiServerTo }}
      to: {{ toJson . }}
      {{- end }}
    # Some clusters give pods the API server by name.
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
{{- end }}
