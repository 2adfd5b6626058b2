use std::sync::Arc;

use serde_json::{Value, json};

use super::{at, dependent, user, world};
use crate::decide::Confirm;
use crate::decide::effect::Action;
use crate::decide::reconcile::reconcile;
use crate::decide::step::Memory;
use crate::graph::cycle::Cycle;
use crate::kube::object::ObjectKey;
use crate::parking::stored::Marks;
use crate::testing::{merged, object, parked, record};

fn annotated(object: Value, key: &str, value: &str) -> Value {
    merged(object, json!({"metadata": {"annotations": {format!("depends-on/{key}"): value}}}))
}

fn waiting(kind: &str, entries: &str) -> Value {
    annotated(parked(dependent(kind, entries, "")), "waiting-for", "ConfigMap/n/gone: not found")
}

pub(super) fn owned_by(object: Value, kind: &str) -> Value {
    let uid = format!("{kind}/n/x");
    let owner = json!({"apiVersion": "apps/v1", "kind": kind, "name": "x", "uid": uid, "controller": true});
    merged(object, json!({"metadata": {"ownerReferences": [owner]}}))
}

/// The step in words: its write, its Event, whether it is confirmed, and when it is made again.
fn step(object: &Value, others: &[Value], memory: &Memory) -> String {
    let memory = Memory { was_reviewed: true, ..memory.clone() };
    let (record, decision) = (record(object), reconcile(&world(others), &record(object), &memory, at(1000)));
    let effects = decision.outcome.effects.iter().flat_map(|effect| {
        let whose = if effect.object.key == record.key { "" } else { " of its owner" };
        [
            Some(format!("{}{whose}", effect.action.purpose().word())),
            effect.event.as_ref().map(|(reason, _)| format!("{reason:?}")),
        ]
    });
    let words = effects.chain([
        (decision.confirm == Confirm::Everything).then(|| "confirmed".into()),
        decision.recheck_after.map(|after| format!("again in {after:?}")),
    ]);
    words.flatten().collect::<Vec<_>>().join(", ")
}

#[test]
fn a_parked_object_is_released_or_told_what_it_waits_for() {
    let going = |object| merged(object, json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}));
    let (fresh, late) = (Memory::default(), Memory { outdated_since: Some(at(0)), ..Memory::default() });
    let app = |entries| waiting("Deployment", entries);
    let in_a_loop = Memory { cycle: Some(Arc::new(Cycle(vec![ObjectKey::of(&app("x"))]))), ..late.clone() };
    let releasing =
        merged(dependent("Job", "cm/here", ""), json!({"metadata": {"labels": {"depends-on/parked": "releasing"}}}));
    let of_a_tenant = annotated(app("cm/other/db"), "requester", &user("tenant").to_mark());
    for (object, memory, expected) in [
        (app("cm/here"), &fresh, "release, Released, confirmed"),
        (app("cm/gone"), &fresh, ""),
        (app("cm/other"), &fresh, "again in 500ms"),
        (app("cm/other"), &late, "marks, Parked"),
        (app("job/broken"), &late, "marks, DependencyFailed"),
        (app("job/done for=failed"), &late, "marks, Skipped"),
        (app("cm/gone"), &in_a_loop, "marks, Cycle"),
        (app("cm/gone, job/done"), &fresh, "marks, confirmed"),
        (app("cm/gone fro=x"), &late, "marks, DependencyFailed"),
        (of_a_tenant, &late, "marks, Parked, again in 15s"),
        (annotated(app("cm/gone"), "bypass", "now"), &fresh, "release, Bypassed"),
        (annotated(app("cm/gone"), "mode", "warn"), &fresh, "release, Released, confirmed"),
        (going(waiting("ScaledObject", "cm/gone")), &fresh, "release, Released"),
        (going(waiting("HelmRelease", "cm/gone")), &fresh, ""),
        (merged(app("cm/gone"), json!({"spec": {"template": null}})), &late, "marks, NotInert"),
        (going(waiting("Pod", "cm/here")), &fresh, ""),
        (releasing, &fresh, "release"),
        (dependent("Deployment", "cm/gone", ""), &fresh, ""),
    ] {
        assert_eq!(step(&object, &[], memory), expected, "{object}");
    }
}

#[test]
fn a_gated_pod_follows_its_workload() {
    let by = json!({"by": "gate", "workload": {"group": "apps", "kind": "Deployment", "name": "x"}});
    let pod = annotated(owned_by(parked(object("Pod/n/p", json!({}))), "ReplicaSet"), "parked-by", &by.to_string());
    let set = owned_by(object("ReplicaSet/n/x", json!({})), "Deployment");
    for (row, owners, expected) in [
        ("released", vec![set.clone(), dependent("Deployment", "cm/here", "")], "release, confirmed"),
        ("parked", vec![set.clone(), waiting("Deployment", "cm/gone")], "again in 500ms"),
        ("being deleted", vec![set], "again in 500ms"),
    ] {
        assert_eq!(step(&pod, &owners, &Memory::default()), expected, "{row}");
    }
}

#[test]
fn a_workload_and_a_pod_of_its_earlier_template_do_not_write_in_turn() {
    let template = json!({"spec": {"template": {"metadata": {"annotations": {"depends-on": "job/other"}}}}});
    let mut set = merged(waiting("StatefulSet", "cm/gone"), template);
    let pod = owned_by(parked(dependent("Pod", "job/done", "")), "StatefulSet");
    let mut writes = 0;
    for _ in 0..5 {
        for object in [pod.clone(), set.clone()] {
            let step = reconcile(&world(&[set.clone()]), &record(&object), &Memory::default(), at(0)).outcome;
            for effect in step.effects.into_iter().filter(|it| it.object.key.kind.is_workload()) {
                match effect.action {
                    Action::Remember(met) => Marks { met, ..Marks::of(&set) }.write(&mut set),
                    Action::Mark(_, marks) => marks.write(&mut set),
                    _ => continue,
                }
                writes += 1;
            }
        }
    }
    assert_eq!((writes, Marks::of(&set).met.to_string().as_str()), (1, "Job/n/done for=ready"));
}
