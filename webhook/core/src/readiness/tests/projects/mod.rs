//! The built-in rules of each project, one fixture a line. The fixtures are model-labelled.

mod argo;
mod cert_manager;
mod cloudnativepg;
mod cluster_api;
mod crossplane;
mod eck;
mod flux;
mod gateway_api;
mod keda;
mod knative;
mod olm;
mod others;
mod passive;
mod prometheus_operator;
mod secrets;
mod strimzi;
mod volume_snapshots;

use super::object;
use crate::readiness::assess;
use crate::state::verdict::State;

/// Checks (kind, fields, state) cases. Fields are JSON or YAML, with or without the outer braces.
///
/// In them, `<Ready=True Synced=False/Reason@2>` is a list of conditions; `@2` is the `observedGeneration`.
#[track_caller]
fn check(api_version: &str, cases: &[(&str, &str, State)]) {
    let mut wrong = Vec::new();
    for &(kind, fields, state) in cases {
        let verdict = assess(&fixture(api_version, kind, fields), true);
        // A rule that errors gives `Waiting` too, which must not pass for the rule's answer.
        if verdict.state != state || verdict.reason.contains("` of its readiness rule") {
            wrong.push(format!("{kind} {fields}: expected {state:?}, got {:?}: {}", verdict.state, verdict.reason));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn fixture(api_version: &str, kind: &str, fields: &str) -> serde_json::Value {
    let fields = fields.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or(fields);
    let parts = fields.split(['<', '>']).enumerate();
    let fields: String =
        parts.map(|(index, part)| if index % 2 == 0 { part.into() } else { conditions(part) }).collect();
    object(&format!("{api_version}/{kind}"), &fields)
}

fn conditions(short: &str) -> String {
    let items = short.split_whitespace().map(|condition| {
        let (condition, generation) = condition.split_once('@').unwrap_or((condition, ""));
        let (condition, reason) = condition.split_once('/').unwrap_or((condition, ""));
        let (name, status) = condition.split_once('=').unwrap();
        let reason = if reason.is_empty() { String::new() } else { format!(", reason: '{reason}'") };
        let generation =
            if generation.is_empty() { String::new() } else { format!(", observedGeneration: {generation}") };
        format!("{{type: '{name}', status: '{status}'{reason}{generation}}}")
    });
    format!("[{}]", items.collect::<Vec<_>>().join(", "))
}

#[test]
fn reasons_name_what_is_wrong() {
    let route = "spec: {parentRefs: [{name: a}]}, status: {parents: [{parentRef: {name: a}, conditions: CONDITIONS}]}";
    let unresolved = route.replace("CONDITIONS", "<Accepted=True ResolvedRefs=False/BackendNotFound>");
    let unseen = route.replace("CONDITIONS", "[]");
    let listener = "status: {listeners: [{name: web, conditions: <Conflicted=True/HostnameConflict>}]}";
    let drifted = "status: {sync: {status: OutOfSync}, health: {status: Missing}}";
    let gateway = "gateway.networking.k8s.io/v1";
    for (api_version, kind, fields, reason) in [
        (gateway, "HTTPRoute", &*unresolved, "parent a: ResolvedRefs is False: BackendNotFound"),
        (gateway, "HTTPRoute", &*unseen, "not accepted by every parent yet"),
        (gateway, "Gateway", listener, "listener web: Conflicted is True: HostnameConflict"),
        ("argoproj.io/v1alpha1", "Application", drifted, "sync is OutOfSync, health is Missing"),
        ("helm.toolkit.fluxcd.io/v2", "HelmRelease", "spec: {suspend: true}", "suspended"),
        ("cert-manager.io/v1", "Issuer", "spec: {}", "no status yet"),
    ] {
        assert_eq!(assess(&fixture(api_version, kind, fields), true).reason, reason);
    }
}
