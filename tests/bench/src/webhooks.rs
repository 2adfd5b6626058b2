//! Copies of depgate's webhook configurations, for the baselines.

use anyhow::{Context, Result};
use serde_json::{Value, json};

const MUTATING: &str = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
const VALIDATING: &str = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
/// The collection and the name of each.
pub const CONFIGURATIONS: [(&str, &str); 3] = [(MUTATING, "0-depgate"), (MUTATING, "depgate"), (VALIDATING, "depgate")];

/// A copy that selects only `namespace` and bears its name, with `edit` made to each webhook.
pub fn copy(original: &Value, namespace: &str, edit: impl Fn(&mut Value)) -> Result<Value> {
    let mut webhooks = original["webhooks"].as_array().context("a configuration has no webhooks")?.clone();
    for webhook in &mut webhooks {
        webhook["name"] = format!("{namespace}.{}", webhook["name"].as_str().context("a webhook has no name")?).into();
        webhook["namespaceSelector"] = json!({"matchLabels": {"kubernetes.io/metadata.name": namespace}});
        edit(webhook);
    }
    let name = original["metadata"]["name"].as_str().context("a configuration has no name")?;
    Ok(json!({"metadata": {"name": format!("{name}-{namespace}")}, "webhooks": webhooks}))
}
