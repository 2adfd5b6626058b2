//! `depgate webhooks`: the webhook definitions for the chart, with placeholders for what its values decide.

use std::process::ExitCode;

use depgate_core::spec::config::{Config, FailurePolicy};
use depgate_server::{Site, admission_policy, audit_condition, definitions, rule_conditions};
use serde_json::{Value, json};

use crate::output;

pub fn run() -> anyhow::Result<ExitCode> {
    let sample =
        Config::parse("{audit: [sample], rules: [{match: {kinds: [sample], selector: sample}, dependsOn: [a/b]}]}")?;
    let [without_kpt, with_kpt] = [false, true].map(|reads_kpt| with_placeholders(&sample, reads_kpt));
    let variants = json!({"withoutKpt": without_kpt, "withKpt": with_kpt, "policy": admission_policy()});
    let mut text = format!("{variants:#}").replace(&audit_condition(&sample).unwrap_or_default(), "@AUDITED@");
    for object in ["object", "oldObject"] {
        let rule: String = rule_conditions(&sample, object).collect();
        text = text.replace(&format!(" || {rule}"), &format!("@RULES:{object}@"));
    }
    output::print(|out| writeln!(out, "{text}"))?;
    Ok(ExitCode::SUCCESS)
}

/// A setting that is not text cannot hold a placeholder, so its places are found by changing it.
fn with_placeholders(sample: &Config, read_kpt_annotation: bool) -> Value {
    let define = |pod_webhook_failure_policy, timeout_seconds| {
        let exclude_namespaces = vec!["@EXCLUDED@".into()];
        let config = Config {
            exclude_namespaces,
            namespace_labels: [("@LABELS@".into(), String::new())].into(),
            pod_webhook_failure_policy,
            read_kpt_annotation,
            api_groups: vec!["@GROUPS@".into()],
            ..sample.clone()
        };
        let site = Site { namespace: "@NAMESPACE@".into(), own_user: "@USER@".into(), url: None, timeout_seconds };
        json!(definitions(&config, &site))
    };
    let base = define(FailurePolicy::Ignore, 30);
    let mut marked = base.clone();
    mark_differences(&mut marked, &base, &define(FailurePolicy::Fail, 30), "@POD_FAILURE_POLICY@");
    mark_differences(&mut marked, &base, &define(FailurePolicy::Ignore, 29), "@TIMEOUT@");
    marked
}

fn mark_differences(marked: &mut Value, base: &Value, changed: &Value, placeholder: &str) {
    match marked {
        _ if base == changed => {}
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(key, field)| mark_differences(field, &base[key], &changed[key], placeholder));
        }
        Value::Array(items) => {
            for (at, item) in items.iter_mut().enumerate() {
                mark_differences(item, &base[at], &changed[at], placeholder);
            }
        }
        _ => *marked = placeholder.into(),
    }
}
