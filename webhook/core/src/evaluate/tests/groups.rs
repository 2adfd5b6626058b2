//! What does not hold up a selector.

use super::words::deployment;
use super::*;

#[test]
fn a_pod_that_its_controller_replaces_is_no_match() {
    let pod = |name: &str, app: &str, owner: &str, phase: &str| {
        let api_version = if owner == "Job" { "batch/v1" } else { "apps/v1" };
        let owner = json!({"apiVersion": api_version, "kind": owner, "name": "x", "uid": "x", "controller": true});
        let ready = json!({"type": "Ready", "status": if phase == "Running" { "True" } else { "False" }});
        let body = json!({"metadata": {"labels": {"app": app}, "ownerReferences": [owner]},
            "status": {"phase": phase, "conditions": [ready]}});
        object(&format!("Pod/shop/{name}"), body)
    };
    let world = testing::world(&[
        pod("serving", "cache", "ReplicaSet", "Running"),
        pod("evicted", "cache", "ReplicaSet", "Failed"),
        pod("shut-down", "cache", "DaemonSet", "Succeeded"),
        terminating(pod("leaving", "cache", "StatefulSet", "Running")),
        pod("only-dead", "dead", "ReplicaSet", "Succeeded"),
        pod("run", "task", "Job", "Failed"),
    ]);
    check(
        &world,
        &[
            ("pod/{app=cache}, pod/{app=cache} for=condition=Ready, pod/{app=cache} ready=100%", ""),
            ("pod/{app=cache} min=2", "1 of 2 matches"),
            ("pod/{app=dead}", "nothing matches"),
            ("pod/{app=dead} for=absent", "still exists"),
            ("pod/{app=task}", "failed"),
        ],
    );
}

#[test]
fn a_workload_that_is_to_have_no_pods_does_not_block_beside_others() {
    let labelled = |object: Value, team: &str| merged(object, json!({"metadata": {"labels": {"team": team}}}));
    let zero = |name| merged(deployment(name, [0, 0, 0]), json!({"spec": {"replicas": 0}}));
    let nowhere = json!({"status": {"observedGeneration": 1, "desiredNumberScheduled": 0}});
    let world = testing::world(&[
        labelled(deployment("up", [3, 3, 3]), "a"),
        labelled(zero("off"), "a"),
        labelled(object("DaemonSet/shop/windows", nowhere), "a"),
        labelled(zero("alone"), "b"),
    ]);
    check(
        &world,
        &[
            ("deploy+ds/{team=a}, deploy+ds/{team=a} for=available", ""),
            ("deploy+ds/{team=a} min=2", "1 of 2 matches"),
            ("deploy/{team=b}", "scaled to zero"),
            ("ds/windows", "no node"),
        ],
    );
}
