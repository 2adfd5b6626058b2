# What depgate may patch. A test compares it with webhook/core/src/spec/switches.yaml.
- {apiGroups: [""], resources: [pods, replicationcontrollers]}
- {apiGroups: [apps], resources: [controllerrevisions, daemonsets, deployments, replicasets, statefulsets]}
- {apiGroups: [batch], resources: [cronjobs, jobs]}
- {apiGroups: [kustomize.toolkit.fluxcd.io], resources: [kustomizations]}
- {apiGroups: [helm.toolkit.fluxcd.io], resources: [helmreleases]}
- apiGroups: [source.toolkit.fluxcd.io]
  resources: [buckets, gitrepositories, helmcharts, helmrepositories, ocirepositories]
- {apiGroups: [image.toolkit.fluxcd.io], resources: [imagerepositories, imageupdateautomations]}
- {apiGroups: [argoproj.io], resources: [applications, cronworkflows, rollouts, workflows]}
- {apiGroups: [pkg.crossplane.io], resources: [configurations, functions, providers]}
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters, machinedeployments, machinehealthchecks, machinepools, machines, machinesets]
- {apiGroups: [controlplane.cluster.x-k8s.io], resources: [kubeadmcontrolplanes]}
- {apiGroups: [keda.sh], resources: [scaledjobs, scaledobjects]}
- {apiGroups: [monitoring.coreos.com], resources: [alertmanagers, prometheusagents, prometheuses, thanosrulers]}
- {apiGroups: [apps.kruise.io], resources: [advancedcronjobs, broadcastjobs]}
- {apiGroups: [postgresql.cnpg.io], resources: [clusters, scheduledbackups]}
- {apiGroups: [jobset.x-k8s.io], resources: [jobsets]}
- {apiGroups: [trainer.kubeflow.org], resources: [trainjobs]}
- {apiGroups: [kubeflow.org], resources: [jaxjobs, mpijobs, paddlejobs, pytorchjobs, tfjobs, xgboostjobs]}
