//! Small manifests.

use serde_json::{Value, json};

/// Refines a manifest.
pub trait Manifest: Sized {
    /// With a merge patch applied.
    #[must_use]
    fn with(self, patch: Value) -> Self;

    /// With one more annotation.
    #[must_use]
    fn annotated(self, key: &str, value: &str) -> Self {
        self.with(json!({"metadata": {"annotations": {key: value}}}))
    }

    /// With one more label.
    #[must_use]
    fn labelled(self, key: &str, value: &str) -> Self {
        self.with(json!({"metadata": {"labels": {key: value}}}))
    }

    /// With `depends-on`.
    #[must_use]
    fn after(self, entries: &str) -> Self {
        self.annotated("depends-on", entries)
    }

    /// With `depends-on` on its pod template.
    #[must_use]
    fn pods_after(self, entries: &str) -> Self {
        self.with(json!({"spec": {"template": {"metadata": {"annotations": {"depends-on": entries}}}}}))
    }

    /// With `depends-on/mode`.
    #[must_use]
    fn mode(self, mode: &str) -> Self {
        self.annotated("depends-on/mode", mode)
    }

    /// With another image in its pod template.
    #[must_use]
    fn image(self, image: &str) -> Self {
        self.with(json!({"spec": {"template": {"spec": {"containers": [{"name": "main", "image": image}]}}}}))
    }
}

impl Manifest for Value {
    fn with(mut self, patch: Value) -> Self {
        json_patch::merge(&mut self, &patch);
        self
    }
}

/// Any object.
pub fn object(api_version: &str, kind: &str, name: &str, body: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}).with(body)
}

/// A ConfigMap.
pub fn config_map(name: &str) -> Value {
    object("v1", "ConfigMap", name, json!({"data": {"key": "1"}}))
}

/// A ConfigMap that is refused at once unless `entries` hold: a way to ask depgate what it thinks.
pub fn question(name: &str, entries: &str) -> Value {
    config_map(name).after(entries).mode("deny")
}

fn pod_body(app: &str) -> Value {
    json!({"metadata": {"labels": {"app": app}}, "spec": {"containers": [{"name": "main", "image": "app:1"}]}})
}

/// A bare Pod.
pub fn pod(name: &str) -> Value {
    object("v1", "Pod", name, pod_body(name))
}

/// A Deployment, StatefulSet, DaemonSet, ReplicaSet or Job whose pods have the label `app=NAME`.
pub fn workload(kind: &str, name: &str) -> Value {
    let spec = json!({"spec": {"template": pod_body(name)}});
    let selector = json!({"spec": {"selector": {"matchLabels": {"app": name}}}});
    match kind {
        "Job" => object("batch/v1", kind, name, spec)
            .with(json!({"spec": {"backoffLimit": 0, "template": {"spec": {"restartPolicy": "Never"}}}})),
        "StatefulSet" => {
            object("apps/v1", kind, name, spec).with(selector).with(json!({"spec": {"serviceName": name}}))
        }
        _ => object("apps/v1", kind, name, spec).with(selector),
    }
}

/// A Deployment of one replica.
pub fn deployment(name: &str) -> Value {
    workload("Deployment", name)
}

/// A Job that is not retried.
pub fn job(name: &str) -> Value {
    workload("Job", name)
}

/// A Service that selects `app=APP`.
pub fn service(name: &str, app: &str) -> Value {
    object("v1", "Service", name, json!({"spec": {"selector": {"app": app}, "ports": [{"port": 80}]}}))
}

/// A namespaced CRD at `v1` that takes any fields. Its status is no subresource, so an apply can set it.
pub fn crd(group: &str, kind: &str) -> Value {
    let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let schema = anything.clone().with(json!({"properties": {"status": anything}}));
    let singular = kind.to_lowercase();
    let plural = singular.strip_suffix("ry").map_or(format!("{singular}s"), |stem| format!("{stem}ries"));
    let spec = json!({
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
    });
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("{plural}.{group}"), json!({"spec": spec}))
}

/// A status that says `Ready=True`, or `Ready=False` with the reason `Warming`.
pub fn readiness(is_ready: bool) -> Value {
    let (status, reason) = if is_ready { ("True", "Warm") } else { ("False", "Warming") };
    json!({"status": {"conditions": [{"type": "Ready", "status": status, "reason": reason}]}})
}

/// A custom resource that is ready or not.
pub fn widget(name: &str, is_ready: bool) -> Value {
    object("example.com/v1", "Widget", name, readiness(is_ready))
}
