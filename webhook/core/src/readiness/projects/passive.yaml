# Kinds whose CRD declares a status that says nothing of health, or that no controller writes by default.
# They are ready by existing. Where a release or a set-up does report on one, the generic rule reads that.
- apiVersion: '*.istio.io/v1'
  kinds:
    [AuthorizationPolicy, DestinationRule, EnvoyFilter, Gateway, PeerAuthentication, ProxyConfig, RequestAuthentication,
     ServiceEntry, Sidecar, Telemetry, VirtualService, WasmPlugin, WorkloadEntry, WorkloadGroup]
  when: status.?conditions.orValue([]).all(c, c.status == 'True' && !c.?reason.orValue('').endsWith('Invalid'))
  current: 'true'
- apiVersion: metallb.io/v1beta1
  kinds: [BFDProfile, BGPAdvertisement, BGPPeer, Community, IPAddressPool, L2Advertisement]
  when: &silent size(status.?conditions.orValue([])) == 0 && !has(status.phase) && !has(status.state)
  current: 'true'
- apiVersion: actions.github.com/v1alpha1
  kinds: [AutoscalingListener, AutoscalingRunnerSet]
  when: *silent
  current: status.?failedEphemeralRunners.orValue(0) == 0 || status.?runningEphemeralRunners.orValue(0) > 0
# A recommendation needs running pods, which may be waiting for this very object.
- apiVersion: autoscaling.k8s.io/v1
  kinds: [VerticalPodAutoscaler]
  when: status.?conditions.orValue([]).all(c, c.type != 'ConfigUnsupported' || c.status != 'True')
  current: 'true'
- {apiVersion: acid.zalan.do/v1, kinds: [OperatorConfiguration, PostgresTeam], when: *silent, current: 'true'}
- {apiVersion: cloud.google.com/v1, kinds: [BackendConfig], when: *silent, current: 'true'}
- {apiVersion: config.gatekeeper.sh/v1alpha1, kinds: [Config], when: *silent, current: 'true'}
- {apiVersion: configuration.konghq.com/v1, kinds: [KongClusterPlugin, KongIngress, KongPlugin], when: *silent, current: 'true'}
- {apiVersion: gateway.envoyproxy.io/v1alpha1, kinds: [EnvoyProxy], when: *silent, current: 'true'}
- {apiVersion: kyverno.io/v2, kinds: [CleanupPolicy, ClusterCleanupPolicy], when: *silent, current: 'true'}
- {apiVersion: networking.gke.io/v1beta1, kinds: [FrontendConfig], when: *silent, current: 'true'}
- {apiVersion: opentelemetry.io/v1alpha1, kinds: [Instrumentation], when: *silent, current: 'true'}
- {apiVersion: policy.linkerd.io/v1beta3, kinds: [Server], when: *silent, current: 'true'}
- {apiVersion: projectcontour.io/v1, kinds: [TLSCertificateDelegation], when: *silent, current: 'true'}
- {apiVersion: pulumi.com/v1, kinds: [Program], when: *silent, current: 'true'}
- {apiVersion: redis.redis.opstreelabs.in/v1beta2, kinds: [Redis, RedisSentinel], when: *silent, current: 'true'}
- {apiVersion: secrets-store.csi.x-k8s.io/v1, kinds: [SecretProviderClass], when: *silent, current: 'true'}
- {apiVersion: tekton.dev/v1, kinds: [Pipeline, Task], when: *silent, current: 'true'}
- {apiVersion: velero.io/v1, kinds: [VolumeSnapshotLocation], when: *silent, current: 'true'}

# These controllers write only the generation that they have dealt with.
- {apiVersion: elbv2.k8s.aws/v1beta1, kinds: [TargetGroupBinding], when: *silent, current: &seen has(status.observedGeneration)}
- {apiVersion: externaldns.k8s.io/v1alpha1, kinds: [DNSEndpoint], when: *silent, current: *seen}
