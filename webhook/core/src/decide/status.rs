//! A controller's write to the status of an object whose update is parked.

use serde_json::Value;

use super::answer::Admitted;
use crate::kube::object::{self, well_known};
use crate::kube::request::Request;
use crate::state::parking::Parking;

/// Keeps the status from saying that the parked version has been acted on.
///
/// Every tool waits while `observedGeneration` is behind. A StatefulSet with no pods calls its newest revision current,
/// and would make its next pod from that.
pub fn keep_behind(request: &Request) -> Admitted {
    let is_parked_update = |old: &&Value| Parking::of(old).is_some_and(|parking| parking.is_update());
    let Some(old) = request.old.as_ref().filter(is_parked_update) else { return Admitted::default() };
    let mut object = request.object.clone();
    let observed = |object: &Value| object["status"]["observedGeneration"].as_i64();
    if let Some(generation) = old["metadata"]["generation"].as_i64().filter(|it| observed(&object) >= Some(*it)) {
        let behind = observed(old).filter(|stored| *stored < generation).unwrap_or(generation.saturating_sub(1));
        object::set(&mut object, &["status", "observedGeneration"], behind.into());
    }
    let current = &old["status"]["currentRevision"];
    if request.key.kind == well_known::STATEFUL_SET && current.is_string() {
        object::set(&mut object, &["status", "currentRevision"], current.clone());
    }
    let patch = (object != request.object).then(|| json_patch::diff(&request.object, &object));
    Admitted { patch, ..Admitted::default() }
}
