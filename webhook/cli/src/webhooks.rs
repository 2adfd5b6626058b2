//! `depgate webhooks`: the webhook definitions for the chart, with placeholders for what its values decide.

use std::process::ExitCode;

use depgate_core::spec::config::{Config, FailurePolicy};
use depgate_server::{Site, admission_policy, definitions};
use serde_json::{Value, json};

use crate::output;

pub fn run() -> anyhow::Result<ExitCode> {
    let variants = json!({"withoutKpt": with_placeholders(false), "withKpt": with_placeholders(true), "policy": admission_policy()});
    output::print(|out| writeln!(out, "{variants:#}"))?;
    Ok(ExitCode::SUCCESS)
}

/// A setting that is not text cannot hold a placeholder, so its places are found by changing it.
fn with_placeholders(read_kpt_annotation: bool) -> Value {
    let define = |pod_webhook_failure_policy, timeout_seconds| {
        let exclude_namespaces = vec!["@EXCLUDED@".into()];
        let config =
            Config { exclude_namespaces, pod_webhook_failure_policy, read_kpt_annotation, ..Config::default() };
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
