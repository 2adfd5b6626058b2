# `Synchronizing` is true in each later run too, and all the while that a destination listens.
- apiVersion: volsync.backube/v1alpha1
  kinds: [ReplicationSource, ReplicationDestination]
  inProgress: >-
    spec.?paused.orValue(false) || spec.?trigger.?manual.hasValue() && spec.trigger.manual != status.?lastManualSync.orValue('')
  failed: >-
    status.?latestMoverStatus.?result.orValue('') == 'Failed'
    || status.?conditions.orValue([]).exists(c, c.?reason.orValue('') == 'Error')
  current: >-
    has(status.lastSyncTime)
    || kind == 'ReplicationDestination' && (status.?rsync.?address.hasValue() || status.?rsyncTLS.?address.hasValue())
