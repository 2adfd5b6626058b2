//! Updates of Deployments, StatefulSets and DaemonSets.

use std::time::Duration;

use serde_json::{Value, json};

use super::mutate::{parked_by, run_in};
use super::reconcile::owned_by;
use super::{at, create, dependent, update, world};
use crate::decide::reconcile::reconcile;
use crate::decide::status::keep_behind;
use crate::decide::step::{Memory, Upkeep};
use crate::decide::{submission, validate};
use crate::kube::object::ObjectKey;
use crate::kube::request::Request;
use crate::parking::rollout::{BEYOND_ANY_ORDINAL, to_scale};
use crate::state::parking::Parking;
use crate::state::rollout::Revision;
use crate::state::snapshot::Snapshot;
use crate::testing::{merged, object, record};

fn image(tag: u64) -> Value {
    json!({"spec": {"template": {"spec": {"containers": [{"name": "app", "image": format!("app:{tag}")}]}}}})
}

fn restart() -> Value {
    json!({"spec": {"template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "now"}}}}})
}

fn revision(number: u64, replicas: u64) -> Revision {
    let set = object(&format!("ReplicaSet/n/x-{number}"), image(number));
    Revision { number, replicas, ..Revision::of(ObjectKey::of(&set), &set) }
}

/// Version 1 has served, version 2 serves, and version 3 was only ever parked.
fn history() -> Snapshot {
    Snapshot {
        revisions: [revision(1, 0), revision(2, 3), Revision { has_served: false, number: 0, ..revision(3, 0) }].into(),
        ..world(&[])
    }
}

fn serving(kind: &str, entries: &str, settings: &str) -> Value {
    let rest = json!({
        "metadata": {"labels": {"version": "1"}},
        "spec": {"replicas": 3, "updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": 1}}},
        "status": {"currentRevision": "x-2", "updateRevision": "x-2"},
    });
    merged(merged(dependent(kind, entries, settings), image(2)), rest)
}

fn stored(old: Value, change: Value) -> Value {
    run_in(history(), &update(old, change)).0.unwrap()
}

#[test]
fn only_a_version_that_has_not_served_waits() {
    for (kind, by) in [("Deployment", "step"), ("StatefulSet", "field"), ("DaemonSet", "step")] {
        let (running, matched) = (serving(kind, "cm/gone", ""), serving(kind, "cm/gone same=version", ""));
        let parked = stored(running.clone(), image(4));
        for (row, old, change, waits) in [
            ("a new version", &running, image(4), true),
            ("a restart", &running, restart(), false),
            ("a change outside the template", &running, json!({"spec": {"minReadySeconds": 5}}), false),
            ("a return", &running, image(1), false),
            ("a version that was only parked", &running, image(3), true),
            ("a return with an unmet same=", &matched, image(1), true),
            ("a restart with an unmet same=", &matched, restart(), false),
            ("parked: another version", &parked, image(5), true),
            ("parked: a restart", &parked, restart(), true),
            ("parked: a return", &parked, image(1), false),
            ("parked: back to what serves, with an unmet same=", &stored(matched.clone(), image(4)), image(2), false),
        ] {
            let after = stored(old.clone(), change);
            assert_eq!(parked_by(&after), if waits { by } else { "nothing" }, "{kind}: {row}");
            let partition = if waits && by == "field" { BEYOND_ANY_ORDINAL } else { 1 };
            assert_eq!(after["spec"]["updateStrategy"]["rollingUpdate"]["partition"], partition, "{kind}: {row}");
        }
    }
}

#[test]
fn a_mode_that_does_not_park_lets_only_restarts_and_returns_through() {
    for (change, is_admitted) in
        [(restart(), true), (image(1), true), (image(4), false), (json!({"spec": {"minReadySeconds": 5}}), false)]
    {
        let (world, request) = (history(), update(serving("Deployment", "cm/gone", "mode=deny"), change.clone()));
        let write = submission::read(&world, &request, &request.object).outcome.unwrap();
        assert_eq!(validate::validate(&world, &write).outcome.obstacles.holds(), is_admitted, "{change}");
    }
}

#[test]
fn without_the_admission_policy_no_step_is_relied_on() {
    let app = |kind| serving(kind, "cm/gone", "");
    for (request, by) in [
        (create(app("Deployment")), "stamp"),
        (update(app("Deployment"), image(4)), "field"),
        (update(app("StatefulSet"), image(4)), "field"),
        (update(app("DaemonSet"), image(4)), "nothing"),
    ] {
        assert_eq!(parked_by(&run_in(Snapshot { lacks_policy: true, ..history() }, &request).0.unwrap()), by);
    }
}

#[test]
fn a_revision_is_locked_where_the_next_step_copies_no_mark() {
    let recreate = merged(serving("Deployment", "cm/gone", ""), json!({"spec": {"strategy": {"type": "Recreate"}}}));
    for (old, tag, expected) in [
        (recreate, 4, "x-2"),
        (serving("Deployment", "cm/gone", ""), 4, ""),
        (serving("DaemonSet", "cm/gone same=version", ""), 1, "x-1"),
        (serving("DaemonSet", "cm/gone", ""), 4, ""),
    ] {
        let (world, request) =
            (history(), Request { object: stored(old.clone(), image(tag)), ..update(old, json!({})) });
        let write = submission::read(&world, &request, &request.object).outcome.unwrap();
        let names: Vec<String> =
            validate::locks(&world, &write).unwrap().iter().map(|key| key.name.to_string()).collect();
        assert_eq!(names.join(" "), expected);
    }
}

#[test]
fn a_lock_goes_once_its_update_is_released_or_is_not_coming() {
    let set =
        owned_by(object("ReplicaSet/n/r", json!({"metadata": {"labels": {"depends-on/locked": "1"}}})), "Deployment");
    let running = serving("Deployment", "cm/gone", "");
    let moved_on = |workload| merged(workload, json!({"metadata": {"resourceVersion": "2"}}));
    for (row, workload, seconds, unlocks, recheck) in [
        ("parked", vec![moved_on(stored(running.clone(), image(4)))], 100, false, None),
        ("released", vec![moved_on(running.clone())], 0, true, None),
        ("not stored yet", vec![running.clone()], 10, false, Some(60)),
        ("never stored", vec![running], 70, true, None),
        ("deleted", vec![], 0, true, None),
    ] {
        let memory = Memory { outdated_since: Some(at(0)), ..Memory::default() };
        let decision = reconcile(&world(&workload), &record(&set), &memory, at(seconds * 1000));
        let found = (decision.outcome.upkeep == [Upkeep::Unlock], decision.recheck_after);
        assert_eq!(found, (unlocks, recheck.map(Duration::from_secs)), "{row}");
    }
}

#[test]
fn depgate_scales_only_what_the_controller_cannot() {
    let parked = stored(serving("Deployment", "cm/gone", ""), image(4));
    let observed = merged(parked.clone(), json!({"status": {"observedGeneration": 1}}));
    let status = json!({"observedGeneration": 1});
    let set = |replicas| {
        owned_by(object("ReplicaSet/n/r", json!({"spec": {"replicas": replicas}, "status": status})), "Deployment")
    };
    for (workload, replicas, expected) in
        [(&parked, 3, &[][..]), (&parked, 0, &[Upkeep::Scale]), (&observed, 3, &[Upkeep::Unobserve])]
    {
        let step = reconcile(&world(&[set(replicas)]), &record(workload), &Memory::default(), at(0)).outcome;
        assert_eq!(step.upkeep, expected);
    }
    for (sizes, wanted, is_return, expected) in [
        ([0, 0], 2, false, Some((2, 2))),
        ([0, 0], 0, false, None),
        ([0, 3], 5, false, None),
        ([0, 3], 5, true, Some((2, 5))),
        ([1, 3], 5, true, Some((2, 4))),
    ] {
        let sets = [revision(1, sizes[0]), revision(2, sizes[1])];
        assert_eq!(to_scale(&sets, wanted, is_return).map(|(set, size)| (set.number, size)), expected, "{sizes:?}");
    }
}

#[test]
fn the_status_of_a_parked_update_stays_behind() {
    let at_generation =
        |object| merged(object, json!({"metadata": {"generation": 5}, "status": {"observedGeneration": 3}}));
    let running = at_generation(serving("StatefulSet", "cm/gone", ""));
    let suspended = stored(at_generation(dependent("HelmRelease", "cm/gone", "")), image(4));
    assert!(Parking::of(&suspended).is_some());
    for (row, old, generation, revision) in [
        ("parked", stored(running.clone(), image(4)), 3, "x-2"),
        ("parked by a switch", suspended, 3, "x-4"),
        ("not parked", running, 5, "x-4"),
    ] {
        let status = |generation, revision| json!({"observedGeneration": generation, "currentRevision": revision, "replicas": 9});
        let mut request = update(old, json!({}));
        request.object["status"] = status(5, "x-4");
        let patch = keep_behind(&request).patch.unwrap_or_default();
        json_patch::patch(&mut request.object, &patch).unwrap();
        assert_eq!(request.object["status"], status(generation, revision), "{row}");
    }
}
