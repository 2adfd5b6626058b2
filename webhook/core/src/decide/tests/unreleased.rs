//! What controllers make from a labelled template.

use serde_json::{Value, json};

use super::reconcile::owned_by;
use super::rollout::{history, image, serving, stored};
use super::{create, dependent, world};
use crate::decide::unreleased::review;
use crate::kube::request::{Request, WORKLOAD_CONTROLLERS};
use crate::testing::{merged, object, user};

/// The object as it is admitted, if it is.
fn admitted(object: Value, by: &str, others: &[Value]) -> Option<Value> {
    let mut request = Request { user: user(by), ..create(object) };
    let patch = review(&world(others), &request).outcome.ok()?.patch.unwrap_or_default();
    json_patch::patch(&mut request.object, &patch).unwrap();
    Some(request.object)
}

#[test]
fn a_deployments_replica_set_is_kept_empty_and_nothing_else_runs() {
    let set = |replicas: u64| object("ReplicaSet/n/r", json!({"spec": {"replicas": replicas}}));
    let revision = |labels: Value| object("ControllerRevision/n/r", json!({"metadata": {"labels": labels}}));
    for (submitted, expected) in [
        (owned_by(set(2), "Deployment"), Some(owned_by(set(0), "Deployment"))),
        (owned_by(set(2), "Rollout"), None),
        (set(0), Some(set(0))),
        (revision(json!({})), Some(revision(json!({})))),
        (revision(json!({"depends-on/no-revision": "true"})), None),
        (owned_by(object("Pod/n/p", json!({})), "StatefulSet"), None),
    ] {
        assert_eq!(admitted(submitted, WORKLOAD_CONTROLLERS[0], &[]), expected);
    }
}

#[test]
fn a_node_without_a_pod_gets_one_of_the_serving_version() {
    let pod = |name: &str, node: &str| {
        let affinity = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchFields": [{"values": [node]}]}]}}});
        let spec = merged(image(4)["spec"]["template"]["spec"].take(), json!({"affinity": affinity}));
        owned_by(
            object(
                &format!("Pod/n/{name}"),
                json!({"metadata": {"labels": {"depends-on/unreleased": "true"}}, "spec": spec}),
            ),
            "DaemonSet",
        )
    };
    let others =
        [history("DaemonSet"), vec![stored(serving("DaemonSet", "cm/gone", ""), image(4)), pod("old", "a")]].concat();
    assert_eq!(admitted(pod("p", "a"), WORKLOAD_CONTROLLERS[0], &others), None);
    assert_eq!(admitted(pod("p", "b"), "tenant", &others), None);
    let made = admitted(pod("p", "b"), WORKLOAD_CONTROLLERS[0], &others).unwrap();
    assert_eq!(made["metadata"]["labels"], json!({"controller-revision-hash": "three"}));
    assert_eq!(made["spec"], merged(pod("p", "b")["spec"].take(), image(3)["spec"]["template"]["spec"].take()));
}

#[test]
fn a_job_is_made_from_the_serving_version_for_whoever_may_read_that() {
    let at = |tag| json!({"spec": {"jobTemplate": image(tag)}});
    let parked = stored(merged(dependent("CronJob", "cm/gone", ""), at(1)), at(2));
    let mut job = owned_by(object("Job/n/j", parked["spec"]["jobTemplate"].clone()), "CronJob");
    job["metadata"]["ownerReferences"][0]["apiVersion"] = "batch/v1".into();
    for (by, expected) in [(WORKLOAD_CONTROLLERS[0], true), ("admin", true), ("tenant", false)] {
        let made = admitted(job.clone(), by, std::slice::from_ref(&parked));
        assert_eq!(
            made.map(|it| (it["spec"].clone(), it["metadata"]["labels"].is_null())),
            expected.then(|| (image(1)["spec"].take(), true))
        );
    }
}
