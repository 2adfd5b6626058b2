# A patch for argocd-cm. Without it, Argo CD gives a parent no health for the Applications in it.
data:
  resource.customizations.health.argoproj.io_Application: |
    local labels = obj.metadata.labels or {}
    if labels["depends-on/parked"] == "true" then
      return {status = "Progressing", message = obj.metadata.annotations["depends-on/waiting-for"]}
    end
    local status = obj.status or {}
    if status.health == nil or status.sync == nil or status.sync.status ~= "Synced" then
      return {status = "Progressing"}
    end
    return {status = status.health.status}
