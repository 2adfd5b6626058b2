//! What the controller is told to do about one object, and what it remembers of it.

use std::sync::Arc;

use jiff::Timestamp;
use smol_str::SmolStr;

use super::answer::{Event, Reason};
use super::budget::Purpose;
use crate::graph::cycle::Cycle;
use crate::kube::object::well_known::HELM_RELEASE;
use crate::state::marks::{Marks, Met};
use crate::state::record::Record;

/// What the controller remembers of one object between steps.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    /// The loop that the object is caught in.
    pub cycle: Option<Arc<Cycle>>,
    /// Since when each step has found its `depends-on/waiting-for`, or its lock, out of date.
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
    /// Set once its deadline has passed. The Event is written once for each wait.
    pub timed_out: Option<Event>,
    /// Whether this step ends the wait because of that deadline.
    pub ends_by_timeout: bool,
    pub upkeep: Vec<Upkeep>,
    /// The revision of a sync, and the Applications that Argo CD should look at again because of it.
    pub refresh: Option<(SmolStr, Vec<Arc<Record>>)>,
}

/// A write that a parked update or sync needs, other than to its marks.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Upkeep {
    /// Scale the ReplicaSet that serves, if its controller cannot.
    Scale,
    /// Set `status.observedGeneration` back, since the status was written while depgate was down.
    Unobserve,
    /// Take the lock off this revision.
    Unlock,
    /// Make the `Ready` condition of a Flux object say what it waits for.
    Report,
}

impl Step {
    pub(super) fn release(record: &Arc<Record>, met: &Met, event: Option<Event>) -> Self {
        let write = Write { object: record.clone(), purpose: Purpose::Release, marks: released_marks(record, met) };
        Self { write: Some(write), event, ..Self::default() }
    }

    /// A release ahead of the entries.
    pub(super) fn force(record: &Arc<Record>, met: &Met, event: Option<Event>) -> Self {
        let write = Write { object: record.clone(), purpose: Purpose::Release, marks: forced_marks(record, met) };
        Self { write: Some(write), event, ..Self::default() }
    }
}

/// The marks of `record` after its release. The requester stays only where a later check needs one.
pub fn released_marks(record: &Record, met: &Met) -> Marks {
    let mut marks = Marks { met: met.clone(), ..record.marks().released() };
    let has_template_entries = record.dependent.as_ref().is_some_and(|dependent| dependent.has_template_entries);
    let syncs = record.policy().is_some_and(|policy| policy.when.sync);
    marks.requester.take_if(|_| !has_template_entries && !marks.protects && !marks.followed && !syncs);
    marks
}

/// The same for a release ahead of the entries. The sync that follows would be refused, so it gets a pass.
pub fn forced_marks(record: &Record, met: &Met) -> Marks {
    let syncer = record.syncer().filter(|_| record.policy().is_some_and(|policy| policy.when.sync));
    // What its user has suspended may be resumed much later.
    let passed = match syncer.zip(record.parking().filter(|parking| !parking.is_also_users())) {
        Some((syncer, _)) if record.key.kind == HELM_RELEASE => syncer.next_upgrade(),
        Some((_, parking)) => parking.sync().unwrap_or_default().to_owned(),
        None => String::new(),
    };
    Marks { passed, ..released_marks(record, met) }
}
