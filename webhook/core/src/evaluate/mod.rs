//! Do a dependent's entries hold? If not, what blocks each, and why?

mod lineage;
mod met;
mod reference;
pub(crate) mod release;
mod report;
mod stall;
mod standing;
mod suggest;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use self::lineage::Lineage;
pub use self::met::{met_for_pods, optimistic_met};
pub use self::report::{Visible, sentence};
pub use self::standing::{Standing, standing};
use crate::bind::Home;
use crate::grammar::Entry;
use crate::labels::Labels;
use crate::object::ObjectKey;
use crate::record::{Met, Record};
use crate::request::User;
use crate::world::World;

/// The object whose entries are evaluated.
#[derive(Clone, Debug)]
pub struct Subject {
    /// The dependent.
    pub key: ObjectKey,
    /// Its labels, for `same=`.
    pub labels: Labels,
    /// The dependent, or for a pod the workload that made it. It gives bare names their kind.
    pub author: ObjectKey,
    /// The run-once references met before.
    pub met: Met,
    /// Whose rights its entries need; None where admission has checked all there is to check.
    pub requester: Option<Arc<User>>,
}

impl Subject {
    /// A record, speaking for itself.
    pub fn of(record: &Record) -> Self {
        let met = record.dependent.as_ref().map(|dependent| dependent.met.clone()).unwrap_or_default();
        let requester = record.dependent.as_ref().and_then(|dependent| dependent.requester.clone());
        Self { key: record.key.clone(), labels: record.labels.clone(), author: record.key.clone(), met, requester }
    }

    /// What its short references are relative to.
    pub fn home(&self) -> Home<'_> {
        Home { namespace: &self.key.namespace, kind: &self.author.kind }
    }

    /// Whether `key` is the dependent itself, which no selector matches.
    pub fn is(&self, key: &ObjectKey) -> bool {
        *key == self.key || *key == self.author
    }
}

/// Why a reference does not hold.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Cause {
    /// The object is there and on its way.
    Progressing,
    /// The object, or its kind, is not there.
    Absent,
    /// The object is at another `same=` version.
    OtherVersion,
    /// The object has failed. It may yet recover.
    Failed,
    /// The object ended with the other outcome.
    Skipped,
    /// depgate cannot tell.
    Unknown,
}

/// One alternative that does not hold.
#[derive(Clone, Debug)]
pub struct Blocker {
    /// What is waited for: `Deployment/infra/db`.
    pub title: String,
    /// The class of the reason.
    pub cause: Cause,
    /// `1 of 3 replicas available`.
    pub reason: String,
    /// The objects that the reason tells of; only who may see them all gets it.
    pub sources: Vec<ObjectKey>,
    /// The objects that are there and do not yet meet the goal.
    pub laggards: Vec<Arc<Record>>,
    /// The named object that is not there.
    pub missing: Option<ObjectKey>,
    /// Objects that may have been meant instead, best first, each with the entry that would name it.
    pub suggestions: Vec<(ObjectKey, String)>,
}

impl Blocker {
    /// A blocker whose reason tells of no object.
    pub fn new(title: impl ToString, cause: Cause, reason: impl ToString) -> Self {
        Self {
            title: title.to_string(),
            cause,
            reason: reason.to_string(),
            sources: Vec::new(),
            laggards: Vec::new(),
            missing: None,
            suggestions: Vec::new(),
        }
    }
}

/// The state of a dependent's entries.
#[derive(Clone, Debug, Default)]
pub struct Evaluation {
    /// For each entry that does not hold, what blocks each of its alternatives.
    pub unmet: Vec<Vec<Blocker>>,
    /// The run-once references that hold, to be remembered on the dependent.
    pub met: Met,
}

impl Evaluation {
    /// Whether every entry holds.
    pub fn holds(&self) -> bool {
        self.unmet.is_empty()
    }

    /// Whether some entry has nothing but blockers of these causes.
    pub fn is_blocked_by(&self, causes: &[Cause]) -> bool {
        self.unmet.iter().any(|blockers| blockers.iter().all(|blocker| causes.contains(&blocker.cause)))
    }

    /// Every blocker of every entry.
    pub fn blockers(&self) -> impl Iterator<Item = &Blocker> {
        self.unmet.iter().flatten()
    }
}

/// Evaluates `entries` for `subject`. One with a probe is left to the sidecar gate, and holds here.
pub fn evaluate(world: &dyn World, subject: &Subject, entries: &[Entry]) -> Evaluation {
    let mut evaluation = Evaluation::default();
    for entry in entries.iter().filter(|entry| !entry.has_probe()) {
        let checks = entry.alternatives.iter().map(|each| reference::check(world, subject, each, &mut evaluation.met));
        let blockers: Vec<Blocker> = checks.flatten().collect();
        if blockers.len() == entry.alternatives.len() {
            evaluation.unmet.push(blockers);
        }
    }
    evaluation
}

/// Evaluates a stored or submitted object: its own entries and, for a pod, its workload's parking.
pub fn evaluate_record(world: &dyn World, record: &Record, entries: &[Entry]) -> (Evaluation, Option<Lineage>) {
    let Some(lineage) = Lineage::of(world, record) else {
        return (evaluate(world, &Subject::of(record), entries), None);
    };
    // Until the workload is seen, neither the kind of a bare name nor the requester is known.
    let is_seen = lineage.blocker.as_ref().is_none_or(|blocker| blocker.cause == Cause::Progressing);
    let mut evaluation = evaluate(world, &lineage.subject(record), if is_seen { entries } else { &[] });
    evaluation.unmet.splice(..0, lineage.blocker.clone().map(|blocker| vec![blocker]));
    (evaluation, Some(lineage))
}
