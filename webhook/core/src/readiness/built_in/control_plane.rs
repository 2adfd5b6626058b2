//! Kinds that make up the cluster or extend its API.

use serde_json::Value;

use crate::readiness::condition::{Condition, explain};
use crate::readiness::fields::Fields;
use crate::readiness::reason::{failed, no_status, ready, subject_to, waiting};
use crate::state::verdict::{Proviso, Readiness};

pub(super) fn namespace(namespace: &Value) -> Readiness {
    match namespace["status"].text("phase") {
        "Active" => ready("active"),
        "Terminating" => waiting("being deleted"),
        _ => no_status(),
    }
}

pub(super) fn node(node: &Value) -> Readiness {
    by_condition(node, "Ready", "ready", "not ready")
}

pub(super) fn api_service(service: &Value) -> Readiness {
    by_condition(service, "Available", "available", "not available")
}

pub(super) fn storage_version(version: &Value) -> Readiness {
    by_condition(version, "AllEncodingVersionsEqual", "the API servers agree", "the API servers do not agree yet")
}

pub(super) fn custom_resource_definition(definition: &Value) -> Readiness {
    match Condition::find_false(definition, "NamesAccepted") {
        Some(conflict) => failed(conflict.explain("names not accepted")),
        None => by_condition(definition, "Established", "established", "not established"),
    }
}

pub(super) fn webhook_configuration(configuration: &Value) -> Readiness {
    let mut services = Vec::new();
    for webhook in configuration.items("webhooks") {
        let client = &webhook["clientConfig"];
        let service = &client["service"];
        // A URL may be served under a public authority, and nothing in the cluster tells of its health.
        if service.is_null() {
            continue;
        }
        if client.text("caBundle").is_empty() {
            return waiting(format!("webhook {} has no CA bundle", webhook.text("name")));
        }
        services.push((service.text("namespace").to_owned(), service.text("name").to_owned()));
    }
    services.sort_unstable();
    services.dedup();
    if services.is_empty() {
        ready("exists")
    } else {
        subject_to(Proviso::Services(services), "its service has no ready endpoint")
    }
}

fn by_condition(object: &Value, name: &str, met: &'static str, unmet: &'static str) -> Readiness {
    match Condition::find(object, name) {
        Some(condition) if condition.holds() == Some(true) => ready(met),
        other => waiting(explain(unmet, other)),
    }
}
