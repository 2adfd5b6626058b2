# The cluster of `make kind`. Two workers, so that depgate's replicas spread.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
name: depgate
nodes:
  - role: control-plane
  - role: worker
  - role: worker
