//! Counts what really happened in a run, since one in which nothing did would pass too.

use super::history::History;
use super::submission::submissions;
use crate::model::{Intent, Kind, Reference};

/// Each list has the kind of the workload, once for each time.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Census {
    /// New pod templates that took the place of a released one.
    pub upgrades: Vec<Kind>,
    /// Of those, the ones that were parked first.
    pub parked_upgrades: Vec<Kind>,
    /// Returns to a released pod template that took effect.
    pub rollbacks: Vec<Kind>,
    /// Changes of the replicas, or of a Job's parallelism.
    pub scalings: Vec<Kind>,
    /// Of those, the ones of a parked workload.
    pub parked_scalings: Vec<Kind>,
    /// Pods that a sidecar gate held back and then let start.
    pub sidecar_waits: usize,
    /// Submissions that were stored while a Helm release was not ready, were parked, and took effect later.
    pub helm_waits: usize,
}

/// Goes by what was stored, and not by what was planned.
pub fn census(history: &History, intents: &[Intent]) -> Census {
    let mut census = Census::default();
    for intent @ Intent { key, .. } in intents {
        for submission in submissions(history, key).iter().filter(|submission| submission.effect.is_some()) {
            let was_parked = submission.first.is_waiting;
            let is_upgrade = key.kind.rolls() && submission.is_update && !submission.is_return;
            census.upgrades.extend(is_upgrade.then_some(key.kind));
            census.parked_upgrades.extend((is_upgrade && was_parked).then_some(key.kind));
            census.rollbacks.extend(submission.is_return.then_some(key.kind));
            census.sidecar_waits += usize::from(was_parked && intent.has_sidecar() && !submission.first.is_gated);
            let mut releases = intent.entries.iter().filter(|entry| matches!(entry[..], [Reference::Release(..)]));
            census.helm_waits += usize::from(was_parked && releases.any(|it| !history.holds_at(it, submission.stored)));
        }
        for pair in history.changes(key).windows(2) {
            let [(_, Some(old)), (_, Some(new))] = pair else { continue };
            // A parked Job's parallelism is depgate's, and its later versions change nothing else.
            if key.kind.scales() && old.size != new.size || key.kind == Kind::Job && old.version != new.version {
                census.scalings.push(key.kind);
                census.parked_scalings.extend(new.is_waiting.then_some(key.kind));
            }
        }
    }
    census
}
