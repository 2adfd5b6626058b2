//! What looks ready and is not, and what looks unready and holds nothing up.

use depgate_e2e::manifests::*;
use depgate_e2e::*;
use serde_json::json;

#[test]
fn a_service_that_publishes_unready_addresses_needs_a_serving_one() {
    let ns = shared().namespace("published");
    ns.pods_are("store", "running");
    let peers = service("peers", "store").with(json!({"spec": {"publishNotReadyAddresses": true}}));
    ns.apply(&[peers, pod("store")]).ok();
    eventually("the address", || {
        ns.list("endpointslices").iter().any(|it| it["endpoints"][0]["conditions"]["ready"] == true)
    });
    ns.apply(&[pod("app").after("svc/peers")]).ok();
    ns.wait_parked("pod/app", "no ready endpoint");
    ns.pods_are("store", "ready");
    ns.wait_released("pod/app");
}

#[test]
fn a_dead_pod_that_was_replaced_does_not_block_a_selector() {
    let ns = shared().namespace("evicted");
    ns.apply(&[deployment("cache")]).ok();
    let first = ns.pod_of("cache");
    ns.pods_are(&first, "failed");
    ns.wait_until(&format!("pod/{first}"), "its end", |pod| pod["status"]["phase"] == "Failed");
    ns.apply(&[pod("app").after("pod/{app=cache}")]).ok();
    ns.wait_released("pod/app");
    assert_eq!(ns.list("pods -l app=cache").len(), 2);
}

#[test]
fn entries_that_an_operator_copied_to_a_pod_template_hold_no_pod() {
    let ns = shared().namespace("copied");
    ns.apply(&[widget("db", true), widget("owner", true).after("widget/db")]).ok();
    ns.kubectl("create rolebinding operator --clusterrole=cluster-admin --serviceaccount=copied:default").ok();
    let uid = ns.get("widget/owner")["metadata"]["uid"].take();
    let owner =
        json!({"apiVersion": "example.com/v1", "kind": "Widget", "name": "owner", "uid": uid, "controller": true});
    let child = |name: &str, entries: &str| {
        deployment(name).pods_after(entries).with(json!({"metadata": {"ownerReferences": [owner]}}))
    };
    ns.apply(&[widget("db", false)]).ok();
    let children = [child("copy", "widget/db"), child("meant", "widget/db, widget/owner")];
    ns.kubectl("create --as=system:serviceaccount:copied:default").objects(&children).ok();
    ns.wait_rolled_out("deployment/copy");
    ns.assert_no_pods("meant");
}

#[test]
fn a_restore_does_not_wait_for_a_job_that_was_cleaned_up() {
    let ns = shared().namespace("velero");
    ns.pods_are("migrate", "succeeded");
    ns.apply(&[job("migrate"), deployment("app").after("job/migrate")]).ok();
    ns.wait_rolled_out("deployment/app");
    let backup = ns.wait_released("deployment/app");
    ns.kubectl("delete job/migrate deployment/app --cascade=foreground").ok();
    let stripped = json!({"metadata": {"uid": null, "resourceVersion": null, "managedFields": null}, "status": null});
    ns.kubectl("create").objects(&[backup.with(stripped).labelled("velero.io/restore-name", "monday")]).ok();
    ns.wait_rolled_out("deployment/app");
}

#[test]
fn the_idle_half_of_a_chart_does_not_block_its_release() {
    let ns = shared().namespace("idle-half");
    let elsewhere = json!({"spec": {"template": {"spec": {"nodeSelector": {"kubernetes.io/os": "windows"}}}}});
    let members = [
        deployment("api"),
        workload("DaemonSet", "windows").with(elsewhere),
        service("windows", "windows"),
        deployment("spare").with(json!({"spec": {"replicas": 0}})),
    ];
    ns.pods_are("api", "running");
    ns.chart("agent", &members).deploy("helm4", "").ok();
    ns.apply(&[pod("app").after("helm/agent")]).ok();
    ns.wait_parked("pod/app", "(1 of 4 objects to go)");
    ns.pods_are("api", "ready");
    ns.wait_released("pod/app");
}
