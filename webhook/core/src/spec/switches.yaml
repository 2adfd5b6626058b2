# The kinds that have a switch of their own. A `group` that starts with `*.` covers every group that ends so.
- {group: apps, kinds: [Deployment], field: /spec/paused}
- {group: batch, kinds: [CronJob, Job], field: /spec/suspend}

- {group: kustomize.toolkit.fluxcd.io, kinds: [Kustomization], field: /spec/suspend}
- {group: helm.toolkit.fluxcd.io, kinds: [HelmRelease], field: /spec/suspend}
- group: source.toolkit.fluxcd.io
  kinds: [Bucket, GitRepository, HelmChart, HelmRepository, OCIRepository]
  field: /spec/suspend
- {group: image.toolkit.fluxcd.io, kinds: [ImageRepository, ImageUpdateAutomation], field: /spec/suspend}

- {group: argoproj.io, kinds: [Application], annotation: argocd.argoproj.io/skip-reconcile}
- {group: argoproj.io, kinds: [CronWorkflow, Workflow], field: /spec/suspend}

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

- {group: cluster.x-k8s.io, kinds: [Cluster], field: /spec/paused}
- group: cluster.x-k8s.io
  kinds: [Machine, MachineDeployment, MachineHealthCheck, MachinePool, MachineSet]
  annotation: cluster.x-k8s.io/paused
- {group: controlplane.cluster.x-k8s.io, kinds: [KubeadmControlPlane], annotation: cluster.x-k8s.io/paused}

- {group: keda.sh, kinds: [ScaledJob, ScaledObject], annotation: autoscaling.keda.sh/paused}
