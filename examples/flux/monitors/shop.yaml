apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: shop
  namespace: monitoring
  labels: {release: prometheus}
spec:
  namespaceSelector: {matchNames: [shop]}
  selector:
    matchLabels: {app.kubernetes.io/name: shop-podinfo}
  podMetricsEndpoints: [{port: http}]
