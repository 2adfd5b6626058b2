//! Keeps depgate's marks true, whatever a request says of them.

use serde_json::Value;

use super::label::stamp;
use super::pod::gate_entries;
use super::state::{Mechanism, Parking};
use super::stored::{Marks, Met};
use super::ways::workload;
use crate::kube::object::{self, label, pod_template};
use crate::kube::request::Request;
use crate::spec::annotations::{has_entries, has_inherited_entries};
use crate::spec::keys;
use crate::spec::switches::Table;

/// The submitted object with depgate's marks as the stored object has them.
///
/// So a re-apply or a forged mark releases nothing, and an object restored from a backup is judged afresh.
pub fn with_true_marks(table: &Table, request: &Request) -> Value {
    let (kind, mut object) = (&request.key.kind, request.object.clone());
    let old = request.old.as_ref().unwrap_or(&Value::Null);
    let mut marks = Marks::of(old);
    marks.parking.take_if(|parking| !table.can_have_done(kind, parking));
    // Argo CD announces its sync again for a new spec, which may have to be parked itself.
    if marks.parking.as_ref().is_some_and(|it| it.by == Mechanism::ArgoSync) && request.changes_content(&object, None) {
        marks = marks.released();
    }
    match &mut marks.parking {
        Some(Parking { by: Mechanism::Switch(field), what, .. }) => field.follow(what, request),
        Some(parking) => keep_users_strategy(parking, request, &mut object),
        None => undo_submitted_parking(table, request, &mut object),
    }
    let are_needed = marks.parking.is_some()
        || marks.hand_back.is_some()
        || marks.followed && gate_entries(old).is_some()
        || has_entries(old) && has_entries(&object);
    if !are_needed {
        // The signal stays, because the pod's gate may not have read it yet.
        marks = Marks { signal: marks.signal, ..Marks::default() };
    }
    // The Job that it waited for is seldom in the backup.
    if request.is_restore() {
        marks.met = Met::of(&object);
    }
    // A PUT drops the stamp. That would change the pod template and restart every pod.
    if label(pod_template(kind, old), keys::STAMP).is_some() {
        stamp(&mut object);
    }
    marks.parking.iter().for_each(|parking| parking.make_inert(&mut object));
    marks.write(&mut object);
    object
}

fn keep_users_strategy(parking: &mut Parking, request: &Request, object: &mut Value) {
    let (workload, is_update) = (workload(&request.key.kind), parking.is_update());
    if let (Mechanism::Label(kept), true) = (&mut parking.by, is_update) {
        let meant = workload.meant_strategy(request, &kept.strategy);
        kept.strategy = workload.replaced(&meant);
        object::set_or_remove(object, &workload.strategy_path(), meant);
    }
}

fn undo_submitted_parking(table: &Table, request: &Request, object: &mut Value) {
    let kind = &request.key.kind;
    let is_in_force = |parking: &Parking| match parking.by {
        Mechanism::Gate { .. } => request.old.is_none(),
        Mechanism::ArgoSync => false,
        _ => table.can_have_done(kind, parking) && parking.is_inert(&request.object),
    };
    Parking::of(&request.object).filter(is_in_force).iter().for_each(|parking| parking.undo(object));
    if kind.is_workload() && !has_inherited_entries(kind, object) {
        workload(kind).unlabel(object);
    }
}
