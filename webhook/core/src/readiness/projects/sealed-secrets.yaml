# The controller gives up on a secret that it cannot unseal.
- apiVersion: bitnami.com/v1alpha1
  kind: SealedSecret
  failed: status.?conditions.orValue([]).exists(c, c.type == 'Synced' && c.status == 'False')
  current: status.?conditions.orValue([]).exists(c, c.type == 'Synced' && c.status == 'True')
