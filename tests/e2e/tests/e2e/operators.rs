//! A write that depends on an operator, whose own webhook will judge it.

use std::sync::{LazyLock, Mutex};

use depgate_e2e::manifests::*;
use depgate_e2e::*;
use serde_json::{Value, json};

/// A mutating webhook that changes ends every hold, so these tests keep off the shared cluster.
fn cluster() -> &'static Cluster {
    static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
        let cluster = Cluster::start(None, &[]);
        cluster.install(&crd("keda.sh", "ScaledObject"));
        cluster
    });
    &CLUSTER
}

/// The name sorts before `depgate`.
fn operator<'a>(ns: &'a Namespace<'a>, kind: &'static str, group: &str) -> Operator<'a> {
    Operator::new(ns, &format!("a-{}", ns.name), kind, group, &format!("request.namespace == '{}'", ns.name))
}

fn scaled_object(name: &str) -> Value {
    object("keda.sh/v1", "ScaledObject", name, json!({"spec": {"scaleTargetRef": {"name": "app"}}}))
}

#[test]
fn one_apply_outlasts_a_webhook_that_is_not_up() {
    for (name, kind, group, resource) in [
        ("held", "Validating", "example.com", widget("x", true)),
        ("mutated", "Mutating", "example.com", widget("x", true)),
        ("parkable", "Validating", "keda.sh", scaled_object("x")),
    ] {
        let ns = cluster().namespace(name);
        let mut operator = operator(&ns, kind, group);
        ns.apply(&operator.objects()).ok();
        ns.apply(std::slice::from_ref(&resource)).fails(&["failed calling webhook"]);

        let apply = ns.apply(&[resource.clone().after(&format!("deployment/a-{name}"))]).start();
        ns.wait_event("x", "Held", "webhook.operator.example has no");
        operator.serve(if kind == "Mutating" { Operator::label_as_seen } else { |_: &Value| json!({"allowed": true}) });
        assert!(apply.is_running());
        operator.inject_ca();
        assert_eq!(apply.finish().ok().stderr, "");
        let stored = ns.get(&format!("{}/x", resource["kind"].as_str().unwrap()));
        assert!(is_released(&stored) && stored["metadata"]["labels"]["seen"].is_string() == (kind == "Mutating"));
    }
}

#[test]
fn what_can_be_parked_is_parked_as_soon_as_the_webhook_is_up() {
    let ns = cluster().namespace("then-parked");
    let mut operator = operator(&ns, "Validating", "keda.sh");
    ns.apply(&operator.objects()).ok();
    let apply = ns.apply(&[scaled_object("x").after("deployment/app")]).start();
    ns.wait_event("x", "Held", "webhook.operator.example has no");
    operator.come_up();
    assert_has(&apply.finish().ok().stderr, "is parked, waiting for Deployment/then-parked/app");
}

#[test]
fn a_mutating_webhook_that_is_registered_during_a_hold_sees_the_write() {
    let ns = cluster().namespace("registered-late");
    let mut operator = operator(&ns, "Mutating", "example.com");
    let [deployment, service, configuration] = operator.objects();
    ns.apply(&[deployment, service, widget("db", false).labelled("seen", "never")]).ok();
    operator.serve(Operator::label_as_seen);
    let apply = ns.apply(&[widget("x", true).after("widget/db")]).start();
    ns.wait_event("x", "Held", "Warming");
    ns.apply(&[configuration]).ok();
    operator.inject_ca();
    eventually("the webhook to be called", || ns.apply(&[widget("db", true)]).finish().code == Some(0));
    apply.finish().ok();
    assert_eq!(ns.get("widget/x")["metadata"]["labels"]["seen"], "true");
}

#[test]
fn a_webhook_that_refuses_what_is_early_sees_the_write_only_after_its_hold() {
    let ns = cluster().namespace("keda");
    let mut operator = operator(&ns, "Validating", "keda.sh");
    ns.apply(&operator.objects()).ok();
    let mut get_target = cluster().plane.command("kubectl");
    get_target.args(["-n", "keda", "get", "deployment/app"]);
    let get_target = Mutex::new(get_target);
    operator.serve(move |_| json!({"allowed": get_target.lock().unwrap().output().unwrap().status.success()}));
    operator.inject_ca();
    let is_refused = |stderr: String| stderr.contains("denied the request");
    eventually("its refusal", || is_refused(ns.apply(&[scaled_object("x")]).finish().stderr));

    let apply = ns.apply(&[scaled_object("x").after("deployment/app").mode("hold")]).start();
    ns.wait_event("x", "Held", "Deployment/keda/app: not found");
    ns.apply(&[deployment("app")]).ok();
    apply.finish().ok();
}

#[test]
fn a_write_whose_entries_are_met_is_held_for_one_call_and_then_hears_the_real_error() {
    let ns = shared().namespace("stays-down");
    let operator = operator(&ns, "Validating", "example.com");
    ns.apply(&operator.objects()).ok();
    eventually("the webhook to be registered", || {
        ns.apply(&[widget("x", true)]).arg("--dry-run=server").finish().code != Some(0)
    });
    ns.apply(&[widget("x", true).after("cm/kube-root-ca.crt")]).fails(&["failed calling webhook \"webhook.operator"]);
    ns.wait_event("x", "Held", "webhook.operator.example has no");
    assert_eq!(ns.times_told_to_wait("Widget", "x"), 0);
}

#[test]
fn entries_that_a_later_webhook_adds_are_held_within_the_same_request() {
    let ns = cluster().namespace("added-later");
    let mut operator = Operator::new(
        &ns,
        "z-adds-entries",
        "Mutating",
        "",
        "object.metadata.?name.orValue('') == 'x' && request.namespace == 'added-later'",
    );
    ns.apply(&operator.objects()).ok();
    operator
        .serve(|request| Operator::patched(request, request["object"].clone().after("widget/first, widget/second")));
    operator.inject_ca();
    ns.apply(&[widget("first", false), widget("second", false)]).ok();
    let dry_run = || ns.apply(&[config_map("x")]).arg("--dry-run=server").finish();
    eventually("the webhook to be called", || dry_run().stderr.contains("would be waiting"));

    let apply = ns.apply(&[config_map("x").after("widget/first")]).start();
    ns.wait_event("x", "Held", "/first");
    ns.apply(&[widget("first", true)]).ok();
    ns.wait_event("x", "Held", "waiting for Widget/added-later/second");
    assert_eq!(ns.find("configmap/x"), None);
    ns.apply(&[widget("second", true)]).ok();
    apply.finish().ok();
}
