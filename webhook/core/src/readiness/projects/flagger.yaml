# `Initialized` is the steady state until the first rollout.
- apiVersion: flagger.app/v1beta1
  kind: Canary
  inProgress: spec.?suspend.orValue(false)
  failed: status.phase == 'Failed'
  current: status.phase in ['Initialized', 'Succeeded']
- {apiVersion: flagger.app/v1beta1, kinds: [AlertProvider, MetricTemplate], current: 'true'}
