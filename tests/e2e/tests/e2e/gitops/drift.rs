//! A controller that reverts what others changed must find nothing to revert.

use depgate_e2e::gitops::*;
use depgate_e2e::manifests::*;
use depgate_e2e::*;
use serde_json::{Value, json};

use super::{bucket, cron_job, timed_job};

const KINDS: &str = "deployments,statefulsets,jobs,cronjobs,buckets";

/// Whether Kubernetes' own controllers have nothing more to write, while it is parked or once it runs.
fn is_at_rest(object: &Value) -> bool {
    let status = &object["status"];
    let is_observed = status["observedGeneration"] == object["metadata"]["generation"];
    match (object["kind"].as_str().unwrap(), is_parked(object)) {
        // Its controller writes the number of the labelled ReplicaSet, and then the counts.
        ("Deployment", true) => status["conditions"].is_array() && status["updatedReplicas"].is_null(),
        ("DaemonSet", true) => status["updatedNumberScheduled"].is_null(),
        ("StatefulSet", true) => status["replicas"] != 1 || status["updateRevision"] != status["currentRevision"],
        ("DaemonSet", false) => is_observed && status["updatedNumberScheduled"] == 1 && status["numberAvailable"] == 1,
        ("Deployment" | "StatefulSet", false) => {
            is_observed && ["replicas", "updatedReplicas", "availableReplicas"].iter().all(|count| status[count] == 1)
        }
        ("Job", true) => status["startTime"].is_string() || status["conditions"][0]["type"] == "Suspended",
        ("Job", false) => status["ready"] == 1,
        _ => true,
    }
}

/// The API server stores a defaulted status with an object's first update, whoever sends it. Here no controller does.
fn store_default_status(ns: &Namespace<'_>) {
    ns.patch("buckets.source.toolkit.fluxcd.io/source", json!({})).arg("--subresource=status").ok();
}

/// The object without its resource version, and without the times by which its managers are ordered.
fn undated(object: &Value) -> Value {
    let mut object = object.clone();
    object["metadata"]["resourceVersion"].take();
    let managers = object["metadata"]["managedFields"].as_array_mut().unwrap();
    managers.iter_mut().for_each(|each| each["time"] = Value::Null);
    managers.sort_by_key(Value::to_string);
    object
}

/// Syncs again once everything is at rest, and asserts that no resource version moves.
#[track_caller]
pub fn assert_sync_writes_nothing(ns: &Namespace<'_>, app: &App<'_>, kinds: &str, parked: bool) {
    let read = || ns.list_some(&format!("{kinds} --show-managed-fields"));
    let is_as_expected = if parked { is_parked } else { is_released };
    let mut before = vec![];
    eventually("the objects to come to rest", || {
        let last = std::mem::replace(&mut before, read());
        last == before && before.iter().all(|each| is_as_expected(each) && is_at_rest(each))
    });
    app.sync().ok();
    let after = read();
    assert_eq!(before.len(), after.len());
    let written = before.iter().zip(&after).filter(|(before, after)| version(before) != version(after));
    // Kubernetes 1.30 takes a new time in a custom resource's managedFields for a change: kubernetes/kubernetes#124605.
    let is_1_30 = ns.kubectl("get --raw /version").json()["minor"] == "30";
    // A client-side sync patches a switch that is spelled out. That changes nothing, but makes its manager the latest.
    let drifted = app.drift();
    let is_only_dated = |before: &Value, after: &Value| {
        let is_expected = match before["kind"].as_str().unwrap() {
            "Bucket" => is_1_30,
            "Deployment" | "StatefulSet" | "Job" => drifted.contains(&reference(before)),
            _ => false,
        };
        is_expected && undated(before) == undated(after)
    };
    let written = written.filter(|(before, after)| !is_only_dated(before, after));
    let written: Vec<_> =
        written.map(|(before, after)| format!("{}: {}", reference(before), json_patch::diff(before, after))).collect();
    assert!(written.is_empty(), "{}", written.join("\n"));
}

#[test]
fn a_second_sync_finds_no_drift_and_writes_nothing_while_parked_and_after_release() {
    each_engine("drift", |ns, mut app| {
        ns.apply(&[widget("db", false)]).ok();
        app.commit(&[deployment("changed")]).ok();
        ns.wait_rolled_out("deployment/changed");
        let objects = [
            deployment("new"),
            deployment("changed").image("app:2"),
            workload("StatefulSet", "set"),
            job("job"),
            timed_job("timed"),
            cron_job("cron"),
            bucket("source"),
        ];
        app.commit(&objects.map(|each| each.after("widget/db"))).ok();
        store_default_status(ns);
        assert_sync_writes_nothing(ns, &app, KINDS, true);
        assert_eq!(app.drift(), [""; 0]);

        ns.apply(&[widget("db", true)]).ok();
        assert_sync_writes_nothing(ns, &app, KINDS, false);
        assert_eq!(app.drift(), [""; 0]);

        // The control: real drift is seen.
        ns.kubectl("set image deployment/new main=app:3").ok();
        assert_eq!(app.drift(), ["Deployment/new"]);
    });
}

#[test]
fn an_explicit_suspend_false_is_drift_only_to_a_client_side_diff_that_does_not_ignore_it() {
    each_engine("explicit", |ns, mut app| {
        ns.apply(&[widget("db", false)]).ok();
        let objects = [cron_job("cron"), bucket("source")];
        app.commit(&objects.map(|each| each.after("widget/db").with(json!({"spec": {"suspend": false}})))).ok();
        store_default_status(ns);
        assert_sync_writes_nothing(ns, &app, KINDS, true);
        if app.engine == Engine::Argo {
            assert_eq!(app.drift(), ["CronJob/cron", "Bucket/source"]);
            app.ignore = vec!["/spec/suspend"];
        }
        assert_eq!(app.drift(), [""; 0]);
        assert!(ns.list_some(KINDS).iter().all(|each| each["spec"]["suspend"] == true));

        app.ignore.clear();
        ns.apply(&[widget("db", true)]).ok();
        assert_sync_writes_nothing(ns, &app, KINDS, false);
        assert_eq!(app.drift(), [""; 0]);
    });
}
