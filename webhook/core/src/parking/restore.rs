//! Keeps depgate's marks true, whatever a request says of them.

use serde_json::Value;

use super::method::{fingerprint, is_our_gate, is_stamped, stamp};
use super::{intent, rollout};
use crate::kube::object::well_known;
use crate::kube::request::Request;
use crate::spec::annotations::has_entries;
use crate::state::marks::{Marks, Met};
use crate::state::parking::{Parking, gate_entries};

/// The submitted object with depgate's marks as the stored object has them.
///
/// So a re-apply or a forged mark releases nothing, and an object restored from a backup is judged afresh.
pub fn with_true_marks(request: &Request) -> Value {
    let mut object = request.object.clone();
    let old = request.old.as_ref().unwrap_or(&Value::Null);
    let mut marks = Marks::of(old);
    // Argo CD announces its sync again for a new spec, which may have to be parked itself.
    if marks.parking.as_ref().is_some_and(Parking::is_only_refused) && request.changes_content(&object, None) {
        marks = marks.released();
    }
    if marks.parking.is_none() {
        undo_submitted_parking(&mut object, request.old.is_none());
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
    if is_stamped(old) {
        stamp(&mut object);
    }
    if let Some(parking) = marks.parking.as_mut().filter(|_| request.key.kind == well_known::STATEFUL_SET) {
        *parking = rollout::with_meant_strategy(parking, request).unwrap_or_else(|| parking.clone());
    } else if let Some(Parking::Field { path, value, was, serving, reverted, .. }) = &mut marks.parking {
        if let Some(wanted) = intent::stated_value(request, path, value) {
            *was = wanted;
        }
        *reverted = serving.as_ref().is_some_and(|serving| *serving == fingerprint(&object, path));
    }
    marks.parking.iter().for_each(|parking| parking.make_inert(&mut object));
    marks.write(&mut object);
    object
}

fn undo_submitted_parking(object: &mut Value, is_create: bool) {
    match Parking::of(object) {
        Some(field @ Parking::Field { .. }) if field.is_in_force(object) => field.undo_field(object),
        Some(Parking::Gate { .. }) if is_create => {
            if let Some(Value::Array(gates)) = object.pointer_mut("/spec/schedulingGates") {
                gates.retain(|gate| !is_our_gate(gate));
            }
        }
        _ => {}
    }
}
