# Yellow means unassigned replicas. A cluster of one node has nowhere to put them, and stays yellow for good.
- apiVersion: elasticsearch.k8s.elastic.co/v1
  kind: Elasticsearch
  failed: status.phase == 'Invalid'
  current: >-
    status.phase == 'Ready' &&
    (status.health == 'green' ||
      status.health == 'yellow' && spec.?nodeSets.orValue([]).map(set, set.?count.orValue(0)) == [1]) &&
    (!has(status.version) || !has(spec.version) || status.version == spec.version)
  reason: >-
    status.phase != 'Ready' ? 'phase is ' + status.phase :
    status.health != 'green' ? 'health is ' + status.health : 'still runs version ' + status.version

# `status.version` is the lowest version that runs.
- apiVersion: '*.k8s.elastic.co/v1'
  kinds: [Kibana, ApmServer, EnterpriseSearch, ElasticMapsServer, Beat, Agent, Logstash]
  current: >-
    status.health == 'green' &&
    status.?availableNodes.orValue(0) >= status.?expectedNodes.orValue(spec.?count.orValue(0)) &&
    (!has(status.version) || !has(spec.version) || status.version == spec.version)
  reason: "status.health != 'green' ? 'health is ' + status.health : 'its rollout is not complete'"

- apiVersion: stackconfigpolicy.k8s.elastic.co/v1alpha1
  kind: StackConfigPolicy
  failed: status.phase in ['Invalid', 'Error', 'Conflict']
  current: status.phase == 'Ready'
