# The status has no generation, so the count of instances is compared with the spec.
- apiVersion: postgresql.cnpg.io/v1
  kind: Cluster
  inProgress: metadata.?annotations[?'cnpg.io/hibernation'].orValue('') == 'on'
  failed: >-
    ['unrecoverable', 'invalid', 'unable to', 'cannot ', 'failed'].exists(word, status.phase.lowerAscii().contains(word))
  current: >-
    status.phase == 'Cluster in healthy state' &&
    status.?readyInstances.orValue(0) >= spec.?instances.orValue(1) &&
    status.?conditions.orValue([]).all(c, c.type != 'Ready' || c.status == 'True')
  reason: >-
    metadata.?annotations[?'cnpg.io/hibernation'].orValue('') == 'on' ? 'hibernated' :
    status.phase != 'Cluster in healthy state' ? 'phase is ' + status.phase :
    status.?readyInstances.orValue(0) >= spec.?instances.orValue(1) ? '' :
    string(status.?readyInstances.orValue(0)) + ' of ' + string(spec.?instances.orValue(1)) + ' instances ready'

- apiVersion: postgresql.cnpg.io/v1
  kinds: [Database, DatabaseRole, Publication, Subscription]
  # `applied` is also false while the cluster is still starting.
  current: status.applied
  reason: "status.applied ? '' : 'not applied: ' + status.?message.orValue('no message')"

- apiVersion: postgresql.cnpg.io/v1
  kind: Backup
  failed: status.phase in ['failed', 'walArchivingFailing']
  current: status.phase == 'completed'

- apiVersion: postgresql.cnpg.io/v1
  kind: ScheduledBackup
  current: '!spec.?suspend.orValue(false) && has(status.lastCheckTime)'
  reason: "spec.?suspend.orValue(false) ? 'suspended' : ''"

# A Pooler counts its pods, ready or not. Its Service, of the same name, tells whether one serves.
- apiVersion: postgresql.cnpg.io/v1
  kind: Pooler
  current: >-
    status.instances > 0 && status.instances >= spec.?instances.orValue(1) &&
    status.?phase.orValue('active').lowerAscii() == 'active'

- apiVersion: '*.cnpg.io/v1'
  kinds: [ImageCatalog, ClusterImageCatalog, ObjectStore]
  current: 'true'
