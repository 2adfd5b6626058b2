{{- if and (eq .Release.Namespace "default") (not (has "default" .Values.config.excludeNamespaces)) }}
{{- fail "depgate's own namespace is never gated, so depends-on would be ignored in `default`. Add `--namespace depgate-system --create-namespace`, or, if you mean it, list default in config.excludeNamespaces" }}
{{- end }}
{{- if and (eq .Values.tls.source "secret") (not .Values.tls.secretName) }}
{{- fail "tls.source is secret: set tls.secretName to a Secret with tls.crt, tls.key and ca.crt" }}
{{- end }}
{{- if and .Values.tls.secretName (ne .Values.tls.source "secret") }}
{{- fail "tls.secretName would be ignored: set tls.source to secret" }}
{{- end }}
{{- if and .Values.tls.issuerRef (ne .Values.tls.source "cert-manager") }}
{{- fail "tls.issuerRef would be ignored: set tls.source to cert-manager" }}
{{- end }}
{{- if and .Values.clientCertificate.name (not .Values.clientCertificate.caConfigMap) }}
{{- fail "clientCertificate.name needs a CA to check against: set clientCertificate.caConfigMap" }}
{{- end }}
