//! depgate's own writes: they end, and they leave other managers' fields alone.

use std::time::{Duration, Instant};

use depgate_e2e::manifests::*;
use depgate_e2e::*;
use serde_json::{Value, json};

use super::{alone, as_depgate, metric};

#[test]
fn a_reason_that_keeps_changing_spends_the_budget_of_marks_but_not_of_the_release() {
    let cluster = alone();
    let ns = cluster.namespace("chatty");
    let count = |name: &str, purpose: &str| metric(&cluster, name, &format!(r#"purpose="{purpose}""#));
    let is_deferred = || count("writes_deferred_total", "marks") > 0.0;
    let started = Instant::now();
    ns.apply(&[widget("db", false), widget("flapping", true), pod("app").after("widget/flapping, widget/db")]).ok();
    let mut steps = 0;
    while !is_deferred() {
        let most = (31 + started.elapsed().as_secs() / 5).min(100);
        assert!(steps <= most, "{steps} marks were written, and none deferred");
        steps += 1;
        // New words for the same wait have a budget of their own, so what is waited for has to change.
        let is_ready = steps % 2 == 0;
        ns.patch("widget/flapping", readiness(is_ready)).ok();
        ns.wait_until("pod/app", "the mark, or its deferral", |app| {
            waiting_for(app).contains("/flapping") != is_ready || is_deferred()
        });
    }
    assert!(count("writes_total", "marks") >= 30.0, "a mark was deferred after {steps} steps");

    ["widget/flapping", "widget/db"].into_iter().for_each(|name| drop(ns.patch(name, readiness(true)).ok()));
    ns.wait_released("pod/app");
    eventually("the release to be counted", || count("writes_total", "release") >= 1.0);
    assert_eq!(count("writes_deferred_total", "release"), 0.0);
}

#[test]
fn a_mark_that_is_undone_again_and_again_is_restored_ever_later_and_delays_no_release() {
    let ns = shared().namespace("undone");
    let deferred = || metric(ns.cluster, "writes_deferred_total", r#"purpose="marks""#);
    let before = deferred();
    let names = ["clock", "app"];
    ns.apply(&names.map(|name| pod(name).after(&format!("cm/{name}-settings")))).ok();
    let undo = || as_depgate(ns.kubectl("annotate pod/clock pod/app depends-on/waiting-for-")).ok();
    for _ in 0..5 {
        undo();
        names.into_iter().for_each(|name| drop(ns.wait_parked(&format!("pod/{name}"), "not found")));
    }
    assert!(deferred() > before, "the same mark was written five times, and never deferred");

    // Both pods now have the same long pause ahead, so the other pod's next mark shows when it ends.
    undo();
    ns.apply(&[config_map("app-settings")]).ok();
    ns.wait_released("pod/app");
    assert_eq!(waiting_for(&ns.get("pod/clock")), "");
}

/// A Kustomization whose release writes `suspend: false`, since its manifest says so.
fn resumed(name: &str) -> Value {
    object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, json!({"spec": {"suspend": false}}))
        .after(&format!("cm/{name}"))
}

fn apply_as(ns: &Namespace<'_>, manager: &str, object: Value) -> Run {
    ns.kubectl("apply --server-side -o json --show-managed-fields --field-manager").arg(manager).objects(&[object])
}

fn entry_of<'a>(object: &'a Value, manager: &str) -> Option<&'a Value> {
    object["metadata"]["managedFields"].as_array()?.iter().find(|entry| entry["manager"] == manager)
}

fn is_field_depgates(object: &Value) -> bool {
    entry_of(object, "depgate").is_some_and(|entry| !entry["fieldsV1"]["f:spec"]["f:suspend"].is_null())
}

fn has_no_parked_label(object: &Value) -> bool {
    object["metadata"]["labels"]["depends-on/parked"].is_null()
}

#[test]
fn a_write_between_the_two_patches_of_a_release_keeps_its_manager() {
    let cluster = alone();
    cluster.install(&crd("kustomize.toolkit.fluxcd.io", "Kustomization"));
    let ns = cluster.namespace("managers");
    let with_managers = |name: &str| ns.kubectl("get kustomization -o json --show-managed-fields").arg(name).json();
    // A busy machine may miss the gap between the patches, so this goes on until a write has landed in it.
    let mut names = (0..).map(|round| format!("app-{round}"));
    let race = || {
        let name = names.next().unwrap();
        apply_as(&ns, "user", resumed(&name)).ok();
        // A renewal of the Lease is two requests, which have 3 s together.
        cluster.proxy.delay_requests(Duration::from_millis(700));
        ns.apply(&[config_map(&name)]).ok();
        ns.wait_until(&format!("kustomization/{name}"), "the first patch", |app| app["spec"]["suspend"] == false);
        let status = object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", &name, readiness(true));
        let written = apply_as(&ns, "controller", status).json();
        cluster.proxy.delay_requests(Duration::ZERO);
        is_field_depgates(&written).then_some((name, written))
    };
    let (name, between) = depgate_testbed::wait_for("a write between the patches", race).unwrap();

    let handed_back = || Some(with_managers(&name)).filter(|app| has_no_parked_label(app) && !is_field_depgates(app));
    let after = depgate_testbed::wait_for("the second patch", handed_back).unwrap();
    assert_eq!(entry_of(&after, "controller"), Some(entry_of(&between, "controller").unwrap()));
    assert_eq!(entry_of(&after, "user").unwrap()["fieldsV1"]["f:metadata"]["f:annotations"]["f:depends-on"], json!({}));
    apply_as(&ns, "user", resumed(&name).with(json!({"spec": {"suspend": true}}))).ok();
}

#[test]
fn a_release_that_is_killed_between_its_two_patches_is_finished_after_the_restart() {
    let cluster = alone();
    cluster.install(&crd("kustomize.toolkit.fluxcd.io", "Kustomization"));
    let ns = cluster.namespace("halfway");
    // This policy refuses the second patch, so that the kill is sure to come before it.
    let rule =
        json!({"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["kustomizations"], "operations": ["UPDATE"]});
    let allowed = format!("request.userInfo.username != '{}' || oldObject.spec.suspend", deploy::OWN_USER);
    let policy = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": allowed}]});
    let binding = json!({"policyName": "halfway", "validationActions": ["Deny"]});
    let obstacle = [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)]
        .map(|(kind, spec)| object("admissionregistration.k8s.io/v1", kind, "halfway", json!({"spec": spec})));
    ns.apply(&obstacle).ok();
    ns.apply(&[config_map("probe"), resumed("probe")]).ok();
    let may_patch =
        || as_depgate(ns.kubectl("label kustomization/probe a=b --dry-run=server")).finish().code == Some(0);
    eventually("the policy to be in force", || !may_patch());

    apply_as(&ns, "user", resumed("app")).ok();
    ns.apply(&[config_map("app")]).ok();
    ns.wait_until("kustomization/app", "the first patch", |app| app["spec"]["suspend"] == false);
    cluster.depgate().kill();
    assert!(is_field_depgates(&ns.kubectl("get kustomization/app -o json --show-managed-fields").json()));
    ns.kubectl("delete").objects(&obstacle).ok();
    eventually("the policy to be gone", may_patch);

    cluster.depgate().restart().unwrap();
    ns.wait_until("kustomization/app", "the end of its release", has_no_parked_label);
    apply_as(&ns, "user", resumed("app").with(json!({"spec": {"suspend": true}}))).ok();
}
