# Helm 4 takes a post-renderer only as a plugin. This one runs the `depgate` on PATH.
apiVersion: v1
type: postrenderer/v1
name: depgate
version: 0.1.0
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: depgate
      args: [annotate]
