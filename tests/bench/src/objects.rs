//! The objects that the benchmarks write, and where.

use anyhow::{Context, Result};
use serde_json::{Value, json};

/// Of each Deployment.
pub const REPLICAS: u32 = 2;
/// The custom kind that every site has.
pub const WIDGET: &str = "Widget";

pub fn config_maps(namespace: &str) -> String {
    format!("/api/v1/namespaces/{namespace}/configmaps")
}

pub fn deployments(namespace: &str) -> String {
    format!("/apis/apps/v1/namespaces/{namespace}/deployments")
}

pub fn events(namespace: &str) -> String {
    format!("/api/v1/namespaces/{namespace}/events")
}

pub fn pods(namespace: &str) -> String {
    format!("/api/v1/namespaces/{namespace}/pods")
}

pub fn widgets(namespace: &str) -> String {
    custom(WIDGET, namespace)
}

pub fn custom(kind: &str, namespace: &str) -> String {
    format!("/apis/example.com/v1/namespaces/{namespace}/{}", plural(kind))
}

pub fn plural(kind: &str) -> String {
    format!("{}s", kind.to_lowercase())
}

/// `object` with `depends-on`.
pub fn after(mut object: Value, entries: &str) -> Value {
    object["metadata"]["annotations"]["depends-on"] = entries.into();
    object
}

pub fn config_map(name: &str) -> Value {
    json!({"metadata": {"name": name}, "data": {"level": "info", "region": "north"}})
}

pub fn pod(name: &str) -> Value {
    json!({"metadata": {"name": name}, "spec": {"containers": [{"name": "main", "image": "app:1"}]}})
}

/// A pod that the scheduler and the node leave alone, so that their work is in no figure.
pub fn unscheduled_pod(name: &str) -> Value {
    let mut pod = pod(name);
    pod["spec"]["schedulerName"] = "nobody".into();
    pod
}

/// Between 2 and 3 KiB, once the API server has added defaults and managed fields.
pub fn deployment(name: &str) -> Value {
    let labels = json!({"app.kubernetes.io/name": name, "app.kubernetes.io/part-of": "shop"});
    let container = json!({
        "name": "main",
        "image": "registry.example.com/shop/web:1.42.0",
        "ports": [{"name": "http", "containerPort": 8080}],
        "env": [{"name": "DATABASE_HOST", "value": "db"}, {"name": "LOG_LEVEL", "value": "info"}],
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "256Mi"}},
        "readinessProbe": {"httpGet": {"path": "/ready", "port": "http"}},
    });
    json!({
        "metadata": {"name": name, "labels": labels},
        "spec": {
            "replicas": REPLICAS,
            "selector": {"matchLabels": {"app.kubernetes.io/name": name}},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
        },
    })
}

/// A custom kind. Its status is no subresource, so a create can set it.
pub fn definition(kind: &str) -> Value {
    let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let schema = json!({"type": "object", "properties": {"spec": anything, "status": anything}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.example.com", plural(kind))},
        "spec": {
            "group": "example.com",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural(kind)},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
        },
    })
}

pub fn widget(name: &str, is_ready: bool) -> Value {
    let mut widget = readiness(is_ready);
    widget["apiVersion"] = "example.com/v1".into();
    widget["kind"] = WIDGET.into();
    widget["metadata"]["name"] = name.into();
    widget
}

/// The patch that makes a Widget ready, or not.
pub fn readiness(is_ready: bool) -> Value {
    let (status, reason) = if is_ready { ("True", "Available") } else { ("False", "Creating") };
    json!({"status": {"conditions": [{"type": "Ready", "status": status, "reason": reason}]}})
}

/// Whether an object has the condition `Ready`.
pub fn is_ready(object: &Value) -> bool {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}

/// The resource version in `metadata`. One etcd stores every kind here, so these order all writes.
pub fn version(metadata: &Value) -> Result<u64> {
    Ok(metadata["resourceVersion"].as_str().context("an object has no resource version")?.parse()?)
}
