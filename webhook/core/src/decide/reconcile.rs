//! The controller's step for one parked or followed object: release it, bring its marks up to date, or leave it.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::answer::{Event, Reason};
use super::budget::Purpose;
use super::decision::{Confirm, Decision, left_of};
use crate::evaluate::{Cause, Evaluation, Lineage, evaluate_record, met_for_workload, sentence};
use crate::graph::cycle::Cycle;
use crate::kube::object::Owner;
use crate::parking::sidecar::followed_signal;
use crate::spec::keys;
use crate::spec::policy::Policy;
use crate::state::marks::{Marks, Met, RELEASING};
use crate::state::parking::Parking;
use crate::state::record::Record;
use crate::state::world::World;

/// A new reason is written only once it has stood this long, so that the steps of a rollout cost no writes.
const MARK_DELAY: Duration = Duration::from_millis(500);
/// How often an entry that lacks a right is checked again.
const RIGHTS_RECHECK: Duration = Duration::from_secs(15);
/// The Event for an object that is released because it is being deleted.
pub const BEING_DELETED: &str = "it is being deleted, and its controller has to finalize it";
/// The reason on a ReplicaSet that is parked in the place of its Deployment.
const ORPHANED: &str =
    "its Deployment, which was deleted while parked; apply that again, or run `depgate release` on this";

/// What the controller remembers of one object between steps.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    /// The loop that the object is caught in.
    pub cycle: Option<Arc<Cycle>>,
    /// Since when each step has found its `depends-on/waiting-for` out of date.
    pub outdated_since: Option<Timestamp>,
}

/// The marks that an object is to have.
#[derive(Clone, Debug)]
pub struct Write {
    pub object: Arc<Record>,
    pub purpose: Purpose,
    pub marks: Marks,
}

/// What to do now. By default, nothing.
#[derive(Debug, Default)]
pub struct Step {
    /// To the object itself.
    pub write: Option<Write>,
    /// The Event that follows that write.
    pub event: Option<Event>,
    /// For a pod, a write to one of its owners.
    pub owner_write: Option<Write>,
    /// How the object is counted while it stays parked.
    pub waits_as: Option<Reason>,
    /// The Event that says why it was parked, for the first step on this object.
    pub first_event: Option<Event>,
    /// Whether a new reason is waiting out its delay.
    pub is_outdated: bool,
}

pub fn reconcile(world: &dyn World, record: &Arc<Record>, memory: &Memory, now: Timestamp) -> Decision<Step> {
    let marks = record.marks();
    let release =
        |reason: Reason, why: &str| Decision::new(Step::release(record, &marks.met, Some((reason, why.into()))));
    let Some((dependent, parking)) = record.dependent.as_deref().zip(record.parking()) else {
        return finish_release(record).map_or_else(|| follow(world, record), Decision::new);
    };
    match &dependent.policy {
        _ if record.terminating && matches!(parking, Parking::Field { .. }) => release(Reason::Released, BEING_DELETED),
        // A gated pod has nothing to finalize, and removing its gate would start it early.
        _ if record.terminating => Decision::new(Step::default()),
        Err(error) => {
            wait(record, Marks { waiting_for: error.0.clone(), ..marks }, Reason::DependencyFailed, memory, now)
        }
        Ok(Policy { bypass: Some(reason), .. }) => {
            release(Reason::Bypassed, &format!("released because depends-on is bypassed: {reason}"))
        }
        Ok(_) if marks.waiting_for == ORPHANED && record.owner.is_none() => {
            wait(record, marks, Reason::Parked, memory, now)
        }
        Ok(policy) => judge(world, record, policy, parking, memory, now),
    }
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
    let is_reverted = matches!(parking, Parking::Field { reverted: true, .. });
    let entries = if policy.waits() && !is_reverted { policy.entries_for(parking.is_update()) } else { &[] };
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
    let mut decision = if evaluation.holds() {
        let why = if entries.is_empty() { "it no longer waits for anything" } else { "its dependencies are ready" };
        Decision::new(Step::release(record, &met, has_events.then(|| (Reason::Released, why.into()))))
    } else {
        let (wanted, reason) = waiting_marks(world, record, &evaluation, lineage.as_ref(), memory);
        wait(record, Marks { met, ..wanted }, reason, memory, now)
    };
    if has_news {
        decision.confirm = Confirm::Everything;
    }
    decision.recheck_after = decision.recheck_after.or(evaluation.awaits_a_right().then_some(RIGHTS_RECHECK));
    let is_announced = has_events && !stored.waiting_for.is_empty();
    decision.outcome.first_event = is_announced.then(|| (reason_for(&evaluation), sentence(&stored.waiting_for)));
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
    if wanted.met == stored.met && wanted.parking == stored.parking {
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
    step.write = Some(Write { object: record.clone(), purpose: Purpose::Marks, marks: wanted });
    Decision::new(step)
}

/// Keeps the signal of a released pod current.
fn follow(world: &dyn World, pod: &Arc<Record>) -> Decision<Step> {
    let marks = pod.marks();
    let is_running = marks.followed && !pod.terminating && !pod.is_finished();
    let signal = is_running.then(|| followed_signal(world, pod)).flatten().filter(|signal| *signal != marks.signal);
    let write =
        signal.map(|signal| Write { object: pod.clone(), purpose: Purpose::Signal, marks: Marks { signal, ..marks } });
    Decision::confirmed_if(write.is_some(), Step { write, ..Step::default() })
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

impl Step {
    fn release(record: &Arc<Record>, met: &Met, event: Option<Event>) -> Self {
        let write = Write { object: record.clone(), purpose: Purpose::Release, marks: released_marks(record, met) };
        Self { write: Some(write), event, ..Self::default() }
    }
}

/// The marks of `record` after its release. The requester stays only where a later check needs one.
pub fn released_marks(record: &Record, met: &Met) -> Marks {
    let mut marks = Marks { met: met.clone(), ..record.marks().released() };
    let has_template_entries = record.dependent.as_ref().is_some_and(|dependent| dependent.has_template_entries);
    marks.requester.take_if(|_| !has_template_entries && !marks.protects && !marks.followed);
    marks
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
