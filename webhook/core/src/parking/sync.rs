//! How a sync is parked, and how Flux's own status comes to say so.

use jiff::Timestamp;
use serde_json::{Value, json};

pub use super::method::REFRESH;
use crate::kube::object::well_known::APPLICATION;
use crate::kube::object::{GroupKind, is_terminating};
use crate::spec::policy::Policy;
use crate::spec::switches::Table;
use crate::state::marks::Marks;
use crate::state::parking::{Parking, Update};
use crate::state::sync::WAITING_REASON;

/// The merge patch that parks the sync of `revision` on the stored `object`, unless that stands still anyway.
///
/// A Flux object is suspended, since it would try again and again, with an alert each time. Argo CD tries only once.
pub fn patch(table: &Table, object: &Value, revision: &str, waiting_for: &str, now: Timestamp) -> Option<Value> {
    let (kind, stored) = (GroupKind::of(object), Marks::of(object));
    Policy::of(object).ok().filter(|policy| policy.when.sync && stored.parking.is_none() && !is_terminating(object))?;
    let update = Update { since: format!("{now:.0}").into(), sync: revision.into(), returned: false };
    let parking = match table.parking_for(&kind, object, Some(object))? {
        _ if kind == APPLICATION => Parking::Step { serving: Some("sync".into()), update },
        // Its spec is the one in effect, which is what `reverted` says.
        Parking::Field { path, value, was, serving, .. } if was != value => {
            Parking::Field { path, value, was, serving, reverted: true, update }
        }
        _ => return None,
    };
    let mut patch = json!({"metadata": {"resourceVersion": object["metadata"]["resourceVersion"]}});
    parking.make_inert(&mut patch);
    let (waiting_for, passed) = (waiting_for.into(), String::new());
    let mut marks = Marks { parking: Some(parking), hand_back: None, waiting_for, passed, ..stored.clone() };
    marks.squeeze_into(object);
    Some(stored.patch_with(&marks, patch))
}

/// The conditions of a Flux `object`, with `Ready` saying `message`.
pub fn conditions_with(object: &Value, message: &str, now: Timestamp) -> Vec<Value> {
    let mut conditions = object["status"]["conditions"].as_array().cloned().unwrap_or_default();
    let old = conditions.extract_if(.., |each| each["type"] == "Ready").last().filter(|old| old["status"] == "False");
    conditions.push(json!({
        "type": "Ready",
        "status": "False",
        "reason": WAITING_REASON,
        "message": message,
        "observedGeneration": object["metadata"]["generation"],
        "lastTransitionTime": old.map_or_else(|| format!("{now:.0}").into(), |old| old["lastTransitionTime"].clone()),
    }));
    conditions
}
