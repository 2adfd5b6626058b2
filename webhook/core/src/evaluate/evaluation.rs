//! The result of evaluating entries.

use std::sync::Arc;

use crate::kube::object::ObjectKey;
use crate::parking::stored::Met;
use crate::state::record::Record;

#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Cause {
    #[default]
    Progressing,
    Absent,
    /// The object is at another `same=` version.
    OtherVersion,
    /// The object has failed. It may yet recover.
    Failed,
    /// The object ended with the other outcome.
    Skipped,
    Unknown,
}

/// One alternative that does not hold.
#[derive(Clone, Debug, Default)]
pub struct Blocker {
    /// What is waited for: `Deployment/infra/db`.
    pub title: String,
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
        Self { title: title.to_string(), cause, reason: reason.to_string(), ..Self::default() }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Evaluation {
    /// For each entry that does not hold, what blocks each of its alternatives.
    pub unmet: Vec<Vec<Blocker>>,
    /// The run-once references that hold, to be remembered on the dependent.
    pub met: Met,
}

impl Evaluation {
    pub fn is_met(&self) -> bool {
        self.unmet.is_empty()
    }

    /// Whether some entry has nothing but blockers of these causes.
    pub fn is_blocked_by(&self, causes: &[Cause]) -> bool {
        self.unmet.iter().any(|blockers| blockers.iter().all(|blocker| causes.contains(&blocker.cause)))
    }

    pub fn blockers(&self) -> impl Iterator<Item = &Blocker> {
        self.unmet.iter().flatten()
    }

    /// Every object that its reasons and suggestions may tell of.
    pub fn mentions(&self) -> impl Iterator<Item = &ObjectKey> {
        self.blockers().flat_map(|blocker| blocker.sources.iter().chain(blocker.suggestions.iter().map(|(key, _)| key)))
    }
}
