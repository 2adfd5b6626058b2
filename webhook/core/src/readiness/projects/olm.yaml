# A Subscription says that its ClusterServiceVersion is installed; only that object says that the operator runs.
# An upgrade that awaits approval leaves the installed version in service, perhaps for months.
- apiVersion: operators.coreos.com/v1alpha1
  kind: Subscription
  failed: >-
    status.?state.orValue('') == 'UpgradeFailed' ||
    status.?conditions.orValue([]).exists(c,
      c.type in ['ResolutionFailed', 'InstallPlanFailed', 'BundleUnpackFailed'] && c.status == 'True')
  current: >-
    status.installedCSV != '' && (status.installedCSV == status.currentCSV
      ? status.state == 'AtLatestKnown' &&
        !status.?conditions.orValue([]).exists(c, c.type == 'InstallPlanPending' && c.status == 'True')
      : status.?conditions.orValue([]).exists(c,
        c.type == 'InstallPlanPending' && c.status == 'True' && c.?reason.orValue('') == 'RequiresApproval'))
  reason: >-
    status.conditions.filter(c, c.status == 'True' && (c.type.endsWith('Failed') || c.type == 'InstallPlanPending'))
      .map(c, c.type + ': ' + c.?message.orValue(c.?reason.orValue('no message')))[0]

- apiVersion: operators.coreos.com/v1alpha1
  kind: ClusterServiceVersion
  failed: status.phase == 'Failed'
  current: status.phase == 'Succeeded'

- apiVersion: operators.coreos.com/v1alpha1
  kind: InstallPlan
  failed: status.phase == 'Failed'
  current: status.phase == 'Complete'

- apiVersion: operators.coreos.com/v1alpha1
  kind: CatalogSource
  current: status.connectionState.lastObservedState == 'READY'
  reason: "'its connection is ' + status.connectionState.lastObservedState"

# Its only conditions are faults, such as a second group in the namespace.
- apiVersion: operators.coreos.com/v1
  kind: OperatorGroup
  current: has(status.lastUpdated) && status.?conditions.orValue([]).all(c, c.status != 'True')
  reason: status.conditions.filter(c, c.status == 'True').map(c, c.?message.orValue(c.type))[0]

# In OLM 1, `Progressing` stays true, and its reason tells how the last change went.
- apiVersion: olm.operatorframework.io/v1
  kinds: [ClusterExtension, ClusterCatalog]
  inProgress: >-
    has(metadata.generation) && status.conditions.exists(c,
      c.type == 'Progressing' && c.?observedGeneration.orValue(metadata.generation) < metadata.generation)
  failed: status.conditions.exists(c, c.type == 'Progressing' && c.reason == 'Blocked')
  current: >-
    status.conditions.exists(c, c.type in ['Installed', 'Serving'] && c.status == 'True') &&
    status.conditions.all(c, c.type != 'Progressing' || c.reason == 'Succeeded')
  reason: >-
    status.conditions.filter(c, c.type == 'Progressing' && c.reason != 'Succeeded')
      .map(c, c.reason + ': ' + c.?message.orValue('no message'))[0]
