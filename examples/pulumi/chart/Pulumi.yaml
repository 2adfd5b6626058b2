name: cert-manager-chart
runtime: yaml
resources:
  namespace:
    type: kubernetes:core/v1:Namespace
    properties:
      metadata: {name: cert-manager}

  cert-manager:
    type: kubernetes:helm.sh/v4:Chart
    properties:
      name: cert-manager
      namespace: cert-manager
      chart: cert-manager
      repositoryOpts: {repo: "https://charts.jetstack.io"}
      values:
        crds: {enabled: true}
    options:
      dependsOn: ["${namespace}"]

  issuer:
    type: kubernetes:yaml/v2:ConfigFile
    properties:
      file: issuer.yaml
    options:
      # The chart brings the kind ClusterIssuer, without which the API server refuses the object.
      dependsOn: ["${cert-manager}"]

  # A step outside Kubernetes lists this one in its dependsOn.
  ready:
    type: command:local:Command
    properties:
      create: depgate wait clusterissuer/selfsigned --timeout 10m
    options:
      dependsOn: ["${issuer}"]
