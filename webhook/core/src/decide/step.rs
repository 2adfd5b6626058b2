//! What the controller is told to do about one object, and what it remembers of it.

use std::sync::Arc;

use jiff::Timestamp;

use super::answer::{Event, Reason};
use super::budget::Purpose;
use crate::graph::cycle::Cycle;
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
}

/// A write that a parked update of a workload needs, other than to its marks.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Upkeep {
    /// Scale the ReplicaSet that serves, if its controller cannot.
    Scale,
    /// Set `status.observedGeneration` back, since the status was written while depgate was down.
    Unobserve,
    /// Take the lock off this revision.
    Unlock,
}

impl Step {
    pub(super) fn release(record: &Arc<Record>, met: &Met, event: Option<Event>) -> Self {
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
