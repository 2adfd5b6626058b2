use serde_json::{Value, json};

use super::{create, dependent, dry_run, new_image, update, world};
use crate::decide::mutate::mutate;
use crate::decide::{Confirm, submission};
use crate::kube::request::{Request, WORKLOAD_CONTROLLERS};
use crate::parking::stored::Marks;
use crate::parking::with_true_marks;
use crate::state::snapshot::Snapshot;
use crate::testing::{merged, object, parked, user};

/// The object as the step leaves it, or its refusal; and whether that was confirmed.
fn run(request: &Request, others: &[Value]) -> (Result<Value, String>, Confirm) {
    run_in(world(others), request)
}

pub(super) fn run_in(world: Snapshot, request: &Request) -> (Result<Value, String>, Confirm) {
    let object = with_true_marks(&world.config.parking, request);
    let write = match submission::read(&world, request, &object).outcome {
        Ok(write) => write,
        Err(refusal) => return (Err(format!("{refusal:?}")), Confirm::Everything),
    };
    let decision = mutate(&world, &write, &object);
    let patched = decision.outcome.map_err(|refusal| format!("{refusal:?}")).map(|mutation| {
        let mut stored = request.object.clone();
        let patch = mutation.answer(request, object.clone(), &world.config).patch.unwrap_or_default();
        json_patch::patch(&mut stored, &patch).unwrap();
        stored
    });
    (patched, decision.confirm)
}

pub(super) fn parked_by(stored: &Value) -> String {
    let mark = stored["metadata"]["annotations"]["depends-on/parked-by"].as_str().unwrap_or("{}");
    serde_json::from_str::<Value>(mark).unwrap()["by"].as_str().unwrap_or("nothing").to_owned()
}

fn pod_of(workload: &str) -> Request {
    let owner =
        json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "x", "uid": workload, "controller": true});
    let pod =
        object("Pod/n/p", json!({"metadata": {"ownerReferences": [owner], "labels": {"depends-on/stamp": "true"}}}));
    Request { user: user(WORKLOAD_CONTROLLERS[0]), ..create(pod) }
}

#[test]
fn what_waits_and_can_be_made_inert_is_parked() {
    use Confirm::{Everything, Nothing};
    let waiting = |kind, settings| dependent(kind, "cm/gone", settings);
    let sets = [parked(waiting("ReplicaSet", "")), object("Job/n/running", json!({}))];
    for (row, request, by, confirm) in [
        ("entries hold", create(dependent("Deployment", "cm/here", "")), "nothing", Everything),
        ("a new pod", create(waiting("Pod", "")), "gate", Everything),
        ("a new Deployment", create(waiting("Deployment", "")), "label", Everything),
        ("a changed Deployment", update(waiting("Deployment", ""), new_image()), "label", Everything),
        ("a new Job", create(waiting("Job", "")), "field", Everything),
        ("a bare ReplicaSet", create(waiting("ReplicaSet", "")), "label", Everything),
        (
            "a Job of Kueue's",
            create(merged(waiting("Job", ""), json!({"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "a"}}}))),
            "nothing",
            Nothing,
        ),
        (
            "a Deployment's restored ReplicaSet",
            create(merged(
                waiting("ReplicaSet", ""),
                json!({"metadata": {"annotations": {"deployment.kubernetes.io/revision": "1"}}}),
            )),
            "nothing",
            Nothing,
        ),
        (
            "a switch that stops a service",
            update(dependent("ScaledObject", "job/running", ""), new_image()),
            "nothing",
            Nothing,
        ),
        ("the same, where a hold could not end", update(waiting("ScaledObject", ""), new_image()), "field", Everything),
        ("a kind with a switch", create(waiting("HelmRelease", "")), "field", Everything),
        ("a pod of a parked workload", pod_of("ReplicaSet/n/x"), "gate", Nothing),
        ("a pod of an unseen workload", pod_of("another"), "gate", Everything),
        ("a kind with no switch", create(waiting("ConfigMap", "")), "nothing", Nothing),
        ("another mode", create(waiting("Deployment", "mode=hold")), "nothing", Nothing),
        ("a bypass", create(waiting("Deployment", "bypass=now")), "nothing", Nothing),
        ("a dry run", dry_run(create(waiting("Deployment", ""))), "nothing", Nothing),
        ("a scale", update(waiting("Deployment", ""), json!({"spec": {"replicas": 2}})), "nothing", Nothing),
        ("an update outside `when`", update(waiting("Deployment", "when=create"), new_image()), "nothing", Nothing),
        ("parked already", update(parked(waiting("Deployment", "")), new_image()), "label", Everything),
    ] {
        let (stored, confirmed) = run(&request, &sets);
        assert_eq!((parked_by(&stored.unwrap()).as_str(), confirmed), (by, confirm), "{row}");
    }
}

#[test]
fn what_can_never_work_is_refused() {
    let typo = json!({"metadata": {"annotations": {"depends-on/bypas": "now"}}});
    let tenant = Request { user: user("tenant"), ..create(dependent("Deployment", "cm/other/secret", "")) };
    for (request, expected) in [
        (create(dependent("Deployment", "cm/here fro=x", "")), "unknown word"),
        (create(dependent("ConfigMap", "tcp://db:1", "")), "has no pods"),
        (update(dependent("Deployment", "cm/here", ""), typo.clone()), "did you mean `depends-on/bypass`"),
        (update(dependent("Deployment", "cm/here", "bypass=now"), typo), "did you mean `depends-on/bypass`"),
        (tenant, "not permitted"),
    ] {
        let refusal = run(&request, &[]).0.unwrap_err();
        assert!(refusal.starts_with("Forbidden") && refusal.contains(expected), "{refusal}");
    }
}

#[test]
fn marks_never_overflow_the_annotations() {
    let entries = (0..30).map(|number| format!("cm/a-rather-long-name-{number}")).collect::<Vec<_>>().join(",");
    let size = |object: &Value| {
        let annotations = object["metadata"]["annotations"].as_object().unwrap();
        annotations.iter().map(|(key, value)| key.len() + value.as_str().unwrap().len()).sum::<usize>()
    };
    for (room, fits) in [(10_000, true), (1000, true), (500, true), (300, false), (0, false)] {
        let app = dependent("Deployment", &entries, "");
        let filler = "x".repeat(256 * 1024 - size(&app) - 1 - room);
        match run(&create(merged(app, json!({"metadata": {"annotations": {"f": filler}}}))), &[]).0 {
            Ok(stored) => assert!(fits && size(&stored) <= 256 * 1024 && parked_by(&stored) != "nothing", "{room}"),
            Err(refusal) => {
                assert!(!fits && refusal.starts_with("Forbidden(\"its annotations leave no room"), "{room}")
            }
        }
    }
}

#[test]
fn a_second_apply_changes_nothing() {
    for kind in ["Pod", "Deployment", "StatefulSet", "Job", "HelmRelease"] {
        let stored = run(&create(dependent(kind, "cm/gone, job/done", "")), &[]).0.unwrap();
        assert_eq!(Marks::of(&stored).met.to_string(), "Job/n/done for=ready");
        assert_eq!(run(&update(stored.clone(), json!({})), &[]).0.unwrap(), stored, "{kind}");
    }
}

#[test]
fn only_a_restored_object_keeps_what_it_had_met() {
    let backed_up = dependent("Deployment", "job/cleaned-up", "");
    let backed_up =
        merged(backed_up, json!({"metadata": {"annotations": {"depends-on/met": "Job/n/cleaned-up for=ready"}}}));
    for (labels, by) in [(json!({"velero.io/restore-name": "monday"}), "nothing"), (json!({}), "label")] {
        let mut world = world(&[]);
        world.config.settle_seconds = 0;
        let stored =
            run_in(world, &create(merged(backed_up.clone(), json!({"metadata": {"labels": labels}})))).0.unwrap();
        assert_eq!((parked_by(&stored).as_str(), Marks::of(&stored).met.0.is_empty()), (by, by == "label"));
    }
}
