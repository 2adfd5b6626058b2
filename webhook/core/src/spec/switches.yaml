# The kinds that have a switch of their own. A `group` that starts with `*.` covers every group that ends so.
- {group: batch, kinds: [CronJob], field: /spec/suspend}

- {group: kustomize.toolkit.fluxcd.io, kinds: [Kustomization], field: /spec/suspend}
- {group: helm.toolkit.fluxcd.io, kinds: [HelmRelease], field: /spec/suspend}
- group: source.toolkit.fluxcd.io
  kinds: [Bucket, GitRepository, HelmChart, HelmRepository, OCIRepository]
  field: /spec/suspend
- {group: image.toolkit.fluxcd.io, kinds: [ImageRepository, ImageUpdateAutomation], field: /spec/suspend}

- {group: argoproj.io, kinds: [Application], annotation: argocd.argoproj.io/skip-reconcile}
- {group: argoproj.io, kinds: [Workflow], field: /spec/suspend}
- {group: argoproj.io, kinds: [CronWorkflow], field: /spec/suspend, stops: its old schedule stops too}

- {group: pkg.crossplane.io, kinds: [Configuration, Function, Provider], annotation: crossplane.io/paused}
# Managed resources. Crossplane's own groups and the providers' configurations hold kinds that ignore the annotation.
- group: "*.crossplane.io"
  annotation: crossplane.io/paused
  exceptGroups:
    [apiextensions.crossplane.io, ops.crossplane.io, pkg.crossplane.io, protection.crossplane.io, secrets.crossplane.io]
  exceptKinds: &configurations [ClusterProviderConfig, ClusterProviderConfigUsage, ProviderConfig, ProviderConfigUsage, StoreConfig]
- group: "*.upbound.io"
  annotation: crossplane.io/paused
  exceptGroups: [admin.spaces.upbound.io, spaces.upbound.io]
  exceptKinds: *configurations

- {group: cluster.x-k8s.io, kinds: [Cluster], field: /spec/paused, stops: &repair the repair of its machines stops too}
- group: cluster.x-k8s.io
  kinds: [Machine, MachineDeployment, MachineHealthCheck, MachinePool, MachineSet]
  annotation: cluster.x-k8s.io/paused
  stops: *repair
- {group: controlplane.cluster.x-k8s.io, kinds: [KubeadmControlPlane], annotation: cluster.x-k8s.io/paused, stops: *repair}

- {group: keda.sh, kinds: [ScaledJob, ScaledObject], annotation: autoscaling.keda.sh/paused, stops: its scaling stops too}

- group: monitoring.coreos.com
  kinds: [Alertmanager, Prometheus, PrometheusAgent, ThanosRuler]
  field: /spec/paused
  stops: its configuration and rules stop following their sources too
- {group: apps.kruise.io, kinds: [AdvancedCronJob], field: /spec/paused, stops: its old schedule stops too}
- {group: postgresql.cnpg.io, kinds: [ScheduledBackup], field: /spec/suspend, stops: its old schedule stops too}

# These switches keep a new object inert. On a running one they kill pods, or stop its failover or its scaling.
- {group: postgresql.cnpg.io, kinds: [Cluster], annotation: cnpg.io/reconciliationLoop, value: disabled, onlyNew: true}
- {group: argoproj.io, kinds: [Rollout], field: /spec/paused, onlyNew: true, unless: [/spec/strategy/blueGreen, /spec/progressDeadlineAbort]}
- {group: apps.kruise.io, kinds: [BroadcastJob], field: /spec/paused, onlyNew: true, unless: [/spec/completionPolicy/activeDeadlineSeconds]}
- {group: jobset.x-k8s.io, kinds: [JobSet], field: /spec/suspend, onlyNew: true}
- {group: trainer.kubeflow.org, kinds: [TrainJob], field: /spec/suspend, onlyNew: true}
- group: kubeflow.org
  kinds: [JAXJob, MPIJob, PaddleJob, PyTorchJob, TFJob, XGBoostJob]
  field: /spec/runPolicy/suspend
  onlyNew: true
