# Flux retries whatever is not `Stalled`, so `Ready=False` alone is not a failure.
- apiVersion: '*.toolkit.fluxcd.io/v1'
  inProgress: &suspended spec.?suspend.orValue(false)
  failed: &stalled >-
    status.?conditions.orValue([]).exists(c, c.type == 'Stalled' && c.status == 'True'
    && (!has(c.observedGeneration) || c.observedGeneration >= metadata.?generation.orValue(0)))
  current: >-
    status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'True'
    && (!has(c.observedGeneration) || c.observedGeneration >= metadata.?generation.orValue(0)))
  reason: &reason "spec.?suspend.orValue(false) ? 'suspended' : ''"

# A repository of type `oci` is only data: no controller reports on it.
- apiVersion: source.toolkit.fluxcd.io/v1
  kind: HelmRepository
  inProgress: *suspended
  failed: *stalled
  current: >-
    spec.?type.orValue('') == 'oci'
    || status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'True'
    && (!has(c.observedGeneration) || c.observedGeneration >= metadata.?generation.orValue(0)))
  reason: *reason

# These have no status from v1beta3 on.
- apiVersion: notification.toolkit.fluxcd.io/v1beta3
  kinds: [Alert, Provider]
  inProgress: *suspended
  failed: *stalled
  current: >-
    !(apiVersion.endsWith('/v1beta1') || apiVersion.endsWith('/v1beta2'))
    || status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'True'
    && (!has(c.observedGeneration) || c.observedGeneration >= metadata.?generation.orValue(0)))
  reason: *reason
