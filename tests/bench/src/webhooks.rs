//! Copies of depgate's webhook configurations, for the baselines.

use anyhow::{Context, Result};
use serde_json::{Value, json};

/// Where the mutating and the validating ones are.
pub const CONFIGURATIONS: [&str; 2] = [
    "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations",
    "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations",
];

/// A copy that selects only `namespace` and bears its name, with `edit` made to each webhook.
pub fn copy(original: &Value, namespace: &str, edit: impl Fn(&mut Value)) -> Result<Value> {
    let mut webhooks = original["webhooks"].as_array().context("a configuration has no webhooks")?.clone();
    for webhook in &mut webhooks {
        webhook["name"] = format!("{namespace}.{}", webhook["name"].as_str().context("a webhook has no name")?).into();
        webhook["namespaceSelector"] = json!({"matchLabels": {"kubernetes.io/metadata.name": namespace}});
        edit(webhook);
    }
    Ok(json!({"metadata": {"name": namespace}, "webhooks": webhooks}))
}
