# `Active` is false whenever there is no load, which is no fault.
- apiVersion: keda.sh/v1alpha1
  kinds: [ScaledObject, ScaledJob]
  failed: status.conditions.exists(c, c.type == 'Ready' && c.status == 'False')
  inProgress: status.conditions.exists(c, c.type in ['Paused', 'Fallback'] && c.status == 'True')
  current: status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')

# The status only lists who uses it.
- apiVersion: keda.sh/v1alpha1
  kinds: [TriggerAuthentication, ClusterTriggerAuthentication]
  current: 'true'

- apiVersion: eventing.keda.sh/v1alpha1
  kinds: [CloudEventSource, ClusterCloudEventSource]
  current: status.conditions.exists(c, c.type == 'Active' && c.status == 'True')
