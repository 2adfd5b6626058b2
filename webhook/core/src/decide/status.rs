//! A controller's write to the status of a parked object.

use serde_json::Value;
use smol_str::SmolStr;

use super::answer::Admitted;
use super::history::History;
use crate::kube::object::{self, well_known};
use crate::kube::request::Request;
use crate::parking::state::Parking;
use crate::parking::{deployment, stateful_set};
use crate::state::record::Record;
use crate::state::world::World;

/// Keeps the status from saying that the parked version has been acted on, or has failed. The counts stay as they are.
pub fn keep_behind(world: &dyn World, request: &Request) -> Admitted {
    let (kind, mut object) = (&request.key.kind, request.object.clone());
    let must_lag = |old: &&Value| Parking::of(old).is_some_and(|it| it.is_update() || kind.revision_kind().is_some());
    let Some(old) = request.old.as_ref().filter(must_lag) else { return Admitted::default() };
    // Every tool waits while this is behind.
    let observed = |object: &Value| object["status"]["observedGeneration"].as_i64();
    if let Some(generation) = old["metadata"]["generation"].as_i64().filter(|it| observed(&object) >= Some(*it)) {
        let behind = observed(old).filter(|stored| *stored < generation).unwrap_or(generation.saturating_sub(1));
        object::set(&mut object, &["status", "observedGeneration"], behind.into());
    }
    if *kind == well_known::DEPLOYMENT {
        deployment::stop_deadline(&mut object, old);
    } else if *kind == well_known::STATEFUL_SET {
        // With no pods it calls its newest revision current, and would make its next pod from that.
        let set = Record::of(request.key.clone(), old);
        let wanted = set.rollout().and_then(|it| current_revision(&History::of(world, &set, it).ok()?, &set));
        let current = wanted.map_or_else(|| old["status"]["currentRevision"].clone(), |name| name.as_str().into());
        object::set_or_remove(&mut object, &["status", "currentRevision"], current);
    }
    Admitted::changing(request, &object)
}

/// The revision from which a parked StatefulSet should make its pods, if its status names another.
pub(super) fn current_revision(history: &History<'_>, set: &Record) -> Option<SmolStr> {
    let parking = set.parking().filter(|_| set.key.kind == well_known::STATEFUL_SET)?;
    let stored = &set.rollout()?.current_revision;
    let is_sound = stateful_set::follows_current_revision(parking.labelled_update()?)
        && history.all().any(|(record, revision)| record.key.name == *stored && revision.is_released);
    Some(history.of_version(parking.serving()?)?.0.key.name.clone()).filter(|name| !is_sound && name != stored)
}
