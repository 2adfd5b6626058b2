# `Available` has a third status, `Degraded`, for when only some pods are ready.
- apiVersion: monitoring.coreos.com/v1
  kinds: [Prometheus, PrometheusAgent, Alertmanager, ThanosRuler]
  inProgress: >-
    spec.?paused.orValue(false) ||
    has(metadata.generation) &&
    status.conditions.exists(c, c.?observedGeneration.orValue(metadata.generation) < metadata.generation)
  failed: status.conditions.exists(c, c.type == 'Reconciled' && c.status == 'False')
  current: >-
    status.conditions.exists(c, c.type == 'Available' && c.status == 'True') &&
    status.conditions.all(c, c.type != 'Reconciled' || c.status == 'True')
  reason: "spec.?paused.orValue(false) ? 'paused' : ''"

# These get a status only behind a feature gate, and only once a workload selects them.
- apiVersion: monitoring.coreos.com/v1
  kinds: [ServiceMonitor, PodMonitor, Probe, ScrapeConfig, PrometheusRule, AlertmanagerConfig]
  inProgress: >-
    has(metadata.generation) && status.?bindings.orValue([]).exists(b,
      b.?conditions.orValue([]).exists(c, c.?observedGeneration.orValue(metadata.generation) < metadata.generation))
  failed: >-
    status.?bindings.orValue([]).exists(b,
      b.?conditions.orValue([]).exists(c, c.type == 'Accepted' && c.status == 'False'))
  current: 'true'
  reason: >-
    status.bindings.filter(b, b.conditions.exists(c, c.status == 'False')).map(b,
      'not accepted by ' + b.name + ': ' + b.conditions[0].?message.orValue('no message'))[0]
