//! With depgate down, nothing parked starts, everything released heals, and `release` still gets through.

use depgate_e2e::manifests::*;
use depgate_e2e::*;
use serde_json::{Value, json};

use super::{
    ARRIVING, CHANGING, arriving, assert_only_ever, changing, serve_then_break_the_dependency, set_db, wait_serving,
};

#[test]
fn with_depgate_down_nothing_parked_starts_until_it_is_released_by_hand() {
    let cluster = Cluster::start(None, &[]);
    let (ns, released, waiting) =
        (cluster.namespace("parked"), cluster.namespace("released"), cluster.namespace("pods"));
    // These were parked once, which must leave nothing in their way.
    serve_then_break_the_dependency(&released);
    released.apply(&[changing("app:2"), arriving("app:2")].concat()).ok();
    set_db(&released, true);
    let all = [&CHANGING[..], &ARRIVING[..]].concat();
    wait_serving(&released, &all, &["app:2"]);
    eventually("every release", || released.list("all -l depends-on/parked").is_empty());

    serve_then_break_the_dependency(&ns);
    ns.apply(&[changing("app:2"), arriving("app:2")].concat()).ok();
    let port = Port::closed();
    let templated = deployment("template").pods_after("configmap/gone");
    waiting.gate_the_pods_of(std::slice::from_ref(&templated));
    waiting.apply(&[templated.image("app:2"), deployment("probe").after(&port.entry())]).ok();
    waiting.assert_gate_waits(&waiting.pod_of("probe"), &[&port.refusal()]);

    let why = || ns.cli("why deployment/web").finish().stdout;
    assert!(!why().contains("does not answer"), "{}", why());
    cluster.proxy.cut();
    eventually("why to miss the leader", || why().contains("no leader"));
    cluster.depgate().kill();
    cluster.proxy.mend();
    assert_has(&why(), "depgate does not answer");

    released.delete_pods("app!=new-job");
    released.kubectl("delete replicasets -l app=new-web").ok();
    wait_serving(&released, &all, &["app:2"]);
    ns.delete_pods("app");
    let scalable = ["deployment/web", "deployment/recreate", "statefulset/set"];
    ns.kubectl(&format!("scale {} deployment/new-web statefulset/new-set --replicas=2", scalable.join(" "))).ok();
    wait_serving(&ns, &scalable, &["app:1", "app:1"]);
    assert_only_ever(&ns, &["app:1"]);

    // Once depgate is back, what the controllers could not do meanwhile is made up for.
    cluster.depgate().restart().unwrap();
    wait_serving(&ns, &["agent"], &["app:1"]);
    for reference in scalable {
        let is_true = |it: &Value| {
            it["status"]["availableReplicas"] == 2 && it["status"]["observedGeneration"] != it["metadata"]["generation"]
        };
        ns.wait_until(reference, "a true status", is_true);
    }
    cluster.depgate().kill();

    the_break_glass_manager_may_only_release(&ns);
    let printed = ns.cli(&format!("release {} job/new-job", all.join(" "))).ok().stdout;
    assert_eq!(printed.lines().filter(|line| line.ends_with(" released")).count(), all.len() + 1, "{printed}");
    wait_serving(&ns, &[&scalable[..], &["new-web", "new-set"]].concat(), &["app:2", "app:2"]);
    wait_serving(&ns, &["agent", "new-agent", "new-job"], &["app:2"]);
    waiting.cli("release deployment/template").fails(&["a release would stop it"]);
    waiting.cli("cancel deployment/template").ok();
    waiting.cli("release deployment/probe").ok();
    wait_serving(&waiting, &["template", "probe"], &["app:1"]);

    let printed = cluster.cli("release --all --remove-webhooks").ok().stdout;
    let last: Vec<&str> = printed.lines().rev().take(2).collect();
    assert_eq!(last, ["ValidatingAdmissionPolicy/depgate deleted", "ValidatingAdmissionPolicyBinding/depgate deleted"]);
    assert_eq!(ns.list("validatingadmissionpolicies,validatingadmissionpolicybindings"), [] as [Value; 0]);

    url_mode_installs_the_policy_if_it_may(&cluster, &waiting);
}

/// With depgate down, a write that the API server wants reviewed fails.
fn the_break_glass_manager_may_only_release(ns: &Namespace<'_>) {
    let annotated = |key: &str| json!({"metadata": {"annotations": {key: "widget/elsewhere/secret"}}});
    let release = json!({"metadata": {"labels": {"depends-on/parked": null}}});
    for change in [
        annotated("depends-on"),
        annotated("depends-on/requester"),
        annotated("depends-on/parked-by"),
        release.clone().with(annotated("depends-on")),
        release.with(json!({"spec": {"template": annotated("depends-on")}})),
        json!({"spec": {"minReadySeconds": 5}}),
        json!({"spec": {"template": {"metadata": {"labels": {"depends-on/unreleased": null}}}}}),
    ] {
        let patch = ns.patch("deployment/web", change).arg("--field-manager=depgate-break-glass");
        patch.fails(&["failed calling webhook"]);
    }
}

fn url_mode_installs_the_policy_if_it_may(cluster: &Cluster, ns: &Namespace<'_>) {
    cluster.kubectl("create clusterrolebinding almighty --clusterrole=cluster-admin --user").arg(deploy::OWN_USER).ok();
    deploy::empty_webhook_configurations(&cluster.plane);
    cluster.depgate().restart().unwrap();
    cluster.kubectl("get validatingadmissionpolicy/depgate validatingadmissionpolicybinding/depgate").ok();
    ns.apply(&[deployment("late").after("gone")]).ok();
    ns.assert_no_pods("late");
}
