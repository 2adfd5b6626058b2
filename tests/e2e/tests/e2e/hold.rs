//! Hold, `deny`, `warn` and `bypass`.

use depgate_e2e::manifests::*;
use depgate_e2e::*;
use serde_json::json;

#[test]
fn held_objects_are_admitted_without_a_retry_by_the_user_even_past_the_webhooks_timeout() {
    shared().each_apply("hold", |ns| {
        ns.apply(&[widget("db", false)]).ok();
        let applies =
            [config_map("map"), widget("custom", true)].map(|each| ns.apply(&[each.after("widget/db")]).start());
        ns.wait_event("map", "Held", &format!("waiting for Widget/{}/db: ", ns.name));
        // Each hold takes two thirds of the timeout, so after two of them it has passed.
        let refusals = |kind: &str, name: &str| {
            let object = format!("{kind}/{}/{name}", ns.name);
            ns.cluster
                .depgate()
                .log()
                .lines()
                .filter(|line| line.contains("told to wait") && line.contains(&object))
                .count()
        };
        eventually("two holds of each", || refusals("ConfigMap", "map") >= 2 && refusals("Widget", "custom") >= 2);
        assert!(applies.iter().all(Running::is_running));
        assert_eq!((ns.find("configmap/map"), ns.find("widget/custom")), (None, None));

        ns.apply(&[widget("db", true)]).ok();
        for apply in applies {
            assert_eq!(apply.finish().ok().stderr, "");
        }
        assert!(version(&ns.get("configmap/map")) > version(&ns.get("widget/db")));
    });
}

#[test]
fn updates_are_held_too() {
    shared().each_apply("hold-update", |ns| {
        let objects =
            [config_map("map"), workload("StatefulSet", "set").mode("hold")].map(|each| each.after("widget/db"));
        ns.apply(&[widget("db", true)]).ok();
        ns.apply(&objects).ok();
        ns.apply(&[widget("db", false)]).ok();
        let [map, set] = objects;
        let applies =
            [map.with(json!({"data": {"key": "2"}})), set.image("app:2")].map(|each| ns.apply(&[each]).start());
        ns.wait_event("map", "Held", "Warming");
        ns.wait_event("set", "Held", "Warming");
        assert_eq!(ns.get("configmap/map")["data"]["key"], "1");

        ns.apply(&[widget("db", true)]).ok();
        applies.into_iter().for_each(|apply| drop(apply.finish().ok()));
        assert_eq!(ns.get("configmap/map")["data"]["key"], "2");
    });
}

#[test]
fn a_held_object_whose_dependency_comes_later_in_the_same_apply_gets_advice() {
    let ns = shared().namespace("advice");
    ns.apply(&[config_map("map").after("widget/db"), widget("db", true)]).fails(&[
        "TooManyRequests",
        "waiting for Widget/advice/db: not found",
        "split the two",
    ]);
    assert_eq!(ns.find("configmap/map"), None);
}

#[test]
fn deny_warn_and_bypass_apply_to_creates_and_updates() {
    shared().each_apply("modes", |ns| {
        ns.pods_are("db", "running");
        ns.pods_are("db-0", "ready");
        let spec = json!({"spec": {"replicas": 3, "podManagementPolicy": "Parallel"}});
        ns.apply(&[workload("StatefulSet", "db").with(spec)]).ok();
        ns.wait_until("statefulset/db", "one ready pod", |set| set["status"]["availableReplicas"] == 1);
        let reason = format!("waiting for StatefulSet/{}/db: 1 of 3 replicas", ns.name);
        for value in ["created", "updated"] {
            let map = config_map("map").after("sts/db").with(json!({"data": {"key": value}}));
            ns.apply(&[map.clone().mode("deny")]).fails(&[&reason]);
            assert_has(&ns.apply(&[map.mode("Warn")]).ok().stderr, &reason);
            assert_eq!(ns.get("configmap/map")["data"]["key"], value);

            let app = deployment("app").after("sts/db").image(value);
            ns.apply(&[app.clone().mode("deny")]).fails(&[&reason]);
            assert_has(&ns.apply(&[app.annotated("depends-on/bypass", value)]).ok().stderr, "is bypassed");
            ns.wait_event("app", "Bypassed", value);
            ns.wait_rolled_out("deployment/app");
        }
        ns.wait_event("map", "NotReady", &reason);
    });
}

#[test]
fn a_dependent_right_behind_a_change_is_never_admitted_on_the_stale_state() {
    const PAIRS: usize = 200;
    shared().each_apply("stale", |ns| {
        let name = |number: usize| format!("n{number}");
        ns.apply(&(0..PAIRS).map(|number| widget(&name(number), true)).collect::<Vec<_>>()).ok();
        ns.apply(&[question("control", "widget/n0, widget/n199")]).ok();

        let pair = |number: usize| {
            [
                widget(&name(number), false),
                question(&name(number), &format!("widget/n{number}")).labelled("behind", "yes"),
            ]
        };
        let applied = ns.apply(&(0..PAIRS).flat_map(pair).collect::<Vec<_>>()).fails(&[]);
        assert_eq!(
            applied.stderr.matches("denied the request: waiting for Widget/").count(),
            PAIRS,
            "{}",
            applied.stderr
        );
        assert_eq!(ns.list("configmaps -l behind").len(), 0);
    });
}

#[test]
fn a_dry_run_is_admitted_with_a_warning_and_leaves_no_trace() {
    let ns = shared().namespace("dry");
    let objects = [config_map("a").after("b"), deployment("app").after("gone")];
    let tried = ns.apply(&objects).arg("--dry-run=server").arg("-ojson").ok();
    assert_has(&tried.stderr, "ConfigMap/dry/a would be waiting for ConfigMap/dry/b: not found");
    assert!(!tried.stdout.contains("depends-on/parked"));
    ns.apply(&[question("b", "a")]).fails(&["TooManyRequests"]);
    ns.apply(&[config_map("c").after("c")]).arg("--dry-run=server").fails(&["Forbidden", "dependency cycle"]);
    ns.apply(&[config_map("c").after("a b")]).arg("--dry-run=server").fails(&["Forbidden", "unknown word `b`"]);
}

#[test]
fn past_the_cap_and_at_shutdown_requests_are_answered_at_once() {
    let cluster = Cluster::start(Some("maxHeld: 1"), &[]);
    let ns = cluster.namespace("cap");
    ns.apply(&[widget("db", false)]).ok();
    let held = ns.apply(&[config_map("first").after("widget/db")]).start();
    ns.wait_event("first", "Held", "");
    ns.apply(&[config_map("second").after("widget/db")]).fails(&["TooManyRequests", "maxHeld is reached"]);
    assert!(held.is_running());

    assert!(cluster.depgate().terminate().unwrap().success());
    let log = cluster.depgate().log();
    assert!(log.lines().any(|line| line.contains("told to wait") && line.contains("ConfigMap/cap/first")), "{log}");
}
