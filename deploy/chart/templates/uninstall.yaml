{{- /* The account that may delete the webhooks and the policy exists only during an uninstall. */}}
{{- define "depgate.hook" -}}
labels:
  {{- include "depgate.labels" . | nindent 2 }}
annotations:
  helm.sh/hook: pre-delete
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: depgate-release
  namespace: {{ .Release.Namespace | quote }}
  {{- include "depgate.hook" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: depgate-remove-webhooks
  {{- include "depgate.hook" . | nindent 2 }}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - mutatingwebhookconfigurations
      - validatingwebhookconfigurations
      - validatingadmissionpolicies
      - validatingadmissionpolicybindings
    resourceNames: [0-depgate, depgate]
    verbs: [delete]
{{- range list "depgate-objects" "depgate-remove-webhooks" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ . }}-uninstall
  {{- include "depgate.hook" $ | nindent 2 }}
    helm.sh/hook-weight: "1"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ . }}}
subjects:
  - {kind: ServiceAccount, name: depgate-release, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: depgate-release
  namespace: {{ .Release.Namespace | quote }}
  {{- include "depgate.hook" . | nindent 2 }}
    helm.sh/hook-weight: "2"
spec:
  backoffLimit: 3
  template:
    metadata:
      labels:
        {{- merge (dict "app.kubernetes.io/name" "depgate" "app.kubernetes.io/component" "release") .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      restartPolicy: Never
      serviceAccountName: depgate-release
      {{- include "depgate.pod" . | nindent 6 }}
      containers:
        - name: release
          {{- include "depgate.container" . | nindent 10 }}
          args: [release, --all, --remove-webhooks]
