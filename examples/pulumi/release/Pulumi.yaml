name: cert-manager-release
runtime: yaml
resources:
  cert-manager:
    type: kubernetes:helm.sh/v3:Release
    properties:
      # Without a name, Pulumi adds a random suffix, which issuer.yaml could not name.
      name: cert-manager
      namespace: cert-manager
      createNamespace: true
      chart: cert-manager
      repositoryOpts: {repo: "https://charts.jetstack.io"}
      values:
        crds: {enabled: true}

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
