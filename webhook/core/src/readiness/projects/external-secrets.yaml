# The operator retries every error, so none is a failure. `syncedResourceVersion` is GENERATION-HASH. Only the
# periodic policies with an interval, and `OnChange`, sync again after a change.
- apiVersion: external-secrets.io/v1
  kind: ExternalSecret
  inProgress: >-
    has(metadata.generation) && status.?syncedResourceVersion.orValue('').matches('^[0-9]+-')
    && spec.?refreshPolicy.orValue('') != 'CreatedOnce'
    && (spec.?refreshPolicy.orValue('') == 'OnChange' || !spec.?refreshInterval.orValue('1h').matches('^[0hms]+$'))
    && int(status.syncedResourceVersion.split('-')[0]) < metadata.generation
  current: >-
    status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'True'
    && !(c.?reason.orValue('') in ['SecretDeleted', 'SecretMissing']))
  reason: >-
    status.conditions.filter(c, c.type == 'Ready' && c.status == 'True').map(c,
    c.?reason.orValue('') in ['SecretDeleted', 'SecretMissing'] ? 'its Secret does not exist: ' + c.reason
    : 'its controller has not synced the latest change')[0]

- apiVersion: external-secrets.io/v1
  kinds: [SecretStore, ClusterSecretStore, PushSecret, ClusterPushSecret]
  current: status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'True')

# Older operators add `PartiallyReady` or `NotReady` and leave `Ready` as it was.
- apiVersion: external-secrets.io/v1
  kind: ClusterExternalSecret
  inProgress: size(status.?failedNamespaces.orValue([])) > 0
  current: status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'True')
  reason: "'not provisioned in ' + status.failedNamespaces.map(n, n.namespace).join(', ')"

# Generators are only data.
- apiVersion: generators.external-secrets.io/v1alpha1
  current: 'true'
