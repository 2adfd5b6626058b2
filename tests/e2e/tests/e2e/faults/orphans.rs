//! `kubectl delete --cascade=orphan` of a workload. A parked one has pods to orphan only if it is parked by a stamp.

use depgate_e2e::manifests::*;
use depgate_e2e::*;
use serde_json::json;

use super::versions;

#[track_caller]
fn assert_no_pod_was_ever_ungated(ns: &Namespace<'_>) {
    for pod in versions(ns, "api/v1", "pods", "") {
        assert_eq!(pod["spec"]["schedulingGates"], json!([{"name": "depends-on/gate"}]), "{}", pod["metadata"]["name"]);
    }
}

#[test]
fn the_orphans_of_a_parked_deployment_wait_until_it_is_back_and_released() {
    let ns = without_policy().namespace("orphans");
    let app = [deployment("app").after("widget/db")];
    ns.apply(&[widget("db", false)]).ok();
    ns.apply(&app).ok();
    ns.assert_pods_gated("app");
    ns.kubectl("delete deployment/app --cascade=orphan").ok();
    assert_no_pod_was_ever_ungated(&ns);

    eventually("the ReplicaSet to be parked", || ns.list("replicasets").iter().any(is_parked));
    ns.kubectl("delete pod").arg(ns.pod_of("app")).ok();
    ns.assert_pods_gated("app");
    let replacement = ns.pod_of("app");
    ns.apply(&app).ok();
    eventually("the adoption", || ns.list("replicasets")[0]["metadata"]["ownerReferences"].is_array());
    assert_no_pod_was_ever_ungated(&ns);

    ns.apply(&[widget("db", true)]).ok();
    ns.wait_rolled_out("deployment/app");
    ns.wait_pod_ready(&replacement);
    assert_eq!((ns.list("replicasets").len(), ns.list("pods").len()), (1, 1));
    eventually("the ReplicaSet's release", || !ns.list("replicasets").iter().any(is_parked));
}

#[test]
fn the_orphans_of_a_parked_stateful_set_or_replica_set_keep_their_gate() {
    let ns = without_policy().namespace("orphan-pods");
    let set = workload("StatefulSet", "set").after("widget/db");
    ns.apply(&[widget("db", false), set.clone(), workload("ReplicaSet", "bare").after("widget/db")]).ok();
    ["set", "bare"].into_iter().for_each(|name| ns.assert_pods_gated(name));

    ns.kubectl("delete statefulset/set replicaset/bare --cascade=orphan").ok();
    assert_no_pod_was_ever_ungated(&ns);

    ns.apply(&[set]).ok();
    let adopted = ns.wait_until("pod/set-0", "its adoption", |pod| pod["metadata"]["ownerReferences"].is_array());
    assert_no_pod_was_ever_ungated(&ns);
    ns.apply(&[widget("db", true)]).ok();
    assert_eq!(ns.wait_pod_ready("set-0")["metadata"]["uid"], adopted["metadata"]["uid"]);
}

#[test]
fn the_orphaned_replica_set_of_a_released_deployment_replaces_its_pods_freely() {
    let ns = without_policy().namespace("orphans-free");
    ns.apply(&[widget("db", false), deployment("app").after("widget/db")]).ok();
    ns.assert_pods_gated("app");
    ns.apply(&[widget("db", true)]).ok();
    ns.wait_rolled_out("deployment/app");
    ns.apply(&[widget("db", false)]).ok();
    ns.kubectl("delete deployment/app --cascade=orphan").ok();

    ns.kubectl("delete pod").arg(ns.pod_of("app")).ok();
    let replacement = ns.pod_of("app");
    ns.wait_pod_ready(&replacement);
    assert!(!versions(&ns, "api/v1", "pods", &replacement).iter().any(is_parked));
    assert!(!is_parked(&ns.list("replicasets")[0]));
}
