//! What a parked workload needs that its controller cannot do, or could not while depgate was down.

use std::sync::Arc;

use serde_json::json;

use super::effect::{Action, Effect};
use super::history::History;
use super::status::current_revision;
use crate::kube::object::well_known::DEPLOYMENT;
use crate::parking::deployment::{top_up, true_counts};
use crate::state::record::Record;
use crate::state::world::World;

/// A write to the status also wakes the workload's controller, which may have backed off.
pub fn repairs(world: &dyn World, workload: &Arc<Record>) -> Vec<Effect> {
    let parked = workload.rollout().zip(workload.parking()).filter(|_| workload.key.kind.revision_kind().is_some());
    let Some((rollout, parking)) = parked else { return Vec::new() };
    let (mut effects, mut status) = (Vec::new(), rollout.is_status_ahead.then(|| json!({})));
    match parking.labelled_update().and_then(|_| History::of(world, workload, rollout).ok()) {
        Some(history) if workload.key.kind == DEPLOYMENT => {
            let sets = history.all().map(|(_, revision)| revision);
            let scale = |(set, serving)| {
                Some(Effect::new(set, Action::Patch(top_up(serving, sets.clone(), rollout.replicas)?)))
            };
            effects.extend(history.serving(parking).and_then(scale));
            status = true_counts(sets, rollout.counts).or(status);
        }
        Some(history) if let Some(name) = current_revision(&history, workload) => {
            status = Some(json!({"currentRevision": name}))
        }
        _ => {}
    }
    if let Some(mut status) = status {
        status["observedGeneration"] = rollout.generation.saturating_sub(1).into();
        effects.push(Effect::new(workload, Action::PatchStatus(status)));
    }
    // Its watch may lag behind a release, after which the rollout is the controller's again.
    let is_current = || world.get(&workload.key).is_ok_and(|now| now.is_some_and(|now| now.parking() == Some(parking)));
    if effects.is_empty() || is_current() { effects } else { Vec::new() }
}
