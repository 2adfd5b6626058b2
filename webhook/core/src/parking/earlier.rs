//! Rewrites what format versions 1 and 2 parked by a stamp, a pause, a partition or a refused step.

use serde_json::{Value, json};

use super::label::Workload;
use super::state::{Kept, Mechanism, Parked, Parking};
use super::stored::{Marks, ParkedBy};
use super::version::Revision;
use super::ways::workload;
use super::{job, switch};
use crate::kube::object::well_known::JOB;
use crate::kube::object::{self, GroupKind, Owner, at};
use crate::spec::annotations::has_inherited_entries;

/// Version 2 put this label on the revisions that the policy kept from being stopped or reused.
pub const LOCKED: &str = "depends-on/locked";

/// `object` as it is parked today. No pod of it stops, and none starts.
pub fn migrated(object: &Value, revisions: &[Revision]) -> Value {
    let (kind, mark, mut marks) = (GroupKind::of(object), ParkedBy::of(object), Marks::of(object));
    let mut new = object.clone();
    undo_field(workload(&kind), &mark, &mut new);
    let since = marks.parking.as_ref().map_or("", |parking| parking.since(object)).into();
    marks.parking = match mark.serving {
        // It stood in for its deleted Deployment. Its gated pods have to go before its mark does.
        _ if has_inherited_entries(&kind, object) => {
            if Owner::of(object).is_none() && Revision::of(object).counts[0].max(Revision::of(object).replicas) > 0 {
                object::set(&mut new, &["spec", "replicas"], 0.into());
                return new;
            }
            marks.waiting_for.clear();
            None
        }
        None if kind == JOB => job::switches().into_iter().next().and_then(|it| switch::parking(it, object, None)),
        None => Some(Parking::new(Mechanism::Label(Kept::default()), None)),
        Some(serving) => {
            // A pause named the version by another hash, and let a returning ReplicaSet take the highest number.
            let rank = |it: &&Revision| (it.version == serving, it.replicas > 0, it.number);
            let revision = revisions.iter().filter(|it| it.is_released).max_by_key(rank);
            let mut parking = Parking::over(&new, revision.unwrap_or(&Revision::of(&json!({}))));
            if mark.path != ["spec", "paused"] {
                parking.what = Parked::Update { serving };
            }
            Some(Parking { since, ..parking })
        }
    };
    marks.parking.iter().for_each(|parking| parking.make_inert(&mut new));
    marks.squeeze_into(&new);
    marks.write(&mut new);
    new
}

/// `object` with nothing in its way, for a release by hand.
pub fn released(object: &Value, marks: &Marks) -> Value {
    let mut new = object.clone();
    undo_field(workload(&GroupKind::of(object)), &ParkedBy::of(object), &mut new);
    marks.write(&mut new);
    new
}

/// Only the three fields that those versions set are taken from the mark.
fn undo_field(workload: &dyn Workload, ParkedBy { path, was, .. }: &ParkedBy, object: &mut Value) {
    let strategy = workload.strategy_path();
    if *path == ["spec", "paused"] || *path == [&strategy[..], &["rollingUpdate", "partition"]].concat() {
        object::set_or_remove(object, path, Some(was).filter(|it| it.is_boolean() || it.is_u64()).cloned().into());
    } else if *path == strategy && !at(object, path).is_null() {
        object::set(object, path, json!({"type": was["type"]}));
    }
}
