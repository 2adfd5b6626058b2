{{- if (.Values.flowSchemas).enabled }}
{{- $account := dict "name" .Values.serviceAccount.name "namespace" .Release.Namespace -}}
# A held request of Flux or Argo CD keeps a seat in workload-low, so what ends its wait must not need one there.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: depgate-reads
  labels:
    {{- include "depgate.labels" . | nindent 4 }}
spec:
  priorityLevelConfiguration: {name: workload-high}
  matchingPrecedence: 1000
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects: [{kind: ServiceAccount, serviceAccount: {{ toJson $account }}}]
      resourceRules:
        - {apiGroups: ["*"], resources: ["*"], verbs: [get, list, watch], namespaces: ["*"], clusterScope: true}
        - apiGroups: [authorization.k8s.io]
          resources: [subjectaccessreviews]
          verbs: [create]
          clusterScope: true
          # Left out, it is stored as null, and the next server-side apply conflicts.
          namespaces: ["*"]
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: depgate-lease
  labels:
    {{- include "depgate.labels" . | nindent 4 }}
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 200
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects: [{kind: ServiceAccount, serviceAccount: {{ toJson $account }}}]
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, patch, update]
          namespaces: [{{ quote .Release.Namespace }}]
{{- end }}
