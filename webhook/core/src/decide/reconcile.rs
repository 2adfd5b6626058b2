//! The controller's step for one parked or followed object: release it, bring its marks up to date, or leave it.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::answer::Reason;
use super::budget::Purpose;
use super::deadline::Deadline;
use super::decision::{Confirm, Decision, left_of};
use super::follow::follow;
use super::step::{Memory, Step, Write};
use super::{advice, sync, upkeep};
use crate::evaluate::{
    Cause, Commit, Evaluation, Lineage, evaluate_record, exempting_owner, is_enforced_in, is_same_wait,
    met_for_workload, sentence,
};
use crate::kube::object::Owner;
use crate::spec::keys;
use crate::spec::policy::{Policy, for_a_return};
use crate::state::marks::{Marks, Met, RELEASING};
use crate::state::parking::Parking;
use crate::state::record::Record;
use crate::state::world::World;

/// A new reason is written only once it has stood this long, so that the steps of a rollout cost no writes.
const MARK_DELAY: Duration = Duration::from_millis(500);
/// How often an entry that lacks a right is checked again.
const RIGHTS_RECHECK: Duration = Duration::from_secs(15);
/// Argo CD can drop a request for a refresh that arrives during another, so one without effect is repeated.
const REFRESH_RECHECK: Duration = Duration::from_secs(2);
/// The Event for an object that is released because it is being deleted.
pub const BEING_DELETED: &str = "it is being deleted, and its controller has to finalize it";
/// The reason on a ReplicaSet that is parked in the place of its Deployment.
const ORPHANED: &str =
    "its Deployment, which was deleted while parked; apply that again, or run `depgate release` on this";

/// The step for a parked object, a followed pod or a locked revision.
pub fn reconcile(world: &dyn World, record: &Arc<Record>, memory: &Memory, now: Timestamp) -> Decision<Step> {
    if let Some(lock) = record.labels.get(keys::LOCKED).filter(|_| record.parking().is_none()) {
        return upkeep::unlock(world, record, lock, memory, now);
    }
    let marks = record.marks();
    let Some((dependent, parking)) = record.dependent.as_deref().zip(record.parking()) else {
        return finish_release(record).map_or_else(|| follow(world, record, now), Decision::new);
    };
    let bypassed = |reason: &str| {
        let why = format!("released because depends-on is bypassed: {reason}");
        Step::force(record, &marks.met, Some((Reason::Bypassed, why)))
    };
    let is_enforced = is_enforced_in(world, &record.key.namespace);
    match dependent.policy.as_ref().map(|policy| policy.at(now)) {
        _ if record.terminating && matches!(parking, Parking::Field { .. }) => {
            Decision::new(Step::release(record, &marks.met, Some((Reason::Released, BEING_DELETED.into()))))
        }
        // A gated pod has nothing to finalize, and removing its gate would start it early.
        _ if record.terminating => Decision::new(Step::default()),
        Ok(ref policy) if let Some(reason) = &policy.bypass => Decision::new(bypassed(reason)),
        _ if world.config().audit.covers(&record.key.namespace) => {
            Decision::new(Step::force(record, &marks.met, Some((Reason::Released, "audit is on here".into()))))
        }
        _ if is_enforced == Ok(false) => {
            let why = "its namespace lacks the labels in namespaceLabels";
            Decision::confirmed_if(true, Step::force(record, &marks.met, Some((Reason::Released, why.into()))))
        }
        // Where no webhook looks, anyone can write marks, so they count only once the namespace is known.
        _ if is_enforced.is_err() => Decision::new(Step { waits_as: Some(Reason::Parked), ..Step::default() }),
        _ if let Some(reason) = exemption_by_owner(world, record, now) => {
            Decision::confirmed_if(true, bypassed(&reason))
        }
        Err(error) => {
            wait(record, Marks { waiting_for: error.0.clone(), ..marks.clone() }, Reason::DependencyFailed, memory, now)
        }
        Ok(_) if marks.waiting_for == ORPHANED && record.owner.is_none() => {
            wait(record, marks.clone(), Reason::Parked, memory, now)
        }
        Ok(policy) => judge(world, record, &policy, parking, memory, now),
    }
}

/// Why a workload lets its pod or Job go. A pod with no entries of its own is released with its workload instead.
fn exemption_by_owner(world: &dyn World, record: &Record, now: Timestamp) -> Option<String> {
    let has_own_wait = record.dependent.as_ref()?.policy.as_ref().map_or(true, |own| !own.entries.is_empty());
    has_own_wait.then(|| exempting_owner(world, record)?.exemption(now))?
}

/// Releases a parked object if its entries hold, and says what it waits for if they do not.
fn judge(
    world: &dyn World,
    record: &Arc<Record>,
    policy: &Policy,
    parking: &Parking,
    memory: &Memory,
    now: Timestamp,
) -> Decision<Step> {
    // A later mutating webhook may have turned the submitted template into the one that is serving.
    let is_serving = record.rollout().is_some_and(|rollout| parking.serving() == Some(&rollout.version));
    let is_reverted =
        is_serving || parking.is_only_refused() || matches!(parking, Parking::Field { reverted: true, .. });
    let pending = Commit::pending(world, record);
    let commit = pending.as_ref().ok().and_then(Option::as_ref);
    let entries = match policy.waits() {
        true if parking.sync().is_some() && !matches!(pending, Ok(None)) => &policy.entries,
        true if !is_reverted => policy.entries_for(parking.is_update()),
        _ => &[],
    };
    let entries =
        &if parking.update().is_some_and(|update| update.returned) { for_a_return(entries) } else { entries.into() };
    let (mut evaluation, lineage) = evaluate_record(world, record, entries);
    evaluation.suggest(world, &record.key);
    let stored = record.marks();
    let has_news = evaluation.holds() || !evaluation.met.0.is_subset(&stored.met.0);
    let met = match &lineage {
        Some(_) => evaluation.met.clone(),
        None if entries.is_empty() => stored.met.clone(),
        None => Met(&evaluation.met.0 | &met_for_workload(world.catalog(), record, entries).0),
    };
    // A pod that only waits for its workload has no Events of its own.
    let has_events = !policy.entries.is_empty() || !matches!(parking, Parking::Gate { workload: Some(_), .. });
    let owner_write =
        lineage.as_ref().and_then(|lineage| park_orphan(lineage, record).or_else(|| remember(lineage, &met)));
    // A pod's own deadline does not take it past its parked workload.
    let is_own_wait = !evaluation.holds() && lineage.as_ref().is_none_or(|lineage| lineage.blocker.is_none());
    let deadline = Deadline::of(record, policy, now).filter(|_| is_own_wait);
    let passed = deadline.filter(Deadline::has_passed);
    let mut decision = if evaluation.holds() {
        let why = if entries.is_empty() { "it no longer waits for anything" } else { "its dependencies are ready" };
        Decision::new(Step::release(record, &met, has_events.then(|| (Reason::Released, why.into()))))
    } else if passed.is_some_and(|deadline| deadline.releases) {
        Decision::new(Step { ends_by_timeout: true, ..Step::force(record, &met, None) })
    } else {
        let (mut wanted, reason) = waiting_marks(world, record, &evaluation, lineage.as_ref(), memory);
        // The mark follows the source, since a release by hand lets through the revision that it names.
        let is_new = |commit: &&Commit| record.syncer().is_some_and(|syncer| !syncer.is_at(&commit.revision));
        wanted.parking.iter_mut().zip(commit.filter(is_new)).for_each(|(parking, it)| parking.set_sync(&it.revision));
        let mut decision = wait(record, Marks { met, ..wanted }, reason, memory, now);
        decision.outcome.upkeep = upkeep::while_parked(world, record);
        sync::keep_up(&mut decision.outcome, record, commit, &evaluation);
        decision
    };
    if has_news {
        decision.confirm = Confirm::Everything;
    }
    let rechecks = [
        decision.recheck_after,
        evaluation.awaits_a_right().then_some(RIGHTS_RECHECK),
        commit.and_then(|commit| commit.lapses_in),
        decision.outcome.refresh.as_ref().map(|_| REFRESH_RECHECK),
    ];
    decision.recheck_after =
        rechecks.into_iter().flatten().chain(deadline.map(|it| it.left).filter(|_| passed.is_none())).min();
    decision.outcome.timed_out = passed.map(|it| it.event(&evaluation.public_message(world, &record.key.namespace)));
    let side_effect = advice::side_effect(world.config(), &record.key, parking).map(|words| format!("; {words}"));
    let first_words = || sentence(&stored.waiting_for) + &side_effect.unwrap_or_default();
    let is_announced = has_events && !stored.waiting_for.is_empty();
    decision.outcome.first_event = is_announced.then(|| (reason_for(&evaluation), first_words()));
    decision.outcome.owner_write = owner_write;
    decision
}

fn waiting_marks(
    world: &dyn World,
    record: &Record,
    unmet: &Evaluation,
    lineage: Option<&Lineage>,
    memory: &Memory,
) -> (Marks, Reason) {
    let home = &record.key.namespace;
    let mut marks = Marks { waiting_for: unmet.public_mark(world, home), ..record.marks() };
    // A pod remembers the parked owner that it waits for, which changes when that is orphaned or adopted.
    if let Some((Parking::Gate { workload, .. }, lineage)) = marks.parking.as_mut().zip(lineage)
        && lineage.blocker.as_ref().is_some_and(|blocker| blocker.cause == Cause::Progressing)
    {
        *workload = Some(Owner { uid: "".into(), ..lineage.workload.clone() });
    }
    let Some(cycle) = &memory.cycle else { return (marks, reason_for(unmet)) };
    let path = cycle.path(&record.key, &|key| key.namespace == *home);
    (Marks { waiting_for: format!("dependency cycle: {path}\n{}", marks.waiting_for), ..marks }, Reason::Cycle)
}

/// Leaves the object parked, with the `wanted` marks. A change of the reason alone is written after a delay.
fn wait(record: &Arc<Record>, mut wanted: Marks, reason: Reason, memory: &Memory, now: Timestamp) -> Decision<Step> {
    let (stored, mut step) = (record.marks(), Step { waits_as: Some(reason), ..Step::default() });
    let is_new_reason = wanted.waiting_for != stored.waiting_for;
    let is_only_reason = wanted.met == stored.met && wanted.parking == stored.parking;
    if is_only_reason {
        let delay = left_of(MARK_DELAY, memory.outdated_since.unwrap_or(now), now);
        step.is_outdated = is_new_reason;
        if !is_new_reason || !delay.is_zero() {
            return Decision { recheck_after: is_new_reason.then_some(delay), ..Decision::new(step) };
        }
    }
    if matches!(wanted.parking, Some(Parking::Gate { sidecar: true, .. })) {
        wanted.signal = sentence(&wanted.waiting_for);
    }
    step.event = is_new_reason.then(|| (reason, sentence(&wanted.waiting_for)));
    let is_wording = is_only_reason && is_same_wait(&wanted.waiting_for, &stored.waiting_for);
    let purpose = if is_wording { Purpose::Wording } else { Purpose::Marks };
    step.write = Some(Write { object: record.clone(), purpose, marks: wanted });
    Decision::new(step)
}

/// A release that was cut off between its two writes is taken up again.
fn finish_release(record: &Arc<Record>) -> Option<Step> {
    (record.labels.get(keys::PARKED) == Some(RELEASING)).then(|| Step::release(record, &record.marks().met, None))
}

/// Keeps on a workload the run-once entries that one of its pods has met, for the pods to come.
pub fn remember(lineage: &Lineage, met: &Met) -> Option<Write> {
    let workload = lineage.top_workload()?;
    let known = &workload.dependent.as_ref().filter(|its| !met.0.is_subset(&its.met.0))?.met;
    let marks = Marks { met: Met(&known.0 | &met.0), ..workload.marks() };
    Some(Write { object: workload.clone(), purpose: Purpose::Met, marks })
}

/// An orphaned ReplicaSet would replace its gated pods with ones that start, so it is parked itself.
fn park_orphan(lineage: &Lineage, pod: &Record) -> Option<Write> {
    let set = lineage.orphaned_replica_set(pod)?;
    let marks = Marks { parking: Some(Parking::Stamp), waiting_for: ORPHANED.into(), ..set.marks() };
    Some(Write { object: set.clone(), purpose: Purpose::Marks, marks })
}

fn reason_for(evaluation: &Evaluation) -> Reason {
    if evaluation.is_blocked_by(&[Cause::Skipped]) {
        Reason::Skipped
    } else if evaluation.is_blocked_by(&[Cause::Failed, Cause::Skipped]) {
        Reason::DependencyFailed
    } else {
        Reason::Parked
    }
}
