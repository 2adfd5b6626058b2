# Written by `make generate` from deploy/chart. Do not edit.
---
# Source: depgate/templates/server.yaml
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: depgate
  labels:
    app.kubernetes.io/name: depgate
    app.kubernetes.io/version: "0.1.0"
value: 1000000000
description: Annotated objects cannot be applied while depgate is down.
---
# Source: depgate/templates/server.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: depgate
  namespace: "depgate-system"
  labels:
    app.kubernetes.io/name: depgate
    app.kubernetes.io/version: "0.1.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: depgate
      app.kubernetes.io/component: server
---
# Source: depgate/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "depgate"
  namespace: "depgate-system"
  labels:
    app.kubernetes.io/name: depgate
    app.kubernetes.io/version: "0.1.0"
---
# Source: depgate/templates/config.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: depgate
  namespace: "depgate-system"
  labels:
    app.kubernetes.io/name: depgate
    app.kubernetes.io/version: "0.1.0"
data:
  config.yaml: |
    apiGroups:
    - '*'
    excludeNamespaces:
    - kube-system
    gateImage: depgate:0.1.0
    maxHeld: 100
    podWebhookFailurePolicy: Ignore
    readKptAnnotation: false
---
# Source: depgate/templates/rbac.yaml
# Reading dependencies and releasing dependents, which the uninstall hook does too.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: depgate-objects
  labels:
    app.kubernetes.io/name: depgate
    app.kubernetes.io/version: "0.1.0"
rules:
  - {apiGroups: ["*"], resources: ["*"], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [limitranges, namespaces], verbs: [get, list, watch]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list, watch]}
  - {apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [get, list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [get, list, watch]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: ["pods","replicationcontrollers"]
    verbs: [get, list, watch, patch]
  - apiGroups: ["apps"]
    resources: ["controllerrevisions","daemonsets","deployments","replicasets","statefulsets"]
    verbs: [get, list, watch, patch]
  - apiGroups: ["batch"]
    resources: ["cronjobs","jobs"]
    verbs: [get, list, watch, patch]
  - apiGroups: ["kustomize.toolkit.fluxcd.io"]
    resources: ["kustomizations"]
    verbs: [get, list, watch, patch]
  - apiGroups: ["helm.toolkit.fluxcd.io"]
    resources: ["helmreleases"]
    verbs: [get, list, watch, patch]
  - apiGroups: ["source.toolkit.fluxcd.io"]
    resources: ["buckets","gitrepositories","helmcharts","helmrepositories","ocirepositories"]
    verbs: [get, list, watch, patch]
  - apiGroups: ["image.toolkit.fluxcd.io"]
    resources: ["imagerepositories","imageupdateautomations"]
    verbs: [get, list, watch, patch]
  - apiGroups: ["argoproj.io"]
    resources: ["applications","cronworkflows","rollouts","workflows"]
    verbs: [get, list, watch, patch]
  - apiGroups: ["pkg.crossplane.io"]
    resources: ["configurations","functions","providers"]
    verbs: [get, list, watch, patch]
  - apiGroups: ["cluster.x-k8s.io"]
    resources: ["clusters","machinedeployments","machinehealthchecks","machinepools","machines","machinesets"]
    verbs: [get, list, watch, patch]
  - apiGroups: ["controlplane.cluster.x-k8s.io"]
    resources: ["kubeadmcontrolplanes"]
    verbs: [get, list, watch, patch]
  - apiGroups: ["keda.sh"]
    resources: ["scaledjobs","scaledobjects"]
    verbs: [get, list, watch, patch]
  - apiGroups: ["monitoring.coreos.com"]
    resources: ["alertmanagers","prometheusagents","prometheuses","thanosrulers"]
    verbs: [get, list, watch, patch]
  - apiGroups: ["apps.kruise.io"]
    resources: ["advancedcronjobs","broadcastjobs"]
    verbs: [get, list, watch, patch]
  - apiGroups: ["postgresql.cnpg.io"]
    resources: ["clusters","scheduledbackups"]
    verbs: [get, list, watch, patch]
  - apiGroups: ["jobset.x-k8s.io"]
    resources: ["jobsets"]
    verbs: [get, list, watch, patch]
  - apiGroups: ["trainer.kubeflow.org"]
    resources: ["trainjobs"]
    verbs: [get, list, watch, patch]
  - apiGroups: ["kubeflow.org"]
    resources: ["jaxjobs","mpijobs","paddlejobs","pytorchjobs","tfjobs","xgboostjobs"]
    verbs: [get, list, watch, patch]
---
# Source: depgate/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: depgate-server
  labels:
    app.kubernetes.io/name: depgate
    app.kubernetes.io/version: "0.1.0"
rules:
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  # To set observedGeneration back, if the status of a parked update was written while depgate was down.
  - {apiGroups: [apps], resources: [daemonsets/status, deployments/status, statefulsets/status], verbs: [patch]}
  # To say in the Ready condition of a Flux object what its sync waits for.
  - {apiGroups: [helm.toolkit.fluxcd.io], resources: [helmreleases/status], verbs: [patch]}
  - {apiGroups: [kustomize.toolkit.fluxcd.io], resources: [kustomizations/status], verbs: [patch]}
  # Only for a dry run, which tells whether another webhook would refuse the delete of a parked update.
  - {apiGroups: [helm.toolkit.fluxcd.io], resources: [helmreleases], verbs: [delete]}
  - {apiGroups: [kustomize.toolkit.fluxcd.io], resources: [kustomizations], verbs: [delete]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [depgate]
    verbs: [patch]
---
# Source: depgate/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: depgate-objects
  labels:
    app.kubernetes.io/name: depgate
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: depgate-objects}
subjects:
  - {kind: ServiceAccount, name: "depgate", namespace: "depgate-system"}
---
# Source: depgate/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: depgate-server
  labels:
    app.kubernetes.io/name: depgate
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: depgate-server}
subjects:
  - {kind: ServiceAccount, name: "depgate", namespace: "depgate-system"}
---
# Source: depgate/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: depgate
  namespace: "depgate-system"
  labels:
    app.kubernetes.io/name: depgate
    app.kubernetes.io/version: "0.1.0"
# RBAC cannot limit a create to a name.
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [depgate], verbs: [get, list, watch, update]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [depgate-protectors], verbs: [get, create, patch]}
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [depgate-tls], verbs: [get, list, watch, update]}
---
# Source: depgate/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: depgate
  namespace: "depgate-system"
  labels:
    app.kubernetes.io/name: depgate
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: depgate}
subjects:
  - {kind: ServiceAccount, name: "depgate", namespace: "depgate-system"}
---
# Source: depgate/templates/server.yaml
apiVersion: v1
kind: Service
metadata:
  name: depgate
  namespace: "depgate-system"
  labels:
    app.kubernetes.io/name: depgate
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    app.kubernetes.io/name: depgate
    app.kubernetes.io/component: server
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
    - {name: ops, port: 8080, targetPort: ops}
---
# Source: depgate/templates/server.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: depgate
  namespace: "depgate-system"
  labels:
    app.kubernetes.io/name: depgate
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: depgate
      app.kubernetes.io/component: server
  template:
    metadata:
      labels:
        app.kubernetes.io/component: server
        app.kubernetes.io/name: depgate
    spec:
      serviceAccountName: "depgate"
      priorityClassName: "depgate"
      enableServiceLinks: false
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: depgate
              app.kubernetes.io/component: server
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: depgate
              app.kubernetes.io/component: server
      containers:
        - name: depgate
          image: "depgate:0.1.0"
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 50m
              memory: 128Mi
          args:
            - serve
            - --listen=[::]:8443
            - --ops-listen=[::]:8080
            - --namespace=depgate-system
            - --config=/etc/depgate/config.yaml
            - --webhook-timeout=30
          ports:
            - {name: webhook, containerPort: 8443}
            - {name: ops, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: ops}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: ops}
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - {name: config, mountPath: /etc/depgate, readOnly: true}
      volumes:
        - name: config
          configMap: {name: depgate}
---
# Source: depgate/templates/flow-schemas.yaml
# A held request of Flux or Argo CD keeps a seat in workload-low, so what ends its wait must not need one there.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: depgate-reads
  labels:
    app.kubernetes.io/name: depgate
    app.kubernetes.io/version: "0.1.0"
spec:
  priorityLevelConfiguration: {name: workload-high}
  matchingPrecedence: 1000
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects: [{kind: ServiceAccount, serviceAccount: {"name":"depgate","namespace":"depgate-system"}}]
      resourceRules:
        - {apiGroups: ["*"], resources: ["*"], verbs: [get, list, watch], namespaces: ["*"], clusterScope: true}
        - apiGroups: [authorization.k8s.io]
          resources: [subjectaccessreviews]
          verbs: [create]
          clusterScope: true
          # Left out, it is stored as null, and the next server-side apply conflicts.
          namespaces: ["*"]
---
# Source: depgate/templates/flow-schemas.yaml
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: depgate-lease
  labels:
    app.kubernetes.io/name: depgate
    app.kubernetes.io/version: "0.1.0"
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 200
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects: [{kind: ServiceAccount, serviceAccount: {"name":"depgate","namespace":"depgate-system"}}]
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, patch, update]
          namespaces: ["depgate-system"]
---
# Source: depgate/templates/webhooks.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: depgate
  labels:
    app.kubernetes.io/name: depgate
    app.kubernetes.io/version: "0.1.0"
webhooks:
  - admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: depgate
        namespace: depgate-system
        path: /mutate
    failurePolicy: Fail
    matchConditions:
    - expression: '(has(object.metadata) && ((object.metadata.?annotations[?''depends-on''].hasValue()
        || object.metadata.?labels[?''depends-on/parked''].hasValue() || object.metadata.?labels[?''depends-on/followed''].hasValue()
        || ((has(object.spec) && type(object.spec) == map && ((has(object.spec.jobTemplate)
        && type(object.spec.jobTemplate) == map && ((has(object.spec.jobTemplate.metadata)
        && type(object.spec.jobTemplate.metadata) == map && (has(object.spec.jobTemplate.metadata.annotations)
        && type(object.spec.jobTemplate.metadata.annotations) == map && ''depends-on''
        in object.spec.jobTemplate.metadata.annotations)) || (has(object.spec.jobTemplate.spec)
        && type(object.spec.jobTemplate.spec) == map && ((has(object.spec.jobTemplate.spec.template)
        && type(object.spec.jobTemplate.spec.template) == map && ((has(object.spec.jobTemplate.spec.template.metadata)
        && type(object.spec.jobTemplate.spec.template.metadata) == map && (has(object.spec.jobTemplate.spec.template.metadata.annotations)
        && type(object.spec.jobTemplate.spec.template.metadata.annotations) == map &&
        ''depends-on'' in object.spec.jobTemplate.spec.template.metadata.annotations))))))))
        || (has(object.spec.template) && type(object.spec.template) == map && ((has(object.spec.template.metadata)
        && type(object.spec.template.metadata) == map && (has(object.spec.template.metadata.annotations)
        && type(object.spec.template.metadata.annotations) == map && ''depends-on''
        in object.spec.template.metadata.annotations)))))))) || (!(request.operation
        == ''CREATE'') && (oldObject.metadata.?annotations[?''depends-on''].hasValue()
        || oldObject.metadata.?labels[?''depends-on/parked''].hasValue() || oldObject.metadata.?labels[?''depends-on/followed''].hasValue()
        || ((has(oldObject.spec) && type(oldObject.spec) == map && ((has(oldObject.spec.jobTemplate)
        && type(oldObject.spec.jobTemplate) == map && ((has(oldObject.spec.jobTemplate.metadata)
        && type(oldObject.spec.jobTemplate.metadata) == map && (has(oldObject.spec.jobTemplate.metadata.annotations)
        && type(oldObject.spec.jobTemplate.metadata.annotations) == map && ''depends-on''
        in oldObject.spec.jobTemplate.metadata.annotations)) || (has(oldObject.spec.jobTemplate.spec)
        && type(oldObject.spec.jobTemplate.spec) == map && ((has(oldObject.spec.jobTemplate.spec.template)
        && type(oldObject.spec.jobTemplate.spec.template) == map && ((has(oldObject.spec.jobTemplate.spec.template.metadata)
        && type(oldObject.spec.jobTemplate.spec.template.metadata) == map && (has(oldObject.spec.jobTemplate.spec.template.metadata.annotations)
        && type(oldObject.spec.jobTemplate.spec.template.metadata.annotations) == map
        && ''depends-on'' in oldObject.spec.jobTemplate.spec.template.metadata.annotations))))))))
        || (has(oldObject.spec.template) && type(oldObject.spec.template) == map &&
        ((has(oldObject.spec.template.metadata) && type(oldObject.spec.template.metadata)
        == map && (has(oldObject.spec.template.metadata.annotations) && type(oldObject.spec.template.metadata.annotations)
        == map && ''depends-on'' in oldObject.spec.template.metadata.annotations))))))))))
        && !((request.resource.group == '''' && request.resource.resource in [''events'',
        ''nodes'']) || (request.resource.group == ''events.k8s.io'' && request.resource.resource
        in [''events'']) || (request.resource.group == ''coordination.k8s.io'' && request.resource.resource
        in [''leases'']) || (request.operation == ''CREATE'' && (((request.resource.group
        == '''' && request.resource.resource in [''pods'']) && (request.userInfo.username
        in [''system:kube-controller-manager'', ''system:serviceaccount:kube-system:daemon-set-controller'',
        ''system:serviceaccount:kube-system:deployment-controller'', ''system:serviceaccount:kube-system:job-controller'',
        ''system:serviceaccount:kube-system:replicaset-controller'', ''system:serviceaccount:kube-system:replication-controller'',
        ''system:serviceaccount:kube-system:statefulset-controller''])) || ((request.resource.group
        == ''batch'' && request.resource.resource in [''jobs'']) && (request.userInfo.username
        in [''system:kube-controller-manager'', ''system:serviceaccount:kube-system:cronjob-controller'']))))
        || ((((request.resource.group == ''apps'' && request.resource.resource in [''replicasets'',
        ''controllerrevisions'']) || (request.resource.group == ''discovery.k8s.io''
        && request.resource.resource in [''endpointslices''])) && (request.userInfo.username
        in [''system:kube-controller-manager'', ''system:serviceaccount:kube-system:daemon-set-controller'',
        ''system:serviceaccount:kube-system:deployment-controller'', ''system:serviceaccount:kube-system:job-controller'',
        ''system:serviceaccount:kube-system:replicaset-controller'', ''system:serviceaccount:kube-system:replication-controller'',
        ''system:serviceaccount:kube-system:statefulset-controller'', ''system:serviceaccount:kube-system:clusterrole-aggregation-controller'',
        ''system:serviceaccount:kube-system:endpointslicemirroring-controller'', ''system:serviceaccount:kube-system:expand-controller'',
        ''system:serviceaccount:kube-system:generic-garbage-collector'', ''system:serviceaccount:kube-system:persistent-volume-binder'']))
        || (((request.resource.group == ''cert-manager.io'' && request.resource.resource
        in [''certificaterequests'']) || (request.resource.group == ''acme.cert-manager.io''
        && request.resource.resource in [''orders'', ''challenges''])) && object.metadata.?ownerReferences.orValue([]).exists(owner,
        owner.?controller.orValue(false))))) && (request.operation == ''CREATE'' ||
        (!has(oldObject.metadata.deletionTimestamp) && !(request.userInfo.username ==
        "system:serviceaccount:depgate-system:depgate" && request.?options.?fieldManager.orValue('''')
        == ''depgate'') && !(request.?options.?fieldManager.orValue('''') == ''depgate-break-glass''
        && (object.metadata.?annotations[?''depends-on''] == oldObject.metadata.?annotations[?''depends-on'']
        && object.metadata.?annotations[?''depends-on/mode''] == oldObject.metadata.?annotations[?''depends-on/mode'']
        && object.metadata.?annotations[?''depends-on/when''] == oldObject.metadata.?annotations[?''depends-on/when'']
        && object.metadata.?annotations[?''depends-on/follow''] == oldObject.metadata.?annotations[?''depends-on/follow'']
        && object.metadata.?labels[?''depends-on/protects''] == oldObject.metadata.?labels[?''depends-on/protects'']
        && object.metadata.?labels[?''depends-on/followed''] == oldObject.metadata.?labels[?''depends-on/followed'']
        && object.?spec.?template == oldObject.?spec.?template && object.?spec.?jobTemplate
        == oldObject.?spec.?jobTemplate) && (!(object.metadata.?labels[?''depends-on/parked''].orValue('''')
        == ''true'') || (object.metadata.?labels[?''depends-on/parked''] == oldObject.metadata.?labels[?''depends-on/parked'']
        && object.metadata.?annotations[?''depends-on/parked-by''] == oldObject.metadata.?annotations[?''depends-on/parked-by'']))
        && (object.metadata.?annotations[?''depends-on/requester''] == oldObject.metadata.?annotations[?''depends-on/requester'']
        || (!object.metadata.?annotations[?''depends-on/requester''].hasValue() && !((object.metadata.?labels[?''depends-on/parked''].orValue('''')
        == ''true'') || object.metadata.?labels[?''depends-on/protects''].hasValue()
        || object.metadata.?labels[?''depends-on/followed''].hasValue() || ((has(object.spec)
        && type(object.spec) == map && ((has(object.spec.jobTemplate) && type(object.spec.jobTemplate)
        == map && ((has(object.spec.jobTemplate.metadata) && type(object.spec.jobTemplate.metadata)
        == map && (has(object.spec.jobTemplate.metadata.annotations) && type(object.spec.jobTemplate.metadata.annotations)
        == map && ''depends-on'' in object.spec.jobTemplate.metadata.annotations)) ||
        (has(object.spec.jobTemplate.spec) && type(object.spec.jobTemplate.spec) ==
        map && ((has(object.spec.jobTemplate.spec.template) && type(object.spec.jobTemplate.spec.template)
        == map && ((has(object.spec.jobTemplate.spec.template.metadata) && type(object.spec.jobTemplate.spec.template.metadata)
        == map && (has(object.spec.jobTemplate.spec.template.metadata.annotations) &&
        type(object.spec.jobTemplate.spec.template.metadata.annotations) == map && ''depends-on''
        in object.spec.jobTemplate.spec.template.metadata.annotations)))))))) || (has(object.spec.template)
        && type(object.spec.template) == map && ((has(object.spec.template.metadata)
        && type(object.spec.template.metadata) == map && (has(object.spec.template.metadata.annotations)
        && type(object.spec.template.metadata.annotations) == map && ''depends-on''
        in object.spec.template.metadata.annotations)))))))))) && ((oldObject.metadata.?labels[?''depends-on/parked''].hasValue()
        && !(object.metadata.?labels[?''depends-on/parked''].orValue('''') == ''true''))
        || !(size(object) >= 500 || size(oldObject) >= 500 || (object.exists(k, !(k
        in [''apiVersion'', ''kind'', ''metadata'', ''status'', ''operation'', ''spec''])
        && (!(k in oldObject) || object[k] != oldObject[k])) || oldObject.exists(k,
        !(k in [''apiVersion'', ''kind'', ''metadata'', ''status'', ''operation'', ''spec''])
        && !(k in object))) || (type(object.?spec.orValue({})) == map && size(object.?spec.orValue({}))
        < 500 && type(oldObject.?spec.orValue({})) == map && size(oldObject.?spec.orValue({}))
        < 500 ? (object.?spec.orValue({}).exists(k, !(k in [''replicas'', ''paused'',
        ''suspend'', ''schedulingGates'']) && (!(k in oldObject.?spec.orValue({})) ||
        object.?spec.orValue({})[k] != oldObject.?spec.orValue({})[k])) || oldObject.?spec.orValue({}).exists(k,
        !(k in [''replicas'', ''paused'', ''suspend'', ''schedulingGates'']) && !(k
        in object.?spec.orValue({})))) : object.?spec.orValue({}) != oldObject.?spec.orValue({})))))
        && !(request.userInfo.username in [''system:kube-controller-manager'', ''system:serviceaccount:kube-system:daemon-set-controller'',
        ''system:serviceaccount:kube-system:deployment-controller'', ''system:serviceaccount:kube-system:job-controller'',
        ''system:serviceaccount:kube-system:replicaset-controller'', ''system:serviceaccount:kube-system:replication-controller'',
        ''system:serviceaccount:kube-system:statefulset-controller'', ''system:serviceaccount:kube-system:clusterrole-aggregation-controller'',
        ''system:serviceaccount:kube-system:endpointslicemirroring-controller'', ''system:serviceaccount:kube-system:expand-controller'',
        ''system:serviceaccount:kube-system:generic-garbage-collector'', ''system:serviceaccount:kube-system:persistent-volume-binder''])
        && (([''depends-on'', ''depends-on/mode'', ''depends-on/when'', ''depends-on/bypass'',
        ''depends-on/bypass-until'', ''depends-on/timeout'', ''depends-on/on-timeout'',
        ''depends-on/follow'', ''depends-on/allow-from'', ''depends-on/parked-by'',
        ''depends-on/waiting-for'', ''depends-on/met'', ''depends-on/requester'', ''depends-on/signal'',
        ''depends-on/passed''].exists(k, object.metadata.?annotations[?k] != oldObject.metadata.?annotations[?k])
        || [''depends-on/parked'', ''depends-on/protects'', ''depends-on/followed''].exists(k,
        object.metadata.?labels[?k] != oldObject.metadata.?labels[?k]) || (object.metadata.?annotations
        != oldObject.metadata.?annotations && (size(object.metadata.?annotations.orValue({}))
        >= 500 || object.metadata.?annotations.orValue({}).exists(k, k.startsWith(''depends-on/'')
        && object.metadata.?annotations[?k] != oldObject.metadata.?annotations[?k]))))
        || (oldObject.metadata.?labels[?''depends-on/parked''].hasValue() && (object.metadata.?labels
        != oldObject.metadata.?labels || object.metadata.?annotations != oldObject.metadata.?annotations
        || object.?spec != oldObject.?spec || !(object.metadata.?finalizers != oldObject.metadata.?finalizers
        || object.metadata.?ownerReferences != oldObject.metadata.?ownerReferences ||
        object.?status != oldObject.?status))) || (size(object) >= 500 || size(oldObject)
        >= 500 || (object.exists(k, !(k in [''apiVersion'', ''kind'', ''metadata'',
        ''status'', ''operation'', ''spec'']) && (!(k in oldObject) || object[k] !=
        oldObject[k])) || oldObject.exists(k, !(k in [''apiVersion'', ''kind'', ''metadata'',
        ''status'', ''operation'', ''spec'']) && !(k in object))) || (type(object.?spec.orValue({}))
        == map && size(object.?spec.orValue({})) < 500 && type(oldObject.?spec.orValue({}))
        == map && size(oldObject.?spec.orValue({})) < 500 ? (object.?spec.orValue({}).exists(k,
        !(k in [''replicas'', ''paused'', ''suspend'', ''schedulingGates'']) && (!(k
        in oldObject.?spec.orValue({})) || object.?spec.orValue({})[k] != oldObject.?spec.orValue({})[k]))
        || oldObject.?spec.orValue({}).exists(k, !(k in [''replicas'', ''paused'', ''suspend'',
        ''schedulingGates'']) && !(k in object.?spec.orValue({})))) : object.?spec.orValue({})
        != oldObject.?spec.orValue({})))))))'
      name: gated
    name: park.depends-on.depgate
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
        - kube-system
        - depgate-system
    rules:
    - apiGroups:
      - '*'
      apiVersions:
      - '*'
      operations:
      - CREATE
      - UPDATE
      resources:
      - '*'
      scope: '*'
    sideEffects: NoneOnDryRun
    timeoutSeconds: 10
  - admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: depgate
        namespace: depgate-system
        path: /mutate
    failurePolicy: Ignore
    matchConditions:
    - expression: (((request.resource.group == '' && request.resource.resource in ['pods'])
        && object.metadata.?labels[?'depends-on/stamp'].hasValue() && !(object.metadata.?annotations[?'depends-on'].hasValue()
        || object.metadata.?labels[?'depends-on/parked'].hasValue() || object.metadata.?labels[?'depends-on/followed'].hasValue()
        || ((has(object.spec) && type(object.spec) == map && ((has(object.spec.jobTemplate)
        && type(object.spec.jobTemplate) == map && ((has(object.spec.jobTemplate.metadata)
        && type(object.spec.jobTemplate.metadata) == map && (has(object.spec.jobTemplate.metadata.annotations)
        && type(object.spec.jobTemplate.metadata.annotations) == map && 'depends-on'
        in object.spec.jobTemplate.metadata.annotations)) || (has(object.spec.jobTemplate.spec)
        && type(object.spec.jobTemplate.spec) == map && ((has(object.spec.jobTemplate.spec.template)
        && type(object.spec.jobTemplate.spec.template) == map && ((has(object.spec.jobTemplate.spec.template.metadata)
        && type(object.spec.jobTemplate.spec.template.metadata) == map && (has(object.spec.jobTemplate.spec.template.metadata.annotations)
        && type(object.spec.jobTemplate.spec.template.metadata.annotations) == map &&
        'depends-on' in object.spec.jobTemplate.spec.template.metadata.annotations))))))))
        || (has(object.spec.template) && type(object.spec.template) == map && ((has(object.spec.template.metadata)
        && type(object.spec.template.metadata) == map && (has(object.spec.template.metadata.annotations)
        && type(object.spec.template.metadata.annotations) == map && 'depends-on' in
        object.spec.template.metadata.annotations))))))))) || ((object.metadata.?annotations[?'depends-on'].hasValue()
        || object.metadata.?labels[?'depends-on/parked'].hasValue() || object.metadata.?labels[?'depends-on/followed'].hasValue()
        || ((has(object.spec) && type(object.spec) == map && ((has(object.spec.jobTemplate)
        && type(object.spec.jobTemplate) == map && ((has(object.spec.jobTemplate.metadata)
        && type(object.spec.jobTemplate.metadata) == map && (has(object.spec.jobTemplate.metadata.annotations)
        && type(object.spec.jobTemplate.metadata.annotations) == map && 'depends-on'
        in object.spec.jobTemplate.metadata.annotations)) || (has(object.spec.jobTemplate.spec)
        && type(object.spec.jobTemplate.spec) == map && ((has(object.spec.jobTemplate.spec.template)
        && type(object.spec.jobTemplate.spec.template) == map && ((has(object.spec.jobTemplate.spec.template.metadata)
        && type(object.spec.jobTemplate.spec.template.metadata) == map && (has(object.spec.jobTemplate.spec.template.metadata.annotations)
        && type(object.spec.jobTemplate.spec.template.metadata.annotations) == map &&
        'depends-on' in object.spec.jobTemplate.spec.template.metadata.annotations))))))))
        || (has(object.spec.template) && type(object.spec.template) == map && ((has(object.spec.template.metadata)
        && type(object.spec.template.metadata) == map && (has(object.spec.template.metadata.annotations)
        && type(object.spec.template.metadata.annotations) == map && 'depends-on' in
        object.spec.template.metadata.annotations)))))))) && (((request.resource.group
        == '' && request.resource.resource in ['pods']) && (request.userInfo.username
        in ['system:kube-controller-manager', 'system:serviceaccount:kube-system:daemon-set-controller',
        'system:serviceaccount:kube-system:deployment-controller', 'system:serviceaccount:kube-system:job-controller',
        'system:serviceaccount:kube-system:replicaset-controller', 'system:serviceaccount:kube-system:replication-controller',
        'system:serviceaccount:kube-system:statefulset-controller'])) || ((request.resource.group
        == 'batch' && request.resource.resource in ['jobs']) && (request.userInfo.username
        in ['system:kube-controller-manager', 'system:serviceaccount:kube-system:cronjob-controller'])))))
      name: gated
    name: park-pods.depends-on.depgate
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
        - kube-system
        - depgate-system
    rules:
    - apiGroups:
      - ""
      - batch
      apiVersions:
      - v1
      operations:
      - CREATE
      resources:
      - pods
      - jobs
      scope: '*'
    sideEffects: NoneOnDryRun
    timeoutSeconds: 10
  - admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: depgate
        namespace: depgate-system
        path: /mutate
    failurePolicy: Ignore
    matchConditions:
    - expression: oldObject.metadata.?annotations[?'depends-on/parked-by'].orValue('').contains('serving')
      name: gated
    name: observed.depends-on.depgate
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
        - kube-system
        - depgate-system
    objectSelector:
      matchLabels:
        depends-on/parked: "true"
    rules:
    - apiGroups:
      - '*'
      apiVersions:
      - '*'
      operations:
      - UPDATE
      resources:
      - '*/status'
      scope: '*'
    sideEffects: NoneOnDryRun
    timeoutSeconds: 3
  - admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: depgate
        namespace: depgate-system
        path: /mutate
    failurePolicy: Fail
    matchConditions:
    - expression: request.dryRun
      name: gated
    name: park-canary.depends-on.depgate
    namespaceSelector: {}
    objectSelector:
      matchLabels:
        depends-on/canary: "true"
    rules:
    - apiGroups:
      - coordination.k8s.io
      apiVersions:
      - v1
      operations:
      - CREATE
      resources:
      - leases
      scope: '*'
    sideEffects: NoneOnDryRun
    timeoutSeconds: 10
---
# Source: depgate/templates/policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: depgate
  labels:
    app.kubernetes.io/name: depgate
    app.kubernetes.io/version: "0.1.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups:
      - apps
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - replicasets
      - controllerrevisions
      scope: '*'
    - apiGroups:
      - apps
      apiVersions:
      - v1
      operations:
      - UPDATE
      resources:
      - statefulsets/status
      scope: '*'
    - apiGroups:
      - coordination.k8s.io
      apiVersions:
      - v1
      operations:
      - CREATE
      resourceNames:
      - depgate-policy-check
      resources:
      - leases
      scope: '*'
  validations:
  - expression: '!(variables.resource != ''statefulsets'' && variables.new.metadata.?annotations[?''depends-on/parked-by''].orValue('''').contains(''"by":"step"'')
      && variables.new.metadata.?annotations[?''depends-on/parked-by''].orValue('''')
      != variables.old.metadata.?annotations[?''depends-on/parked-by''].orValue(''''))'
    message: depgate has parked this rollout until its dependencies are ready
    messageExpression: '''depgate has parked this rollout until its dependencies are
      ready. To start it now: depgate release '' + variables.workload + '' -n '' + request.namespace'
    reason: Forbidden
  - expression: '!(variables.resource == ''replicasets'' && variables.old.metadata.?labels[?''depends-on/locked''].hasValue()
      && variables.new.metadata.?labels[?''depends-on/locked''].hasValue() && variables.old.spec.replicas
      > 0 && variables.new.spec.replicas == 0 && variables.new.metadata.?annotations[?''deployment.kubernetes.io/desired-replicas''].orValue('''')
      != ''0'')'
    message: depgate has parked this rollout until its dependencies are ready
    messageExpression: '''depgate has parked this rollout until its dependencies are
      ready. To start it now: depgate release '' + variables.workload + '' -n '' + request.namespace'
    reason: Forbidden
  - expression: '!(variables.resource == ''controllerrevisions'' && variables.old.metadata.?labels[?''depends-on/locked''].hasValue()
      && variables.new.metadata.?labels[?''depends-on/locked''].hasValue() && variables.new.revision
      != variables.old.revision)'
    message: depgate has parked this rollout until its dependencies are ready
    messageExpression: '''depgate has parked this rollout until its dependencies are
      ready. To start it now: depgate release '' + variables.workload + '' -n '' + request.namespace'
    reason: Forbidden
  - expression: '!(variables.resource == ''statefulsets'' && variables.old.metadata.?annotations[?''depends-on/parked-by''].orValue('''').contains(''serving'')
      && variables.old.?status.?currentRevision.orValue('''') != '''' && variables.old.?status.?currentRevision.orValue('''')
      != variables.new.?status.?currentRevision.orValue(''''))'
    message: depgate has parked this rollout until its dependencies are ready
    messageExpression: '''depgate has parked this rollout until its dependencies are
      ready. To start it now: depgate release '' + variables.workload + '' -n '' + request.namespace'
    reason: Forbidden
  - expression: variables.resource != 'leases'
    message: the admission policy of depgate is in force
    reason: Forbidden
  variables:
  - expression: request.resource.resource
    name: resource
  - expression: dyn(object)
    name: new
  - expression: 'request.operation == ''CREATE'' ? dyn({''metadata'': {}}) : dyn(oldObject)'
    name: old
  - expression: variables.new.metadata.ownerReferences[0]
    name: owner
  - expression: 'variables.resource == ''statefulsets'' ? ''statefulset/'' + object.metadata.name
      : variables.owner.kind.lowerAscii() + ''/'' + variables.owner.name'
    name: workload
---
# Source: depgate/templates/policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: depgate
  labels:
    app.kubernetes.io/name: depgate
    app.kubernetes.io/version: "0.1.0"
spec:
  policyName: depgate
  validationActions:
  - Deny
---
# Source: depgate/templates/webhooks.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: depgate
  labels:
    app.kubernetes.io/name: depgate
    app.kubernetes.io/version: "0.1.0"
webhooks:
  - admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: depgate
        namespace: depgate-system
        path: /validate
    failurePolicy: Fail
    matchConditions:
    - expression: '(has(object.metadata) && ((object.metadata.?annotations[?''depends-on''].hasValue()
        || object.metadata.?labels[?''depends-on/parked''].hasValue() || object.metadata.?labels[?''depends-on/followed''].hasValue()
        || ((has(object.spec) && type(object.spec) == map && ((has(object.spec.jobTemplate)
        && type(object.spec.jobTemplate) == map && ((has(object.spec.jobTemplate.metadata)
        && type(object.spec.jobTemplate.metadata) == map && (has(object.spec.jobTemplate.metadata.annotations)
        && type(object.spec.jobTemplate.metadata.annotations) == map && ''depends-on''
        in object.spec.jobTemplate.metadata.annotations)) || (has(object.spec.jobTemplate.spec)
        && type(object.spec.jobTemplate.spec) == map && ((has(object.spec.jobTemplate.spec.template)
        && type(object.spec.jobTemplate.spec.template) == map && ((has(object.spec.jobTemplate.spec.template.metadata)
        && type(object.spec.jobTemplate.spec.template.metadata) == map && (has(object.spec.jobTemplate.spec.template.metadata.annotations)
        && type(object.spec.jobTemplate.spec.template.metadata.annotations) == map &&
        ''depends-on'' in object.spec.jobTemplate.spec.template.metadata.annotations))))))))
        || (has(object.spec.template) && type(object.spec.template) == map && ((has(object.spec.template.metadata)
        && type(object.spec.template.metadata) == map && (has(object.spec.template.metadata.annotations)
        && type(object.spec.template.metadata.annotations) == map && ''depends-on''
        in object.spec.template.metadata.annotations)))))))) || (!(request.operation
        == ''CREATE'') && (oldObject.metadata.?annotations[?''depends-on''].hasValue()
        || oldObject.metadata.?labels[?''depends-on/parked''].hasValue() || oldObject.metadata.?labels[?''depends-on/followed''].hasValue()
        || ((has(oldObject.spec) && type(oldObject.spec) == map && ((has(oldObject.spec.jobTemplate)
        && type(oldObject.spec.jobTemplate) == map && ((has(oldObject.spec.jobTemplate.metadata)
        && type(oldObject.spec.jobTemplate.metadata) == map && (has(oldObject.spec.jobTemplate.metadata.annotations)
        && type(oldObject.spec.jobTemplate.metadata.annotations) == map && ''depends-on''
        in oldObject.spec.jobTemplate.metadata.annotations)) || (has(oldObject.spec.jobTemplate.spec)
        && type(oldObject.spec.jobTemplate.spec) == map && ((has(oldObject.spec.jobTemplate.spec.template)
        && type(oldObject.spec.jobTemplate.spec.template) == map && ((has(oldObject.spec.jobTemplate.spec.template.metadata)
        && type(oldObject.spec.jobTemplate.spec.template.metadata) == map && (has(oldObject.spec.jobTemplate.spec.template.metadata.annotations)
        && type(oldObject.spec.jobTemplate.spec.template.metadata.annotations) == map
        && ''depends-on'' in oldObject.spec.jobTemplate.spec.template.metadata.annotations))))))))
        || (has(oldObject.spec.template) && type(oldObject.spec.template) == map &&
        ((has(oldObject.spec.template.metadata) && type(oldObject.spec.template.metadata)
        == map && (has(oldObject.spec.template.metadata.annotations) && type(oldObject.spec.template.metadata.annotations)
        == map && ''depends-on'' in oldObject.spec.template.metadata.annotations))))))))))
        && !((request.resource.group == '''' && request.resource.resource in [''events'',
        ''nodes'']) || (request.resource.group == ''events.k8s.io'' && request.resource.resource
        in [''events'']) || (request.resource.group == ''coordination.k8s.io'' && request.resource.resource
        in [''leases'']) || (request.operation == ''CREATE'' && (((request.resource.group
        == '''' && request.resource.resource in [''pods'']) && (request.userInfo.username
        in [''system:kube-controller-manager'', ''system:serviceaccount:kube-system:daemon-set-controller'',
        ''system:serviceaccount:kube-system:deployment-controller'', ''system:serviceaccount:kube-system:job-controller'',
        ''system:serviceaccount:kube-system:replicaset-controller'', ''system:serviceaccount:kube-system:replication-controller'',
        ''system:serviceaccount:kube-system:statefulset-controller''])) || ((request.resource.group
        == ''batch'' && request.resource.resource in [''jobs'']) && (request.userInfo.username
        in [''system:kube-controller-manager'', ''system:serviceaccount:kube-system:cronjob-controller'']))))
        || ((((request.resource.group == ''apps'' && request.resource.resource in [''replicasets'',
        ''controllerrevisions'']) || (request.resource.group == ''discovery.k8s.io''
        && request.resource.resource in [''endpointslices''])) && (request.userInfo.username
        in [''system:kube-controller-manager'', ''system:serviceaccount:kube-system:daemon-set-controller'',
        ''system:serviceaccount:kube-system:deployment-controller'', ''system:serviceaccount:kube-system:job-controller'',
        ''system:serviceaccount:kube-system:replicaset-controller'', ''system:serviceaccount:kube-system:replication-controller'',
        ''system:serviceaccount:kube-system:statefulset-controller'', ''system:serviceaccount:kube-system:clusterrole-aggregation-controller'',
        ''system:serviceaccount:kube-system:endpointslicemirroring-controller'', ''system:serviceaccount:kube-system:expand-controller'',
        ''system:serviceaccount:kube-system:generic-garbage-collector'', ''system:serviceaccount:kube-system:persistent-volume-binder'']))
        || (((request.resource.group == ''cert-manager.io'' && request.resource.resource
        in [''certificaterequests'']) || (request.resource.group == ''acme.cert-manager.io''
        && request.resource.resource in [''orders'', ''challenges''])) && object.metadata.?ownerReferences.orValue([]).exists(owner,
        owner.?controller.orValue(false))))) && (request.operation == ''CREATE'' ||
        (!has(oldObject.metadata.deletionTimestamp) && !(request.userInfo.username ==
        "system:serviceaccount:depgate-system:depgate" && request.?options.?fieldManager.orValue('''')
        == ''depgate'') && !(request.?options.?fieldManager.orValue('''') == ''depgate-break-glass''
        && (object.metadata.?annotations[?''depends-on''] == oldObject.metadata.?annotations[?''depends-on'']
        && object.metadata.?annotations[?''depends-on/mode''] == oldObject.metadata.?annotations[?''depends-on/mode'']
        && object.metadata.?annotations[?''depends-on/when''] == oldObject.metadata.?annotations[?''depends-on/when'']
        && object.metadata.?annotations[?''depends-on/follow''] == oldObject.metadata.?annotations[?''depends-on/follow'']
        && object.metadata.?labels[?''depends-on/protects''] == oldObject.metadata.?labels[?''depends-on/protects'']
        && object.metadata.?labels[?''depends-on/followed''] == oldObject.metadata.?labels[?''depends-on/followed'']
        && object.?spec.?template == oldObject.?spec.?template && object.?spec.?jobTemplate
        == oldObject.?spec.?jobTemplate) && (!(object.metadata.?labels[?''depends-on/parked''].orValue('''')
        == ''true'') || (object.metadata.?labels[?''depends-on/parked''] == oldObject.metadata.?labels[?''depends-on/parked'']
        && object.metadata.?annotations[?''depends-on/parked-by''] == oldObject.metadata.?annotations[?''depends-on/parked-by'']))
        && (object.metadata.?annotations[?''depends-on/requester''] == oldObject.metadata.?annotations[?''depends-on/requester'']
        || (!object.metadata.?annotations[?''depends-on/requester''].hasValue() && !((object.metadata.?labels[?''depends-on/parked''].orValue('''')
        == ''true'') || object.metadata.?labels[?''depends-on/protects''].hasValue()
        || object.metadata.?labels[?''depends-on/followed''].hasValue() || ((has(object.spec)
        && type(object.spec) == map && ((has(object.spec.jobTemplate) && type(object.spec.jobTemplate)
        == map && ((has(object.spec.jobTemplate.metadata) && type(object.spec.jobTemplate.metadata)
        == map && (has(object.spec.jobTemplate.metadata.annotations) && type(object.spec.jobTemplate.metadata.annotations)
        == map && ''depends-on'' in object.spec.jobTemplate.metadata.annotations)) ||
        (has(object.spec.jobTemplate.spec) && type(object.spec.jobTemplate.spec) ==
        map && ((has(object.spec.jobTemplate.spec.template) && type(object.spec.jobTemplate.spec.template)
        == map && ((has(object.spec.jobTemplate.spec.template.metadata) && type(object.spec.jobTemplate.spec.template.metadata)
        == map && (has(object.spec.jobTemplate.spec.template.metadata.annotations) &&
        type(object.spec.jobTemplate.spec.template.metadata.annotations) == map && ''depends-on''
        in object.spec.jobTemplate.spec.template.metadata.annotations)))))))) || (has(object.spec.template)
        && type(object.spec.template) == map && ((has(object.spec.template.metadata)
        && type(object.spec.template.metadata) == map && (has(object.spec.template.metadata.annotations)
        && type(object.spec.template.metadata.annotations) == map && ''depends-on''
        in object.spec.template.metadata.annotations)))))))))) && ((oldObject.metadata.?labels[?''depends-on/parked''].hasValue()
        && !(object.metadata.?labels[?''depends-on/parked''].orValue('''') == ''true''))
        || !(size(object) >= 500 || size(oldObject) >= 500 || (object.exists(k, !(k
        in [''apiVersion'', ''kind'', ''metadata'', ''status'', ''operation'', ''spec''])
        && (!(k in oldObject) || object[k] != oldObject[k])) || oldObject.exists(k,
        !(k in [''apiVersion'', ''kind'', ''metadata'', ''status'', ''operation'', ''spec''])
        && !(k in object))) || (type(object.?spec.orValue({})) == map && size(object.?spec.orValue({}))
        < 500 && type(oldObject.?spec.orValue({})) == map && size(oldObject.?spec.orValue({}))
        < 500 ? (object.?spec.orValue({}).exists(k, !(k in [''replicas'', ''paused'',
        ''suspend'', ''schedulingGates'']) && (!(k in oldObject.?spec.orValue({})) ||
        object.?spec.orValue({})[k] != oldObject.?spec.orValue({})[k])) || oldObject.?spec.orValue({}).exists(k,
        !(k in [''replicas'', ''paused'', ''suspend'', ''schedulingGates'']) && !(k
        in object.?spec.orValue({})))) : object.?spec.orValue({}) != oldObject.?spec.orValue({})))))
        && !(request.userInfo.username in [''system:kube-controller-manager'', ''system:serviceaccount:kube-system:daemon-set-controller'',
        ''system:serviceaccount:kube-system:deployment-controller'', ''system:serviceaccount:kube-system:job-controller'',
        ''system:serviceaccount:kube-system:replicaset-controller'', ''system:serviceaccount:kube-system:replication-controller'',
        ''system:serviceaccount:kube-system:statefulset-controller'', ''system:serviceaccount:kube-system:clusterrole-aggregation-controller'',
        ''system:serviceaccount:kube-system:endpointslicemirroring-controller'', ''system:serviceaccount:kube-system:expand-controller'',
        ''system:serviceaccount:kube-system:generic-garbage-collector'', ''system:serviceaccount:kube-system:persistent-volume-binder''])
        && (([''depends-on'', ''depends-on/mode'', ''depends-on/when'', ''depends-on/bypass'',
        ''depends-on/bypass-until'', ''depends-on/timeout'', ''depends-on/on-timeout'',
        ''depends-on/follow'', ''depends-on/allow-from'', ''depends-on/parked-by'',
        ''depends-on/waiting-for'', ''depends-on/met'', ''depends-on/requester'', ''depends-on/signal'',
        ''depends-on/passed''].exists(k, object.metadata.?annotations[?k] != oldObject.metadata.?annotations[?k])
        || [''depends-on/parked'', ''depends-on/protects'', ''depends-on/followed''].exists(k,
        object.metadata.?labels[?k] != oldObject.metadata.?labels[?k]) || (object.metadata.?annotations
        != oldObject.metadata.?annotations && (size(object.metadata.?annotations.orValue({}))
        >= 500 || object.metadata.?annotations.orValue({}).exists(k, k.startsWith(''depends-on/'')
        && object.metadata.?annotations[?k] != oldObject.metadata.?annotations[?k]))))
        || (oldObject.metadata.?labels[?''depends-on/parked''].hasValue() && (object.metadata.?labels
        != oldObject.metadata.?labels || object.metadata.?annotations != oldObject.metadata.?annotations
        || object.?spec != oldObject.?spec || !(object.metadata.?finalizers != oldObject.metadata.?finalizers
        || object.metadata.?ownerReferences != oldObject.metadata.?ownerReferences ||
        object.?status != oldObject.?status))) || (size(object) >= 500 || size(oldObject)
        >= 500 || (object.exists(k, !(k in [''apiVersion'', ''kind'', ''metadata'',
        ''status'', ''operation'', ''spec'']) && (!(k in oldObject) || object[k] !=
        oldObject[k])) || oldObject.exists(k, !(k in [''apiVersion'', ''kind'', ''metadata'',
        ''status'', ''operation'', ''spec'']) && !(k in object))) || (type(object.?spec.orValue({}))
        == map && size(object.?spec.orValue({})) < 500 && type(oldObject.?spec.orValue({}))
        == map && size(oldObject.?spec.orValue({})) < 500 ? (object.?spec.orValue({}).exists(k,
        !(k in [''replicas'', ''paused'', ''suspend'', ''schedulingGates'']) && (!(k
        in oldObject.?spec.orValue({})) || object.?spec.orValue({})[k] != oldObject.?spec.orValue({})[k]))
        || oldObject.?spec.orValue({}).exists(k, !(k in [''replicas'', ''paused'', ''suspend'',
        ''schedulingGates'']) && !(k in object.?spec.orValue({})))) : object.?spec.orValue({})
        != oldObject.?spec.orValue({})))))))'
      name: gated
    name: hold.depends-on.depgate
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
        - kube-system
        - depgate-system
    rules:
    - apiGroups:
      - '*'
      apiVersions:
      - '*'
      operations:
      - CREATE
      - UPDATE
      resources:
      - '*'
      scope: '*'
    sideEffects: NoneOnDryRun
    timeoutSeconds: 30
  - admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: depgate
        namespace: depgate-system
        path: /validate
    failurePolicy: Ignore
    matchConditions:
    - expression: ((object.metadata.?annotations[?'depends-on'].hasValue() || object.metadata.?labels[?'depends-on/parked'].hasValue()
        || object.metadata.?labels[?'depends-on/followed'].hasValue() || ((has(object.spec)
        && type(object.spec) == map && ((has(object.spec.jobTemplate) && type(object.spec.jobTemplate)
        == map && ((has(object.spec.jobTemplate.metadata) && type(object.spec.jobTemplate.metadata)
        == map && (has(object.spec.jobTemplate.metadata.annotations) && type(object.spec.jobTemplate.metadata.annotations)
        == map && 'depends-on' in object.spec.jobTemplate.metadata.annotations)) ||
        (has(object.spec.jobTemplate.spec) && type(object.spec.jobTemplate.spec) ==
        map && ((has(object.spec.jobTemplate.spec.template) && type(object.spec.jobTemplate.spec.template)
        == map && ((has(object.spec.jobTemplate.spec.template.metadata) && type(object.spec.jobTemplate.spec.template.metadata)
        == map && (has(object.spec.jobTemplate.spec.template.metadata.annotations) &&
        type(object.spec.jobTemplate.spec.template.metadata.annotations) == map && 'depends-on'
        in object.spec.jobTemplate.spec.template.metadata.annotations)))))))) || (has(object.spec.template)
        && type(object.spec.template) == map && ((has(object.spec.template.metadata)
        && type(object.spec.template.metadata) == map && (has(object.spec.template.metadata.annotations)
        && type(object.spec.template.metadata.annotations) == map && 'depends-on' in
        object.spec.template.metadata.annotations)))))))) && (((request.resource.group
        == '' && request.resource.resource in ['pods']) && (request.userInfo.username
        in ['system:kube-controller-manager', 'system:serviceaccount:kube-system:daemon-set-controller',
        'system:serviceaccount:kube-system:deployment-controller', 'system:serviceaccount:kube-system:job-controller',
        'system:serviceaccount:kube-system:replicaset-controller', 'system:serviceaccount:kube-system:replication-controller',
        'system:serviceaccount:kube-system:statefulset-controller'])) || ((request.resource.group
        == 'batch' && request.resource.resource in ['jobs']) && (request.userInfo.username
        in ['system:kube-controller-manager', 'system:serviceaccount:kube-system:cronjob-controller']))))
      name: gated
    name: hold-pods.depends-on.depgate
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
        - kube-system
        - depgate-system
    rules:
    - apiGroups:
      - ""
      - batch
      apiVersions:
      - v1
      operations:
      - CREATE
      resources:
      - pods
      - jobs
      scope: '*'
    sideEffects: NoneOnDryRun
    timeoutSeconds: 30
  - admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: depgate
        namespace: depgate-system
        path: /validate
    failurePolicy: Fail
    matchConditions:
    - expression: (((object.metadata.?annotations[?'depends-on'].hasValue() || object.metadata.?labels[?'depends-on/parked'].hasValue()
        || object.metadata.?labels[?'depends-on/followed'].hasValue() || ((has(object.spec)
        && type(object.spec) == map && ((has(object.spec.jobTemplate) && type(object.spec.jobTemplate)
        == map && ((has(object.spec.jobTemplate.metadata) && type(object.spec.jobTemplate.metadata)
        == map && (has(object.spec.jobTemplate.metadata.annotations) && type(object.spec.jobTemplate.metadata.annotations)
        == map && 'depends-on' in object.spec.jobTemplate.metadata.annotations)) ||
        (has(object.spec.jobTemplate.spec) && type(object.spec.jobTemplate.spec) ==
        map && ((has(object.spec.jobTemplate.spec.template) && type(object.spec.jobTemplate.spec.template)
        == map && ((has(object.spec.jobTemplate.spec.template.metadata) && type(object.spec.jobTemplate.spec.template.metadata)
        == map && (has(object.spec.jobTemplate.spec.template.metadata.annotations) &&
        type(object.spec.jobTemplate.spec.template.metadata.annotations) == map && 'depends-on'
        in object.spec.jobTemplate.spec.template.metadata.annotations)))))))) || (has(object.spec.template)
        && type(object.spec.template) == map && ((has(object.spec.template.metadata)
        && type(object.spec.template.metadata) == map && (has(object.spec.template.metadata.annotations)
        && type(object.spec.template.metadata.annotations) == map && 'depends-on' in
        object.spec.template.metadata.annotations)))))))) || (oldObject.metadata.?annotations[?'depends-on'].hasValue()
        || oldObject.metadata.?labels[?'depends-on/parked'].hasValue() || oldObject.metadata.?labels[?'depends-on/followed'].hasValue()
        || ((has(oldObject.spec) && type(oldObject.spec) == map && ((has(oldObject.spec.jobTemplate)
        && type(oldObject.spec.jobTemplate) == map && ((has(oldObject.spec.jobTemplate.metadata)
        && type(oldObject.spec.jobTemplate.metadata) == map && (has(oldObject.spec.jobTemplate.metadata.annotations)
        && type(oldObject.spec.jobTemplate.metadata.annotations) == map && 'depends-on'
        in oldObject.spec.jobTemplate.metadata.annotations)) || (has(oldObject.spec.jobTemplate.spec)
        && type(oldObject.spec.jobTemplate.spec) == map && ((has(oldObject.spec.jobTemplate.spec.template)
        && type(oldObject.spec.jobTemplate.spec.template) == map && ((has(oldObject.spec.jobTemplate.spec.template.metadata)
        && type(oldObject.spec.jobTemplate.spec.template.metadata) == map && (has(oldObject.spec.jobTemplate.spec.template.metadata.annotations)
        && type(oldObject.spec.jobTemplate.spec.template.metadata.annotations) == map
        && 'depends-on' in oldObject.spec.jobTemplate.spec.template.metadata.annotations))))))))
        || (has(oldObject.spec.template) && type(oldObject.spec.template) == map &&
        ((has(oldObject.spec.template.metadata) && type(oldObject.spec.template.metadata)
        == map && (has(oldObject.spec.template.metadata.annotations) && type(oldObject.spec.template.metadata.annotations)
        == map && 'depends-on' in oldObject.spec.template.metadata.annotations)))))))))
        && !(request.userInfo.username in ['system:kube-controller-manager', 'system:serviceaccount:kube-system:daemon-set-controller',
        'system:serviceaccount:kube-system:deployment-controller', 'system:serviceaccount:kube-system:job-controller',
        'system:serviceaccount:kube-system:replicaset-controller', 'system:serviceaccount:kube-system:replication-controller',
        'system:serviceaccount:kube-system:statefulset-controller', 'system:serviceaccount:kube-system:clusterrole-aggregation-controller',
        'system:serviceaccount:kube-system:endpointslicemirroring-controller', 'system:serviceaccount:kube-system:expand-controller',
        'system:serviceaccount:kube-system:generic-garbage-collector', 'system:serviceaccount:kube-system:persistent-volume-binder'])
        && (['depends-on', 'depends-on/mode', 'depends-on/when', 'depends-on/bypass',
        'depends-on/bypass-until', 'depends-on/timeout', 'depends-on/on-timeout', 'depends-on/follow',
        'depends-on/allow-from', 'depends-on/parked-by', 'depends-on/waiting-for', 'depends-on/met',
        'depends-on/requester', 'depends-on/signal', 'depends-on/passed'].exists(k,
        object.metadata.?annotations[?k] != oldObject.metadata.?annotations[?k]) ||
        ['depends-on/parked', 'depends-on/protects', 'depends-on/followed'].exists(k,
        object.metadata.?labels[?k] != oldObject.metadata.?labels[?k]) || (object.metadata.?annotations
        != oldObject.metadata.?annotations && (size(object.metadata.?annotations.orValue({}))
        >= 500 || object.metadata.?annotations.orValue({}).exists(k, k.startsWith('depends-on/')
        && object.metadata.?annotations[?k] != oldObject.metadata.?annotations[?k])))))
      name: gated
    name: status.depends-on.depgate
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
        - kube-system
        - depgate-system
    rules:
    - apiGroups:
      - ""
      - apps
      - batch
      apiVersions:
      - '*'
      operations:
      - UPDATE
      resources:
      - deployments/status
      - statefulsets/status
      - daemonsets/status
      - replicasets/status
      - jobs/status
      - cronjobs/status
      - replicationcontrollers/status
      scope: '*'
    sideEffects: NoneOnDryRun
    timeoutSeconds: 30
  - admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: depgate
        namespace: depgate-system
        path: /validate
    failurePolicy: Fail
    matchConditions:
    - expression: (((object.metadata.?annotations[?'depends-on'].hasValue() || object.metadata.?labels[?'depends-on/parked'].hasValue()
        || object.metadata.?labels[?'depends-on/followed'].hasValue() || ((has(object.spec)
        && type(object.spec) == map && ((has(object.spec.jobTemplate) && type(object.spec.jobTemplate)
        == map && ((has(object.spec.jobTemplate.metadata) && type(object.spec.jobTemplate.metadata)
        == map && (has(object.spec.jobTemplate.metadata.annotations) && type(object.spec.jobTemplate.metadata.annotations)
        == map && 'depends-on' in object.spec.jobTemplate.metadata.annotations)) ||
        (has(object.spec.jobTemplate.spec) && type(object.spec.jobTemplate.spec) ==
        map && ((has(object.spec.jobTemplate.spec.template) && type(object.spec.jobTemplate.spec.template)
        == map && ((has(object.spec.jobTemplate.spec.template.metadata) && type(object.spec.jobTemplate.spec.template.metadata)
        == map && (has(object.spec.jobTemplate.spec.template.metadata.annotations) &&
        type(object.spec.jobTemplate.spec.template.metadata.annotations) == map && 'depends-on'
        in object.spec.jobTemplate.spec.template.metadata.annotations)))))))) || (has(object.spec.template)
        && type(object.spec.template) == map && ((has(object.spec.template.metadata)
        && type(object.spec.template.metadata) == map && (has(object.spec.template.metadata.annotations)
        && type(object.spec.template.metadata.annotations) == map && 'depends-on' in
        object.spec.template.metadata.annotations)))))))) || (oldObject.metadata.?annotations[?'depends-on'].hasValue()
        || oldObject.metadata.?labels[?'depends-on/parked'].hasValue() || oldObject.metadata.?labels[?'depends-on/followed'].hasValue()
        || ((has(oldObject.spec) && type(oldObject.spec) == map && ((has(oldObject.spec.jobTemplate)
        && type(oldObject.spec.jobTemplate) == map && ((has(oldObject.spec.jobTemplate.metadata)
        && type(oldObject.spec.jobTemplate.metadata) == map && (has(oldObject.spec.jobTemplate.metadata.annotations)
        && type(oldObject.spec.jobTemplate.metadata.annotations) == map && 'depends-on'
        in oldObject.spec.jobTemplate.metadata.annotations)) || (has(oldObject.spec.jobTemplate.spec)
        && type(oldObject.spec.jobTemplate.spec) == map && ((has(oldObject.spec.jobTemplate.spec.template)
        && type(oldObject.spec.jobTemplate.spec.template) == map && ((has(oldObject.spec.jobTemplate.spec.template.metadata)
        && type(oldObject.spec.jobTemplate.spec.template.metadata) == map && (has(oldObject.spec.jobTemplate.spec.template.metadata.annotations)
        && type(oldObject.spec.jobTemplate.spec.template.metadata.annotations) == map
        && 'depends-on' in oldObject.spec.jobTemplate.spec.template.metadata.annotations))))))))
        || (has(oldObject.spec.template) && type(oldObject.spec.template) == map &&
        ((has(oldObject.spec.template.metadata) && type(oldObject.spec.template.metadata)
        == map && (has(oldObject.spec.template.metadata.annotations) && type(oldObject.spec.template.metadata.annotations)
        == map && 'depends-on' in oldObject.spec.template.metadata.annotations)))))))))
        && !(request.userInfo.username in ['system:kube-controller-manager', 'system:serviceaccount:kube-system:daemon-set-controller',
        'system:serviceaccount:kube-system:deployment-controller', 'system:serviceaccount:kube-system:job-controller',
        'system:serviceaccount:kube-system:replicaset-controller', 'system:serviceaccount:kube-system:replication-controller',
        'system:serviceaccount:kube-system:statefulset-controller', 'system:serviceaccount:kube-system:clusterrole-aggregation-controller',
        'system:serviceaccount:kube-system:endpointslicemirroring-controller', 'system:serviceaccount:kube-system:expand-controller',
        'system:serviceaccount:kube-system:generic-garbage-collector', 'system:serviceaccount:kube-system:persistent-volume-binder'])
        && (['depends-on', 'depends-on/mode', 'depends-on/when', 'depends-on/bypass',
        'depends-on/bypass-until', 'depends-on/timeout', 'depends-on/on-timeout', 'depends-on/follow',
        'depends-on/allow-from', 'depends-on/parked-by', 'depends-on/waiting-for', 'depends-on/met',
        'depends-on/requester', 'depends-on/signal', 'depends-on/passed'].exists(k,
        object.metadata.?annotations[?k] != oldObject.metadata.?annotations[?k]) ||
        ['depends-on/parked', 'depends-on/protects', 'depends-on/followed'].exists(k,
        object.metadata.?labels[?k] != oldObject.metadata.?labels[?k]) || (object.metadata.?annotations
        != oldObject.metadata.?annotations && (size(object.metadata.?annotations.orValue({}))
        >= 500 || object.metadata.?annotations.orValue({}).exists(k, k.startsWith('depends-on/')
        && object.metadata.?annotations[?k] != oldObject.metadata.?annotations[?k])))))
      name: gated
    name: parked-status.depends-on.depgate
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
        - kube-system
        - depgate-system
    objectSelector:
      matchExpressions:
      - key: depends-on/parked
        operator: Exists
    rules:
    - apiGroups:
      - ""
      apiVersions:
      - '*'
      operations:
      - UPDATE
      resources:
      - pods/status
      scope: '*'
    sideEffects: NoneOnDryRun
    timeoutSeconds: 30
  - admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: depgate
        namespace: depgate-system
        path: /validate
    failurePolicy: Fail
    matchConditions:
    - expression: (((object.metadata.?annotations[?'depends-on'].hasValue() || object.metadata.?labels[?'depends-on/parked'].hasValue()
        || object.metadata.?labels[?'depends-on/followed'].hasValue() || ((has(object.spec)
        && type(object.spec) == map && ((has(object.spec.jobTemplate) && type(object.spec.jobTemplate)
        == map && ((has(object.spec.jobTemplate.metadata) && type(object.spec.jobTemplate.metadata)
        == map && (has(object.spec.jobTemplate.metadata.annotations) && type(object.spec.jobTemplate.metadata.annotations)
        == map && 'depends-on' in object.spec.jobTemplate.metadata.annotations)) ||
        (has(object.spec.jobTemplate.spec) && type(object.spec.jobTemplate.spec) ==
        map && ((has(object.spec.jobTemplate.spec.template) && type(object.spec.jobTemplate.spec.template)
        == map && ((has(object.spec.jobTemplate.spec.template.metadata) && type(object.spec.jobTemplate.spec.template.metadata)
        == map && (has(object.spec.jobTemplate.spec.template.metadata.annotations) &&
        type(object.spec.jobTemplate.spec.template.metadata.annotations) == map && 'depends-on'
        in object.spec.jobTemplate.spec.template.metadata.annotations)))))))) || (has(object.spec.template)
        && type(object.spec.template) == map && ((has(object.spec.template.metadata)
        && type(object.spec.template.metadata) == map && (has(object.spec.template.metadata.annotations)
        && type(object.spec.template.metadata.annotations) == map && 'depends-on' in
        object.spec.template.metadata.annotations)))))))) || (oldObject.metadata.?annotations[?'depends-on'].hasValue()
        || oldObject.metadata.?labels[?'depends-on/parked'].hasValue() || oldObject.metadata.?labels[?'depends-on/followed'].hasValue()
        || ((has(oldObject.spec) && type(oldObject.spec) == map && ((has(oldObject.spec.jobTemplate)
        && type(oldObject.spec.jobTemplate) == map && ((has(oldObject.spec.jobTemplate.metadata)
        && type(oldObject.spec.jobTemplate.metadata) == map && (has(oldObject.spec.jobTemplate.metadata.annotations)
        && type(oldObject.spec.jobTemplate.metadata.annotations) == map && 'depends-on'
        in oldObject.spec.jobTemplate.metadata.annotations)) || (has(oldObject.spec.jobTemplate.spec)
        && type(oldObject.spec.jobTemplate.spec) == map && ((has(oldObject.spec.jobTemplate.spec.template)
        && type(oldObject.spec.jobTemplate.spec.template) == map && ((has(oldObject.spec.jobTemplate.spec.template.metadata)
        && type(oldObject.spec.jobTemplate.spec.template.metadata) == map && (has(oldObject.spec.jobTemplate.spec.template.metadata.annotations)
        && type(oldObject.spec.jobTemplate.spec.template.metadata.annotations) == map
        && 'depends-on' in oldObject.spec.jobTemplate.spec.template.metadata.annotations))))))))
        || (has(oldObject.spec.template) && type(oldObject.spec.template) == map &&
        ((has(oldObject.spec.template.metadata) && type(oldObject.spec.template.metadata)
        == map && (has(oldObject.spec.template.metadata.annotations) && type(oldObject.spec.template.metadata.annotations)
        == map && 'depends-on' in oldObject.spec.template.metadata.annotations)))))))))
        && !(request.userInfo.username in ['system:kube-controller-manager', 'system:serviceaccount:kube-system:daemon-set-controller',
        'system:serviceaccount:kube-system:deployment-controller', 'system:serviceaccount:kube-system:job-controller',
        'system:serviceaccount:kube-system:replicaset-controller', 'system:serviceaccount:kube-system:replication-controller',
        'system:serviceaccount:kube-system:statefulset-controller', 'system:serviceaccount:kube-system:clusterrole-aggregation-controller',
        'system:serviceaccount:kube-system:endpointslicemirroring-controller', 'system:serviceaccount:kube-system:expand-controller',
        'system:serviceaccount:kube-system:generic-garbage-collector', 'system:serviceaccount:kube-system:persistent-volume-binder'])
        && (['depends-on', 'depends-on/mode', 'depends-on/when', 'depends-on/bypass',
        'depends-on/bypass-until', 'depends-on/timeout', 'depends-on/on-timeout', 'depends-on/follow',
        'depends-on/allow-from', 'depends-on/parked-by', 'depends-on/waiting-for', 'depends-on/met',
        'depends-on/requester', 'depends-on/signal', 'depends-on/passed'].exists(k,
        object.metadata.?annotations[?k] != oldObject.metadata.?annotations[?k]) ||
        ['depends-on/parked', 'depends-on/protects', 'depends-on/followed'].exists(k,
        object.metadata.?labels[?k] != oldObject.metadata.?labels[?k]) || (object.metadata.?annotations
        != oldObject.metadata.?annotations && (size(object.metadata.?annotations.orValue({}))
        >= 500 || object.metadata.?annotations.orValue({}).exists(k, k.startsWith('depends-on/')
        && object.metadata.?annotations[?k] != oldObject.metadata.?annotations[?k])))))
      name: gated
    name: followed-status.depends-on.depgate
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
        - kube-system
        - depgate-system
    objectSelector:
      matchExpressions:
      - key: depends-on/followed
        operator: Exists
    rules:
    - apiGroups:
      - ""
      apiVersions:
      - '*'
      operations:
      - UPDATE
      resources:
      - pods/status
      scope: '*'
    sideEffects: NoneOnDryRun
    timeoutSeconds: 30
  - admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: depgate
        namespace: depgate-system
        path: /validate
    failurePolicy: Ignore
    matchConditions:
    - expression: '!((request.userInfo.username in [''system:kube-controller-manager'',
        ''system:serviceaccount:kube-system:daemon-set-controller'', ''system:serviceaccount:kube-system:deployment-controller'',
        ''system:serviceaccount:kube-system:job-controller'', ''system:serviceaccount:kube-system:replicaset-controller'',
        ''system:serviceaccount:kube-system:replication-controller'', ''system:serviceaccount:kube-system:statefulset-controller'',
        ''system:serviceaccount:kube-system:clusterrole-aggregation-controller'', ''system:serviceaccount:kube-system:endpointslicemirroring-controller'',
        ''system:serviceaccount:kube-system:expand-controller'', ''system:serviceaccount:kube-system:generic-garbage-collector'',
        ''system:serviceaccount:kube-system:persistent-volume-binder'']) || (request.userInfo.username
        in [''system:kube-scheduler'', ''system:serviceaccount:kube-system:cronjob-controller'',
        ''system:serviceaccount:kube-system:endpointslice-controller'', ''system:serviceaccount:kube-system:namespace-controller'',
        ''system:serviceaccount:kube-system:node-controller'', ''system:serviceaccount:kube-system:pod-garbage-collector'',
        ''system:serviceaccount:kube-system:ttl-after-finished-controller'']) || request.userInfo.username.startsWith(''system:node:'')
        || has(oldObject.metadata.deletionTimestamp))'
      name: gated
    name: deletes.depends-on.depgate
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
        - kube-system
        - depgate-system
    sideEffects: NoneOnDryRun
    timeoutSeconds: 30
  - admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: depgate
        namespace: depgate-system
        path: /validate
    failurePolicy: Ignore
    matchConditions:
    - expression: (has(oldObject.metadata.finalizers) && !has(oldObject.metadata.deletionTimestamp)
        && oldObject.metadata.?annotations[?'depends-on/parked-by'].orValue('').contains('serving'))
      name: gated
    name: parked-deletes.depends-on.depgate
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
        - kube-system
        - depgate-system
    objectSelector:
      matchExpressions:
      - key: depends-on/parked
        operator: Exists
    rules:
    - apiGroups:
      - '*'
      apiVersions:
      - '*'
      operations:
      - DELETE
      resources:
      - '*'
      scope: '*'
    sideEffects: NoneOnDryRun
    timeoutSeconds: 30
  - admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: depgate
        namespace: depgate-system
        path: /sync
    failurePolicy: Fail
    matchConditions:
    - expression: ((object.metadata.?annotations[?'depends-on'].orValue('') != '' &&
        object.metadata.?annotations[?'depends-on/when'].orValue('').lowerAscii().contains('sync'))
        && object.?status.?conditions.orValue([]).map(it, it.?type.orValue('') == 'Reconciling',
        it.?message.orValue('')).map(message, message.find('for revision \\S+')).exists(named,
        !(named == '' || named in oldObject.?status.?conditions.orValue([]).map(it,
        it.?type.orValue('') == 'Reconciling', it.?message.orValue('')).map(message,
        message.find('for revision \\S+')) || named == 'for revision ' + object.?status.?lastAppliedRevision.orValue('')
        || named == 'for revision ' + oldObject.?status.?lastAttemptedRevision.orValue('')
        || named == 'for revision ' + object.metadata.?annotations[?'depends-on/passed'].orValue('')
        || object.?status.?history.orValue([]).exists(past, past.?lastReconciledStatus.orValue('')
        == 'ReconciliationSucceeded' && named == 'for revision ' + past.?metadata.?revision.orValue('')))))
      name: gated
    name: sync-kustomizations.depends-on.depgate
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
        - kube-system
        - depgate-system
    rules:
    - apiGroups:
      - kustomize.toolkit.fluxcd.io
      apiVersions:
      - '*'
      operations:
      - UPDATE
      resources:
      - kustomizations/status
      scope: '*'
    sideEffects: NoneOnDryRun
    timeoutSeconds: 10
  - admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: depgate
        namespace: depgate-system
        path: /sync
    failurePolicy: Fail
    matchConditions:
    - expression: '((object.metadata.?annotations[?''depends-on''].orValue('''') !=
        '''' && object.metadata.?annotations[?''depends-on/when''].orValue('''').lowerAscii().contains(''sync''))
        && object.?status.?conditions.orValue([]).map(it, it.?type.orValue('''') ==
        ''Reconciling'', it.?message.orValue('''')).exists(message, (message.startsWith("Running
        ''install'' action") || message.startsWith("Running ''upgrade'' action")) &&
        !(message in oldObject.?status.?conditions.orValue([]).map(it, it.?type.orValue('''')
        == ''Reconciling'', it.?message.orValue('''')))) && object.metadata.?annotations[?''depends-on/passed''].orValue('''')
        != ''v'' + (size(object.?status.?history.orValue([])) > 0 ? string(object.status.history[0].?version.orValue(0))
        : ''0''))'
      name: gated
    name: sync-helmreleases.depends-on.depgate
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
        - kube-system
        - depgate-system
    rules:
    - apiGroups:
      - helm.toolkit.fluxcd.io
      apiVersions:
      - '*'
      operations:
      - UPDATE
      resources:
      - helmreleases/status
      scope: '*'
    sideEffects: NoneOnDryRun
    timeoutSeconds: 10
  - admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: depgate
        namespace: depgate-system
        path: /sync
    failurePolicy: Fail
    matchConditions:
    - expression: '(object.?operation.?sync.hasValue() && !object.operation.sync.?dryRun.orValue(false)
        && object.?operation != oldObject.?operation && (object.metadata.?annotations[?''depends-on/parked-by''].orValue('''').contains(''"by":"field"'')
        || ((object.metadata.?annotations[?''depends-on''].orValue('''') != '''' &&
        object.metadata.?annotations[?''depends-on/when''].orValue('''').lowerAscii().contains(''sync''))
        && [(size(object.operation.sync.?revisions.orValue([])) > 0 ? object.operation.sync.revisions.join('','')
        : object.operation.sync.?revision.orValue(''''))].exists(named, named == ''''
        || !(named == object.metadata.?annotations[?''depends-on/passed''].orValue('''')
        || object.?status.?history.orValue([]).exists(past, named == (size(past.?revisions.orValue([]))
        > 0 ? past.revisions.join('','') : past.?revision.orValue(''''))) || object.?status.?sync.?status.orValue('''')
        == ''Synced'' && named == (size(object.status.sync.?revisions.orValue([])) >
        0 ? object.status.sync.revisions.join('','') : object.status.sync.?revision.orValue('''')))))))'
      name: gated
    name: sync-applications.depends-on.depgate
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
        - kube-system
        - depgate-system
    rules:
    - apiGroups:
      - argoproj.io
      apiVersions:
      - '*'
      operations:
      - UPDATE
      resources:
      - applications
      scope: '*'
    sideEffects: NoneOnDryRun
    timeoutSeconds: 10
  - admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: depgate
        namespace: depgate-system
        path: /sync
    failurePolicy: Ignore
    matchConditions:
    - expression: object.?status.?artifact.?revision != oldObject.?status.?artifact.?revision
      name: gated
    name: sync-sources.depends-on.depgate
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
        - kube-system
        - depgate-system
    objectSelector:
      matchLabels:
        depends-on/sync-source: "true"
    rules:
    - apiGroups:
      - source.toolkit.fluxcd.io
      apiVersions:
      - '*'
      operations:
      - UPDATE
      resources:
      - '*/status'
      scope: '*'
    sideEffects: NoneOnDryRun
    timeoutSeconds: 10
  - admissionReviewVersions:
    - v1
    clientConfig:
      service:
        name: depgate
        namespace: depgate-system
        path: /validate
    failurePolicy: Fail
    matchConditions:
    - expression: request.dryRun
      name: gated
    name: hold-canary.depends-on.depgate
    namespaceSelector: {}
    objectSelector:
      matchLabels:
        depends-on/canary: "true"
    rules:
    - apiGroups:
      - coordination.k8s.io
      apiVersions:
      - v1
      operations:
      - CREATE
      resources:
      - leases
      scope: '*'
    sideEffects: NoneOnDryRun
    timeoutSeconds: 10
