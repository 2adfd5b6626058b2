# The controller retries after an error, and clears it on success.
- apiVersion: '*.storage.k8s.io/v1'
  kinds: [VolumeSnapshot, VolumeSnapshotContent, VolumeGroupSnapshot, VolumeGroupSnapshotContent]
  failed: has(status.error)
  current: status.readyToUse
  reason: "has(status.error) ? status.error.?message.orValue('the snapshot failed') : 'not ready to use yet'"

- apiVersion: '*.storage.k8s.io/v1'
  kinds: [VolumeSnapshotClass, VolumeGroupSnapshotClass]
  current: 'true'
