//! What the controller does for a workload, and for its locked revisions, around a parked update.

use std::time::Duration;

use jiff::Timestamp;

use super::decision::{Decision, left_of};
use super::step::{Memory, Step, Upkeep};
use crate::kube::object::well_known;
use crate::kube::query::Query;
use crate::state::parking::Parking;
use crate::state::record::Record;
use crate::state::verdict::SCALED_TO_ZERO;
use crate::state::world::World;

/// A lock is set before its update is stored. No request takes this long, so after it the update is not coming.
const LOCK_GRACE: Duration = Duration::from_secs(70);

/// For a workload that stays parked.
pub fn while_parked(world: &dyn World, workload: &Record) -> Vec<Upkeep> {
    let Some((rollout, parking)) = workload.rollout().zip(workload.parking()) else { return Vec::new() };
    let has_no_replicas = || {
        let sets = world.find(&Query::all(well_known::REPLICA_SET, Some(&workload.key.namespace))).unwrap_or_default();
        let mut own = sets.iter().filter(|set| set.owner.as_ref().is_some_and(|owner| owner.uid == workload.uid));
        own.all(|set| set.readiness.reason == SCALED_TO_ZERO)
    };
    let may_be_stuck = match parking {
        Parking::Step { update, .. } if workload.key.kind == well_known::DEPLOYMENT => {
            update.returned || rollout.replicas > 0 && has_no_replicas()
        }
        _ => false,
    };
    may_be_stuck.then_some(Upkeep::Scale).into_iter().chain(rollout.is_observed.then_some(Upkeep::Unobserve)).collect()
}

/// For a revision with this `lock`: it goes once the workload has moved past that version and is not parked.
pub fn unlock(world: &dyn World, revision: &Record, lock: &str, memory: &Memory, now: Timestamp) -> Decision<Step> {
    let owner = revision.owner.as_ref().map(|owner| world.get(&owner.key(&revision.key.namespace)));
    let Ok(workload) = owner.transpose().map(Option::flatten) else { return Decision::new(Step::default()) };
    let number = |version: &str| version.parse::<u64>().unwrap_or(0);
    let grace = match workload {
        Some(workload) if workload.rollout().is_some() => return Decision::new(Step::default()),
        Some(workload) if number(&workload.version) <= number(lock) => {
            left_of(LOCK_GRACE, memory.outdated_since.unwrap_or(now), now)
        }
        _ => Duration::ZERO,
    };
    if grace.is_zero() {
        return Decision::confirmed_if(true, Step { upkeep: vec![Upkeep::Unlock], ..Step::default() });
    }
    Decision { recheck_after: Some(grace), ..Decision::new(Step { is_outdated: true, ..Step::default() }) }
}
