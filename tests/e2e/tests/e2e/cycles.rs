//! Waits that can never end.

use depgate_e2e::manifests::*;
use depgate_e2e::*;
use serde_json::json;

#[test]
fn an_object_cannot_wait_for_itself() {
    shared().each_apply("self", |ns| {
        let path = format!("dependency cycle: Deployment/{0}/a -> Deployment/{0}/a", ns.name);
        let refused = ns.apply(&[deployment("a").after("a")]).fails(&["Forbidden", &path]);
        assert!(!refused.stderr.contains("parked"), "{}", refused.stderr);
    });
}

#[test]
fn two_objects_that_never_got_created_reveal_their_loop() {
    shared().each_apply("unborn", |ns| {
        let path = format!("ConfigMap/{0}/b -> ConfigMap/{0}/a -> ConfigMap/{0}/b", ns.name);
        ns.apply(&[question("a", "b"), config_map("b").after("a")]).fails(&["TooManyRequests", "Forbidden", &path]);
    });
}

#[test]
fn a_long_loop_is_refused_at_its_last_link() {
    shared().each_apply("long", |ns| {
        let links: Vec<_> = (0..30).map(|at| pod(&format!("p{at}")).after(&format!("p{}", (at + 1) % 30))).collect();
        let path: Vec<_> = [29].into_iter().chain(0..30).map(|at| format!("Pod/{}/p{at}", ns.name)).collect();
        ns.apply(&links).fails(&["Forbidden", &path.join(" -> ")]);
        assert_eq!(ns.list("pods").len(), 29);
    });
}

#[test]
fn a_loop_across_kinds_and_namespaces_is_refused() {
    let (here, there) = (shared().namespace("loop-here"), shared().namespace("loop-there"));
    here.apply(&[deployment("a").after("job/loop-there/b")]).ok();
    there.apply(&[job("b").after("clusterrole/loop-c")]).ok();
    let role = object("rbac.authorization.k8s.io/v1", "ClusterRole", "loop-c", json!({})).after("deploy/loop-here/a");
    here.apply(&[role]).fails(&[
        "Forbidden",
        "ClusterRole/loop-c -> Deployment/loop-here/a -> Job/loop-there/b -> ClusterRole/loop-c",
    ]);
}

#[test]
fn a_loop_closed_by_an_update_is_refused() {
    shared().each_apply("closed", |ns| {
        ns.apply(&[
            deployment("a").after("gone"),
            deployment("b").after("a"),
            config_map("a"),
            config_map("b").after("a"),
        ])
        .ok();
        for (kind, update) in [("Deployment", deployment("a")), ("ConfigMap", config_map("a"))] {
            let path = format!("{kind}/{0}/a -> {kind}/{0}/b -> {kind}/{0}/a", ns.name);
            ns.apply(&[update.after("b")]).fails(&["Forbidden", &path]);
        }
    });
}

#[test]
fn waiting_only_for_a_parkable_object_to_exist_is_no_cycle() {
    let ns = shared().namespace("no-loop");
    ns.apply(&[deployment("a").after("b"), deployment("b").after("a for=exists")]).ok();
    ns.wait_rolled_out("deployment/a");
}

#[test]
fn a_loop_made_by_racing_requests_is_reported() {
    let cluster = Cluster::start(None, &[]);
    let ns = cluster.namespace("race");
    ns.apply(&[deployment("a").after("b")]).ok();
    // What a race leaves behind: b, parked, without its admission having seen a. depgate's own writes go unreviewed.
    ns.apply(&[deployment("b").after("gone")]).ok();
    ns.patch("deployment/b", json!({}).after("a"))
        .arg("--field-manager=depgate")
        .arg("--as")
        .arg(deploy::OWN_USER)
        .ok();
    for (name, other) in [("a", "b"), ("b", "a")] {
        let path =
            format!("dependency cycle: Deployment/race/{name} -> Deployment/race/{other} -> Deployment/race/{name}");
        ns.wait_parked(&format!("deployment/{name}"), &path);
        ns.wait_event(name, "Cycle", &path);
    }
    ns.apply(&[deployment("b")]).ok();
    ns.wait_rolled_out("deployment/a");

    // A real race may go either way, but never ends in silence.
    for round in 0..5 {
        let [left, right] = ["l", "r"].map(|side| format!("{side}{round}"));
        let applies = [(&left, &right), (&right, &left)].map(|(own, other)| ns.apply(&[pod(own).after(other)]).start());
        match applies.map(Running::finish).into_iter().find(|apply| apply.code != Some(0)) {
            Some(refused) => drop(refused.fails(&["dependency cycle"])),
            None => drop(ns.wait_parked(&format!("pod/{left}"), "dependency cycle")),
        }
    }
}
