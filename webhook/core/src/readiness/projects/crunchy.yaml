# Its conditions are about backups and the proxy, and stay true while Postgres is down.
- apiVersion: postgres-operator.crunchydata.com/v1beta1
  kind: PostgresCluster
  inProgress: spec.?paused.orValue(false) || spec.?shutdown.orValue(false)
  current: >-
    spec.instances.all(set, status.instances.exists(its, set.?name.orValue('') in ['', its.name]
    && its.?readyReplicas.orValue(0) >= set.?replicas.orValue(1)
    && its.?updatedReplicas.orValue(0) >= set.?replicas.orValue(1)))
  reason: >-
    spec.?paused.orValue(false) ? 'paused' : spec.?shutdown.orValue(false) ? 'shut down'
    : 'not every instance is ready and updated'
