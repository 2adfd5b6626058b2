apiVersion: v2
name: depgate
description: Order any Kubernetes objects with a depends-on annotation
type: application
version: 0.1.0
appVersion: 0.1.0
# Match conditions and scheduling gates are stable from 1.30.
kubeVersion: ">=1.30.0-0"
