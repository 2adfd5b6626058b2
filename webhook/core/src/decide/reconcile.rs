//! The controller's step for one parked object, followed pod or labelled revision.

use std::sync::Arc;

use jiff::Timestamp;

use super::answer::Reason;
use super::decision::Decision;
use super::effect::{Action, Effect};
use super::follow::{follow, stop_following};
use super::history::is_left_over;
use super::parked;
use super::step::{Memory, Outcome, Step};
use crate::evaluate::{exempting_owner, is_reviewed};
use crate::parking::flux;
use crate::parking::state::{Mechanism, Parking};
use crate::spec::keys;
use crate::state::record::{Dependent, Record};
use crate::state::world::World;

/// The Event for an object that is released because it is being deleted.
pub const BEING_DELETED: &str = "it is being deleted, and its controller has to finalize it";
const NOT_REVIEWED: &str = "nothing waits here any more: audit is on, or its namespace or API group is left out";

pub fn reconcile(world: &dyn World, record: &Arc<Record>, memory: &Memory, now: Timestamp) -> Decision<Step> {
    let is_forged = record.parking().is_some_and(|it| !world.config().parking.can_have_done(&record.key.kind, it));
    let parked = record.dependent.as_deref().zip(record.parking());
    match is_reviewed(world, record) {
        _ if is_forged => Decision::new(Outcome::Ignored.into()),
        // Where no webhook looks, anyone can write marks.
        Err(_) => Decision::new(Outcome::Ignored.into()),
        Ok(false) if !memory.was_reviewed => Decision::new(Outcome::Ignored.into()),
        _ if parked.is_none() && record.revision.is_some() && record.labels.get(keys::UNRELEASED).is_some() => {
            let delete = is_left_over(world, record).then(|| Effect::new(record, Action::Delete));
            Decision::confirmed_if(delete.is_some(), Step::free(delete))
        }
        _ if record.dependent.as_ref().is_some_and(|dependent| dependent.is_releasing) => {
            Decision::new(Step::free([Effect::release(record, &record.marks().met)]))
        }
        Ok(false) => Decision::confirmed_if(true, let_go(record)),
        Ok(true) => match parked {
            Some((dependent, parking)) => while_parked(world, record, dependent, parking, memory, now),
            None => follow(world, record, memory, now),
        },
    }
}

/// Ends the wait of an object that depgate has stopped reviewing, as when `audit` is turned on.
fn let_go(record: &Arc<Record>) -> Step {
    Step::free(match record.parking().map(|parking| &parking.by) {
        Some(Mechanism::Gate { .. }) if record.terminating => None,
        Some(_) => Some(Effect::force(record, &record.marks().met).then((Reason::Released, NOT_REVIEWED.into()))),
        None => stop_following(record),
    })
}

fn while_parked(
    world: &dyn World,
    record: &Arc<Record>,
    Dependent { depends_on, met, .. }: &Dependent,
    parking: &Parking,
    memory: &Memory,
    now: Timestamp,
) -> Decision<Step> {
    let bypassed = |reason: &str| {
        let why = format!("released because depends-on is bypassed: {reason}");
        Step::free([Effect::force(record, met).then((Reason::Bypassed, why))])
    };
    // Flux may have seen it suspended already, so that is released when Flux lets go of it.
    let must_finalize = matches!(parking.by, Mechanism::Switch(_)) && !flux::cleans_up(&record.key.kind);
    match depends_on.as_ref().map(|depends_on| depends_on.at(now)) {
        _ if record.terminating && must_finalize => {
            Decision::new(Step::free([Effect::release(record, met).then((Reason::Released, BEING_DELETED.into()))]))
        }
        Ok(ref depends_on)
            if let Some(reason) = depends_on
                .bypass
                .as_ref()
                .filter(|_| !record.terminating || matches!(parking.by, Mechanism::Switch(_))) =>
        {
            Decision::new(bypassed(reason))
        }
        // A release would only start it early.
        _ if record.terminating => Decision::new(Outcome::Free.into()),
        _ if parking.by == Mechanism::Unmigrated => Decision::new(Outcome::Unmigrated.into()),
        _ if let Some(reason) = exemption_by_owner(world, record, now) => {
            Decision::confirmed_if(true, bypassed(&reason))
        }
        Err(error) => parked::unreadable(record, error, memory, now),
        Ok(depends_on) => parked::judge(world, record, &depends_on, parking, memory, now),
    }
}

/// Why a workload lets its pod or Job go. A pod with no entries of its own is released with its workload instead.
fn exemption_by_owner(world: &dyn World, record: &Record, now: Timestamp) -> Option<String> {
    let has_own_wait = record.dependent.as_ref()?.depends_on.as_ref().map_or(true, |own| !own.entries.is_empty());
    has_own_wait.then(|| exempting_owner(world, record)?.exemption(now))?
}
