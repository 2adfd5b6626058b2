# The guard for all kinds reads the string in `observedGeneration`. Controllers before 1.0 write no phase.
- apiVersion: argoproj.io/v1alpha1
  kind: Rollout
  inProgress: >-
    spec.?replicas.orValue(1) == 0
    || (has(status.workloadObservedGeneration) && status.workloadObservedGeneration
    != metadata.?annotations[?'rollout.argoproj.io/workload-generation'].orValue(status.workloadObservedGeneration))
  failed: >-
    has(status.phase) ? status.phase == 'Degraded' : status.?conditions.orValue([]).exists(c,
    c.type == 'InvalidSpec' || c.?reason.orValue('') in ['RolloutAborted', 'ProgressDeadlineExceeded'])
  current: >-
    !spec.?paused.orValue(false) && (has(status.phase) ? status.phase == 'Healthy'
    : size(status.?pauseConditions.orValue([])) == 0
    && [status.?replicas, status.?updatedReplicas, status.?availableReplicas].all(n,
    n.orValue(0) == spec.?replicas.orValue(1))
    && status.?stableRS.orValue(status.currentPodHash) == status.currentPodHash
    && status.?blueGreen.?activeSelector.orValue(status.currentPodHash) == status.currentPodHash)
  reason: >-
    spec.?replicas.orValue(1) == 0 ? 'scaled to zero' : spec.?paused.orValue(false) ? 'paused'
    : status.phase == 'Healthy' ? 'its controller has not seen the latest change of its workload'
    : 'phase is ' + status.phase + (has(status.message) ? ': ' + status.message : '')

# `Inconclusive` is final too, and needs a person.
- apiVersion: argoproj.io/v1alpha1
  kinds: [AnalysisRun, Experiment]
  failed: status.phase in ['Failed', 'Error', 'Inconclusive']
  current: status.phase == 'Successful'
  reason: "'phase is ' + status.phase + (has(status.message) ? ': ' + status.message : '')"

- apiVersion: argoproj.io/v1alpha1
  kinds: [AnalysisTemplate, ClusterAnalysisTemplate]
  current: 'true'
