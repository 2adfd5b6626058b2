# An Application has no observedGeneration. `comparedTo` is the spec that its status is about, as Go writes it.
- apiVersion: argoproj.io/v1alpha1
  kind: Application
  inProgress: >-
    has(operation.sync)
    || status.?operationState.?phase.orValue('') in ['Running', 'Terminating']
    || metadata.?annotations[?'argocd.argoproj.io/refresh'].hasValue()
    || (has(status.sync) && has(status.sync.comparedTo) && (
    withoutZeros(spec.?destination.orValue({})) != withoutZeros(status.sync.comparedTo.?destination.orValue({}))
    || (size(spec.?sources.orValue([])) > 0
    ? withoutZeros(spec.sources) != withoutZeros(status.sync.comparedTo.?sources.orValue([]))
    : has(spec.source) && !has(spec.sourceHydrator)
    && withoutZeros(spec.source) != withoutZeros(status.sync.comparedTo.?source.orValue({})))))
  failed: >-
    status.?health.?status.orValue('') == 'Degraded'
    || status.?conditions.orValue([]).exists(c, c.type == 'InvalidSpecError')
    || (status.sync.status != 'Synced' && status.?operationState.?phase.orValue('') in ['Failed', 'Error'])
  current: status.sync.status == 'Synced' && status.health.status == 'Healthy' && has(status.sync.comparedTo)
  reason: >-
    has(operation.sync) || status.?operationState.?phase.orValue('') in ['Running', 'Terminating'] ? 'a sync is running'
    : status.?conditions.orValue([]).exists(c, c.type.endsWith('Error'))
    ? status.conditions.filter(c, c.type.endsWith('Error')).map(c, c.type + ': ' + c.message)[0]
    : status.sync.status == 'Synced' && status.health.status == 'Healthy' ? 'its latest spec has not been compared yet'
    : 'sync is ' + status.sync.status + ', health is ' + status.health.status
    + (status.?operationState.?phase.orValue('') in ['Failed', 'Error']
    ? ': ' + status.operationState.?message.orValue('the last sync failed') : '')

# Ready means that its Applications are generated, not that they are healthy.
- apiVersion: argoproj.io/v1alpha1
  kind: ApplicationSet
  inProgress: >-
    status.?conditions.orValue([]).exists(c, c.type == 'RolloutProgressing' && c.status == 'True')
    && !status.?conditions.orValue([]).exists(c, c.type == 'ErrorOccurred' && c.status == 'True')
  failed: status.?conditions.orValue([]).exists(c, c.type == 'ErrorOccurred' && c.status == 'True')
  current: status.?conditions.orValue([]).exists(c, c.type == 'ResourcesUpToDate' && c.status == 'True')

# Its status holds only tokens.
- apiVersion: argoproj.io/v1alpha1
  kind: AppProject
  current: 'true'
