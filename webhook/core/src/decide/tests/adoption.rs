//! `audit` and `rules`.

use serde_json::{Value, json};

use super::mutate::{parked_by, run_in};
use super::{at, create, dependent, world};
use crate::decide::audit::audit;
use crate::decide::reconcile::reconcile;
use crate::decide::step::Memory;
use crate::decide::{submission, validate};
use crate::kube::request::Request;
use crate::parking::stored::Marks;
use crate::spec::config::Config;
use crate::state::snapshot::Snapshot;
use crate::testing::{depending, merged, object, parked, record, user};

fn configured(config: &str, others: &[Value]) -> Snapshot {
    Snapshot { config: Config::parse(config).unwrap(), ..world(others) }
}

#[test]
fn audit_says_what_enforcement_would_have_done() {
    let world = configured("audit: true", &[depending("Deployment/n/back", "x")]);
    for (entries, settings, expected) in [
        ("cm/here", "", ""),
        ("cm/gone", "", "would have been waiting for ConfigMap/n/gone: not found"),
        ("cm/gone", "mode=warn", ""),
        ("cm/gone", "bypass=now", ""),
        ("cm/here fro=x", "", "would have been refused: depends-on entry"),
        ("back", "", "would have been refused: dependency cycle"),
    ] {
        let finding = audit(&world, &create(dependent("Deployment", entries, settings))).outcome;
        let words = finding.map(|finding| finding.words()).unwrap_or_default();
        assert!(words.starts_with(expected) && words.is_empty() == expected.is_empty(), "{entries}: {words}");
    }
}

#[test]
fn where_no_webhook_looks_a_mark_counts_only_if_it_was_there_before() {
    let namespace = object("Namespace//n", json!({"metadata": {"labels": {"a": "b"}}}));
    for (config, is_reviewed) in [
        ("audit: [other]", true),
        ("namespaceLabels: {a: b}", true),
        ("audit: [n]", false),
        ("namespaceLabels: {a: b, c: d}", false),
        ("excludeNamespaces: [n]", false),
        ("apiGroups: [apps]", false),
    ] {
        let world = configured(config, std::slice::from_ref(&namespace));
        let is_released = |entries: &str, was_reviewed: bool| {
            let (job, memory) = (parked(dependent("Job", entries, "")), Memory { was_reviewed, ..Memory::default() });
            super::written(&reconcile(&world, &record(&job), &memory, at(0)).outcome)
                .is_some_and(|it| it.parking.is_none())
        };
        let found = [is_released("cm/here", false), is_released("cm/gone", false), is_released("cm/gone", true)];
        assert_eq!(found, [is_reviewed, false, !is_reviewed], "{config}");
    }
}

#[test]
fn a_mark_that_is_copied_or_foreign_causes_no_write() {
    let foreign = json!({"by": "field", "path": ["spec", "template", "spec", "hostPID"], "value": false, "was": true});
    for (kind, label, mark, is_on_template) in [
        ("DaemonSet", "true", &foreign, false),
        ("ReplicaSet", "true", &foreign, true),
        ("ReplicaSet", "true", &json!({"by": "stamp"}), true),
        ("ReplicaSet", "releasing", &foreign, true),
    ] {
        let labels = json!({"depends-on/parked": label});
        let metadata = json!({"labels": labels, "annotations": {"depends-on/parked-by": mark.to_string()}});
        let spec = json!({"template": {"metadata": {"labels": is_on_template.then_some(&labels)}}});
        let forged = record(&object(&format!("{kind}/n/x"), json!({"metadata": metadata, "spec": spec})));
        let memory = Memory { was_reviewed: true, ..Memory::default() };
        assert!(reconcile(&world(&[]), &forged, &memory, at(0)).outcome.effects.is_empty(), "{kind} {label} {mark}");
    }
}

#[test]
fn a_rule_parks_with_the_operators_rights_and_never_for_the_object_itself() {
    let service = object("Service/n/front", json!({"spec": {"selector": {"app": "x"}}}));
    let metadata = json!({"labels": {"mesh": "true"},
        "annotations": {"meta.helm.sh/release-namespace": "n", "meta.helm.sh/release-name": "own"}});
    let app = json!({"metadata": metadata, "spec": {"template": {"metadata": {"labels": {"app": "x"}}}}});
    for (scope, entry, expected) in [
        ("kinds: [deployment]", "cm/other/gone", "ConfigMap/other/gone (by rule 1): not ready"),
        ("kinds: [Deployment.apps], namespaces: [n], selector: mesh=true", "cm/gone", "(by rule 1): not found"),
        ("kinds: [Deployment.example.com]", "cm/gone", ""),
        ("kinds: [Deployment], namespaces: [other]", "cm/gone", ""),
        ("kinds: [Deployment], selector: mesh!=true", "cm/gone", ""),
        ("kinds: [Deployment]", "deploy/n/x", ""),
        ("kinds: [Deployment]", "svc/n/front", ""),
        ("kinds: [Deployment]", "helm/n/own", ""),
    ] {
        let config = format!("rules: [{{match: {{{scope}}}, dependsOn: [{entry}]}}]");
        let world = configured(&config, std::slice::from_ref(&service));
        let mut request = Request { user: user("tenant"), ..create(object("Deployment/n/x", app.clone())) };
        world.config.adopt(&request.key, &mut request.object).unwrap();
        let write = submission::read(&world, &request, &request.object).outcome.unwrap();
        assert!(validate::check_cycle(&world, &write, true).outcome.is_ok(), "{config}");
        let stored = run_in(world, &request).0.unwrap();
        assert!(Marks::of(&stored).waiting_for.ends_with(expected), "{config}: {stored}");
        assert_eq!(parked_by(&stored) == "nothing", expected.is_empty(), "{config}");
    }
}

#[test]
fn a_windows_pod_gets_no_gate() {
    let windows = json!({"spec": {"nodeSelector": {"kubernetes.io/os": "windows"}}});
    for (object, is_refused) in [
        (merged(dependent("Pod", "tcp://db:1", ""), json!({"spec": {"os": {"name": "windows"}}})), true),
        (merged(dependent("Deployment", "tcp://db:1", ""), json!({"spec": {"template": windows}})), true),
        (merged(merged(dependent("Pod", "cm/gone", ""), windows.clone()), json!({"spec": {"nodeName": "a"}})), true),
        (merged(dependent("Pod", "cm/gone", ""), windows.clone()), false),
    ] {
        let outcome = run_in(world(&[]), &create(object)).0;
        assert_eq!(outcome.is_err_and(|refusal| refusal.contains("does not run on Windows")), is_refused);
    }
}
