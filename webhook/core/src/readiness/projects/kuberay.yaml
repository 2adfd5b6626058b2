# `state` stays ready once it has been, and a counter at zero is left out.
- apiVersion: ray.io/v1
  kind: RayCluster
  inProgress: spec.?suspend.orValue(false)
  failed: status.?state.orValue('') == 'failed'
  current: >-
    (status.?state.orValue('') == 'ready' || status.conditions.exists(c, c.type == 'RayClusterProvisioned' && c.status == 'True'))
    && status.?conditions.orValue([]).all(c,
    !(c.type == 'HeadPodReady' && c.status != 'True' || c.type == 'ReplicaFailure' && c.status == 'True'))
    && status.?readyWorkerReplicas.orValue(status.?availableWorkerReplicas.orValue(0)) >= status.?desiredWorkerReplicas.orValue(0)
  reason: "spec.?suspend.orValue(false) ? 'suspended' : ''"
