//! Mistyped keys and names, and annotations that leave no room for marks.

use depgate_e2e::manifests::*;
use depgate_e2e::*;
use serde_json::{Value, json};

use super::{alone, metric};

/// The API server's limit on an object's annotations, keys included.
const MAX_ANNOTATIONS: usize = 256 * 1024;

fn with_600_annotations(object: Value) -> Value {
    (0..600).fold(object, |object, number| object.annotated(&format!("example.com/note-{number}"), "x"))
}

#[test]
fn a_mistyped_key_is_refused_when_it_is_put_on_a_dependent() {
    let ns = shared().namespace("mistyped");
    let bypassed = deployment("bypassed").annotated("depends-on/bypass", "outage");
    let dependents = [deployment("app"), widget("custom", true), bypassed, with_600_annotations(deployment("noted"))];
    ns.apply(&[widget("db", true)]).ok();
    ns.apply(&dependents.map(|each| each.after("widget/db"))).ok();

    let mut missed = vec!["deployment/app", "widget/custom", "deployment/bypassed", "deployment/noted"];
    missed.retain(|reference| {
        ns.kubectl("annotate").arg(reference).arg("example.com/team=a").ok();
        let typo = ns.kubectl("annotate").arg(reference).arg("depends-on/bypas=now").finish();
        typo.code == Some(0) || !typo.stderr.contains("did you mean `depends-on/bypass`?")
    });
    assert!(missed.is_empty(), "the key was not refused on {missed:?}");
}

#[test]
fn a_mistyped_key_without_depends_on_and_a_foreign_key_on_a_dependent_cause_no_call() {
    let cluster = alone();
    let ns = cluster.namespace("uncalled");
    ns.apply(&[config_map("plain"), with_600_annotations(config_map("noted")), config_map("app").after("plain")]).ok();
    // With depgate down, a write that needs a call is refused.
    cluster.depgate().kill();
    ns.kubectl("annotate cm/plain cm/noted depends-on/bypas=now").ok();
    ns.kubectl("annotate cm/app example.com/team=a").ok();
}

#[test]
fn an_entry_for_an_absent_object_starts_only_the_watch_on_its_kind() {
    let cluster = alone();
    let ns = cluster.namespace("watches");
    // A release and a protection come first, since the controller starts watches of its own in the background.
    let keeper = widget("keeper", true).after("widget/db").annotated("depends-on/when", "delete");
    ns.apply(&[widget("db", false), pod("first").after("widget/db"), keeper]).ok();
    ns.apply(&[widget("db", true)]).ok();
    ns.wait_released("pod/first");
    ns.kubectl("delete widget/keeper").ok();

    let before = metric(&cluster, "watches", "");
    ns.apply(&[pod("app").after("cm/settings")]).ok();
    ns.wait_event("app", "Parked", "not found");
    assert_eq!(metric(&cluster, "watches", "") - before, 1.0);
    ns.apply(&[config_map("settings")]).ok();
    ns.wait_released("pod/app");
}

#[test]
fn a_typo_gets_a_suggestion_and_what_is_merely_late_gets_none() {
    let (ns, staging) = (shared().namespace("late"), shared().namespace("late-staging"));
    staging.apply(&[deployment("basket-db"), deployment("basket").after("deployment/basket-db")]).ok();
    let secret = object("v1", "Secret", "orders", json!({}));
    ns.apply(&[service("orders-db", "orders-db"), secret, deployment("invoice-gateway")]).ok();
    // Only a watched kind can be suggested, so this entry names each one.
    let all = "svc/orders-db for=exists, secret/orders, deployment/invoice-gateway for=exists, cm/kube-root-ca.crt";
    ns.apply(&[config_map("watched").after(all)]).ok();
    let warning = |name: &str, entry: &str| {
        let warning = ns.apply(&[deployment(name).after(entry)]).ok().stderr;
        assert_has(&warning, "not found");
        warning
    };

    assert_has(&warning("swapped", "deployment/invoice-gatewya"), "did you mean `deployment/invoice-gateway`?");
    assert_has(&warning("dropped", "secret/ordes"), "did you mean `secret/orders`?");
    let late = [
        warning("before-its-workload", "deployment/orders-db"),
        warning("beside-a-secret", "cm/orders"),
        warning("beside-a-longer-name", "deployment/invoice"),
        warning("basket", "deployment/basket-db"),
    ];
    let wrong: Vec<_> = late.iter().filter(|warning| warning.contains("did you mean")).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

/// Applies a pod whose annotations are `room` bytes under the limit. A client-side apply's bulk is its last-applied.
fn apply_nearly_full(ns: &Namespace<'_>, style: Apply, pod: &Value, room: usize) -> Finished {
    let padded = |bytes: usize| match style {
        Apply::ServerSide => pod.clone().annotated("example.com/bulk", &"x".repeat(bytes)),
        Apply::ClientSide => {
            let container = json!({"name": "main", "image": "app:1", "args": ["x".repeat(bytes)]});
            pod.clone().with(json!({"spec": {"containers": [container]}}))
        }
    };
    let (sent, apply) = match style {
        Apply::ServerSide => (padded(1), "apply --server-side"),
        Apply::ClientSide => (ns.kubectl("apply --dry-run=client -o json").objects(&[padded(1)]).json(), "apply"),
    };
    let annotations = sent["metadata"]["annotations"].as_object().unwrap();
    let used: usize = annotations.iter().map(|(key, value)| key.len() + value.as_str().unwrap().len()).sum();
    ns.kubectl(apply).objects(&[padded(1 + MAX_ANNOTATIONS - room - used)]).finish()
}

#[test]
fn an_object_with_no_room_for_marks_is_parked_and_released_or_forbidden() {
    let ns = shared().namespace("full");
    // Jobs with long names make `depends-on/met` long too, and the release writes that.
    let jobs: Vec<String> = (0..8).map(|number| format!("{}-{number}", "migration".repeat(5))).collect();
    let entries: String = jobs.iter().map(|name| format!("job/{name}\n")).collect();
    let (mut parked, mut invalid) = (Vec::new(), Vec::new());
    for style in [Apply::ServerSide, Apply::ClientSide] {
        for room in [0, 150, 400, 2000] {
            let name = format!("{style:?}-{room}").to_lowercase();
            let applied = apply_nearly_full(&ns, style, &pod(&name).after(&entries), room);
            if applied.code == Some(0) {
                ns.assert_pods_gated(&name);
                parked.push(name);
            } else if !applied.stderr.contains("(Forbidden)") {
                invalid.push(applied.stderr.lines().last().unwrap().to_owned());
            }
        }
    }
    assert!(invalid.is_empty(), "{invalid:#?}");
    assert!(!parked.is_empty());

    ns.pods_are("default", "succeeded");
    ns.apply(&jobs.iter().map(|name| job(name)).collect::<Vec<_>>()).ok();
    eventually("every release", || ns.kubectl("get pods -o name -l depends-on/parked").ok().stdout.is_empty());
}

#[test]
fn a_reason_that_outgrows_the_room_is_cut_short_and_the_object_still_released() {
    let ns = shared().namespace("outgrown");
    let names = ["db-0", "db-1", "db-2"];
    ns.apply(&names.map(|name| widget(name, false))).ok();
    apply_nearly_full(&ns, Apply::ServerSide, &pod("app").after("widget/db-0, widget/db-1, widget/db-2"), 500).ok();
    ns.wait_parked("pod/app", "Warming");

    let condition = json!({"type": "Ready", "status": "False", "message": "very ".repeat(200)});
    ns.apply(&names.map(|name| widget(name, false).with(json!({"status": {"conditions": [condition]}})))).ok();
    let is_refused = |line: &str| line.contains("Pod/outgrown/app") && line.contains("Too long");
    let was_refused = || ns.cluster.depgate().log().lines().any(is_refused);
    eventually("the new reason", || !waiting_for(&ns.get("pod/app")).contains("Warming") || was_refused());
    ns.apply(&names.map(|name| widget(name, true))).ok();
    ns.wait_released("pod/app");
    assert!(!was_refused(), "depgate wrote a mark that did not fit");
}
