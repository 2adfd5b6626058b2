# Serving and eventing sum everything up in `Ready`: unknown while they work, false when they cannot go on.
# Other conditions may be false for good, as `Active` is on a revision scaled to zero.
- apiVersion: '*.knative.dev/v1'
  when: status.?conditions.orValue([]).exists(c, c.type == 'Ready')
  failed: status.conditions.exists(c, c.type == 'Ready' && c.status == 'False')
  current: &ready status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')

# The operator also sets `Ready` to false while its Deployments start.
- apiVersion: operator.knative.dev/v1beta1
  kinds: [KnativeServing, KnativeEventing]
  failed: >-
    status.conditions.exists(c, c.type in ['InstallSucceeded', 'VersionMigrationEligible'] && c.status == 'False')
  current: *ready

- apiVersion: '*.internal.knative.dev/v1alpha1'
  kinds: [Image, ClusterDomainClaim]
  current: 'true'
