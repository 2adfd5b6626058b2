# OpenShift assigns the user and the group from the namespace's range.
podSecurityContext:
  runAsUser: null
  runAsGroup: null
config:
  excludeNamespaces: [kube-system, openshift-apiserver, openshift-etcd, openshift-kube-apiserver]
