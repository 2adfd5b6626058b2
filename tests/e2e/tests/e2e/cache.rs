//! References to any kind, suggestions, and watches that come, go and break.

use depgate_e2e::manifests::*;
use depgate_e2e::*;
use serde_json::json;

#[test]
fn any_kind_can_be_named_as_for_kubectl() {
    let (ns, infra) = (shared().namespace("naming"), shared().namespace("naming-infra"));
    infra.pods_are("slow", "running");
    infra
        .apply(&[deployment("db"), service("db", "db"), deployment("slow").with(json!({"spec": {"replicas": 3}}))])
        .ok();
    infra.wait_rolled_out("deployment/db");
    let entries = "- Deploy/naming-infra/db # the database\r\n- deployments.apps/naming-infra/slow for=exists\r\n\r\n\
                   svc/naming-infra/db, NS/naming-infra, crd/widgets.example.com, clusterrole/system:node,\n\
                   cm/kube-system/kube-root-ca.crt, secret/none optional, widget.example.com/none for=absent";
    ns.apply(&[config_map("all").after(entries)]).ok();
    ns.apply(&[question("one", "deployment/naming-infra/slow")])
        .fails(&["waiting for Deployment/naming-infra/slow: 0 of 3 replicas available"]);
}

#[test]
fn a_wrong_kind_name_or_namespace_gets_a_suggestion() {
    let (ns, infra) = (shared().namespace("hints"), shared().namespace("hints-infra"));
    infra.apply(&[deployment("ledger")]).ok();
    ns.apply(&[workload("StatefulSet", "postgres")]).ok();
    for (entries, hint) in [
        ("deployment/ledger", "did you mean `deployment/hints-infra/ledger`?"),
        ("deployment/postgres", "did you mean `statefulset/postgres`?"),
        ("sts/postgers", "did you mean `statefulset/postgres`?"),
        ("statfulset/postgres", "did you mean `statefulset`?"),
        ("kube-system/foo", "did you mean `configmap/kube-system/foo`?"),
    ] {
        ns.apply(&[question("map", entries)]).fails(&["TooManyRequests", hint]);
    }
}

#[test]
fn a_service_without_a_selector_waits_for_an_endpoint() {
    let ns = shared().namespace("manual");
    ns.apply(&[object("v1", "Service", "db", json!({"spec": {"ports": [{"port": 80}]}})), pod("app").after("svc/db")])
        .ok();
    ns.wait_parked("pod/app", "no selector");
    let slice = json!({"addressType": "IPv4", "endpoints": [{"addresses": ["192.0.2.1"]}]});
    ns.apply(&[
        object("discovery.k8s.io/v1", "EndpointSlice", "db", slice).labelled("kubernetes.io/service-name", "db")
    ])
    .ok();
    ns.wait_released("pod/app");
}

#[test]
fn a_kind_may_come_go_and_come_again() {
    let ns = shared().namespace("comeback");
    let gizmo = object("comeback.example/v1", "Gizmo", "g", readiness(true));
    for name in ["first", "second"] {
        ns.apply(&[pod(name).after("gizmo/g")]).ok();
        ns.wait_parked(&format!("pod/{name}"), "no kind `gizmo` is served");
        ns.cluster.install(&crd("comeback.example", "Gizmo"));
        ns.wait_parked(&format!("pod/{name}"), "Gizmo/comeback/g: not found");
        ns.apply(std::slice::from_ref(&gizmo)).ok();
        ns.wait_released(&format!("pod/{name}"));
        ns.kubectl("delete crd/gizmos.comeback.example").ok();
    }
}

#[test]
fn two_custom_kinds_of_one_name_are_refused_with_both_spellings() {
    let ns = shared().namespace("twins");
    ["a.example", "b.example"].into_iter().for_each(|group| ns.cluster.install(&crd(group, "Twin")));
    ns.apply(&[question("map", "twin/x")]).fails(&["Forbidden", "`twin.a.example` or `twin.b.example`"]);
    ns.apply(&[question("map", "twin.b.example/x")]).fails(&["Twin/twins/x: not found"]);
}

#[test]
fn a_broken_watch_is_never_ready_and_a_relist_finds_what_was_deleted_meanwhile() {
    let cluster = Cluster::start(None, &["--consistency=cached"]);
    let ns = cluster.namespace("broken");
    ns.apply(&[widget("db", true), widget("old", true)]).ok();
    ns.apply(&[config_map("before").after("widget/db, widget/old"), pod("successor").after("widget/old for=absent")])
        .ok();
    ns.wait_parked("pod/successor", "still exists");

    cluster.proxy.cut();
    eventually("depgate to notice", || {
        cluster.depgate().log().contains(r#""watch failed","kind":"widget.example.com""#)
    });
    ns.apply(&[question("during", "widget/db")])
        .fails(&["TooManyRequests", "cannot tell: the watch on widgets is broken"]);
    ns.kubectl("delete widget/old").ok();
    cluster.proxy.mend();
    ns.wait_released("pod/successor");
    ns.apply(&[config_map("after").after("widget/db")]).ok();
}

#[test]
fn a_silently_stalled_watch_admits_nothing_on_its_stale_records() {
    let cluster = Cluster::start(None, &[]);
    let ns = cluster.namespace("stalled");
    // Many reads at once leave many idle connections.
    let many: String = (0..16).map(|number| format!("widget/w{number} optional,")).collect();
    ns.apply(&[widget("db", true), question("before", &format!("{many} widget/db"))]).ok();
    cluster.proxy.stall();
    ns.apply(&[widget("db", false)]).ok();
    // Pooled connections are stalled too. The first read that times out replaces them all.
    ns.apply(&[question("during", "widget/db")]).fails(&["TooManyRequests"]);
    ns.apply(&[question("during", "widget/db")]).fails(&["TooManyRequests", "Warming"]);
    eventually("the watch to be replaced", || {
        cluster.depgate().log().contains(r#""watch interrupted","kind":"widget.example.com""#)
    });
}
