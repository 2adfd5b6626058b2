//! What passes at once: restarts, and returns to a version that has served.

use depgate_e2e::manifests::*;
use depgate_e2e::*;
use serde_json::{Value, json};

use super::{
    CHANGING, assert_only_ever, assert_parked, changing, serve_then_break_the_dependency, set_db, uids, wait_serving,
};

#[track_caller]
fn wait_rolled_out_at(ns: &Namespace<'_>, image: &str) {
    assert_parked(ns, &CHANGING, false);
    wait_serving(ns, &CHANGING, &[image]);
    CHANGING.into_iter().for_each(|each| ns.wait_rolled_out(each));
}

/// Runs a kubectl command on all the workloads, and waits until it has replaced every pod.
#[track_caller]
fn assert_restarts(ns: &Namespace<'_>, command: &str, flags: &str, image: &str) {
    let before = uids(ns, "-l app!=db");
    ns.kubectl(&format!("{command} {} {flags}", CHANGING.join(" "))).ok();
    assert_parked(ns, &CHANGING, false);
    eventually("new pods", || ns.list("pods").iter().all(|pod| !before.contains(&pod["metadata"]["uid"])));
    wait_rolled_out_at(ns, image);
}

#[test]
fn a_restart_an_undo_and_a_revert_pass_while_the_database_has_two_replicas_of_three() {
    let ns = shared().namespace("degraded");
    let at = |image: &str| changing(image).into_iter().map(|each| each.after("statefulset/db")).collect::<Vec<_>>();
    ns.apply(&[workload("StatefulSet", "db").with(json!({"spec": {"replicas": 3}}))]).ok();
    ns.wait_rolled_out("statefulset/db");
    for image in ["app:1", "app:2"] {
        ns.apply(&at(image)).ok();
        wait_rolled_out_at(&ns, image);
    }
    ns.pods_are("db-2", "running");
    ns.wait_until("statefulset/db", "two replicas", |db| db["status"]["availableReplicas"] == 2);

    assert_restarts(&ns, "rollout restart", "", "app:2");
    assert_restarts(&ns, "rollout undo", "--to-revision=1", "app:1");
    ns.apply(&at("app:2")).ok();
    wait_rolled_out_at(&ns, "app:2");
    assert_restarts(&ns, "set env", "STAKATER_SETTINGS_CONFIGMAP=1", "app:2");

    // The control: a version that has not served waits.
    ns.apply(&at("app:3")).ok();
    assert_parked(&ns, &CHANGING, true);
}

#[test]
fn a_restart_lets_no_parked_version_through_and_one_that_was_only_parked_has_not_served() {
    let ns = shared().namespace("not-served");
    serve_then_break_the_dependency(&ns);
    let before = uids(&ns, "");
    for reference in CHANGING {
        ns.patch(reference, json!({"spec": {"minReadySeconds": 1}})).ok();
    }
    assert_parked(&ns, &CHANGING, false);

    // A StatefulSet has a ControllerRevision of app:2 by the time it comes back to it.
    for image in ["app:2", "app:3", "app:2"] {
        ns.apply(&changing(image)).ok();
        assert_parked(&ns, &CHANGING, true);
    }
    for reference in CHANGING {
        let ways_on = ["cancel", "release"].map(|command| format!("depgate {command} {reference}"));
        ns.kubectl("rollout restart").arg(reference).fails(&[&ways_on[0], &ways_on[1]]);
    }
    let is_latest = |revision: &Value| revision.to_string().contains("app:2");
    let labelled = || ns.list("replicasets,controllerrevisions -l depends-on/unreleased");
    eventually(
        "one labelled revision of each",
        || matches!(&labelled()[..], all @ [_, _, _, _] if all.iter().all(is_latest)),
    );

    ns.kubectl(&format!("rollout undo {}", CHANGING.join(" "))).ok();
    wait_rolled_out_at(&ns, "app:1");
    assert_only_ever(&ns, &["app:1"]);
    assert_eq!(uids(&ns, ""), before);
}

#[test]
fn only_entries_with_same_count_for_a_return() {
    let ns = shared().namespace("return-same");
    let at = |number: &str| -> Vec<Value> {
        let versioned = |each: Value| each.after("widget/db, widget/schema same=version").labelled("version", number);
        changing(&format!("app:{number}")).into_iter().map(versioned).collect()
    };
    let migrate = |number: &str| drop(ns.apply(&[widget("schema", true).labelled("version", number)]).ok());
    set_db(&ns, true);
    for number in ["1", "2"] {
        migrate(number);
        ns.apply(&at(number)).ok();
        wait_rolled_out_at(&ns, &format!("app:{number}"));
    }
    set_db(&ns, false);
    let before = uids(&ns, "");

    ns.apply(&at("1")).ok();
    CHANGING.into_iter().for_each(|each| drop(ns.wait_parked(each, "is 2, not 1")));
    // A Deployment has the ReplicaSet of version 1 already, so refusing a create would not stop it.
    ns.kubectl("rollout status deployment/web --timeout=3s").fails(&["timed out"]);
    assert_eq!(uids(&ns, ""), before);

    migrate("1");
    wait_serving(&ns, &CHANGING, &["app:1"]);
}

#[test]
fn a_version_has_served_once_its_rollout_was_complete_whatever_came_before() {
    let ns = shared().namespace("has-served");
    let roll_out = |image: &str| {
        ns.apply(&changing(image)).ok();
        wait_serving(&ns, &CHANGING, &[image]);
        CHANGING.into_iter().for_each(|each| ns.wait_rolled_out(each));
    };
    serve_then_break_the_dependency(&ns);
    ns.apply(&changing("app:2")).ok();
    eventually("their revisions", || ns.list("replicasets,controllerrevisions -l depends-on/unreleased").len() == 4);
    roll_out("app:1");
    set_db(&ns, true);
    ["app:2", "app:3"].into_iter().for_each(roll_out);

    // Its pods never turn ready.
    ns.pods_are("default", "running");
    ns.apply(&changing("app:4")).ok();
    for reference in CHANGING {
        ns.wait_until(reference, "its status", |it| it["status"]["observedGeneration"] == it["metadata"]["generation"]);
    }
    ns.delete_pods("app=set");
    let has_started =
        |name: &str| ns.list(&format!("pods -l app={name}")).iter().any(|pod| super::image_of(pod) == "app:4");
    eventually("a pod of each", || CHANGING.into_iter().all(|each| has_started(super::name_of(each))));
    for reference in ["statefulset/set", "daemonset/agent"] {
        ns.wait_until(reference, "its new pod", |it| {
            it["status"]["updatedReplicas"] == 1 || it["status"]["updatedNumberScheduled"] == 1
        });
    }
    set_db(&ns, false);
    ns.apply(&changing("app:2")).ok();
    assert_parked(&ns, &CHANGING, false);
    ns.pods_are("default", "ready");
    roll_out("app:2");
    ns.apply(&changing("app:4")).ok();
    assert_parked(&ns, &CHANGING, true);
}
