//! What every decision returns.

use std::time::Duration;

use jiff::Timestamp;

/// What to do, how sure the answers behind it must be, and when to decide again.
#[derive(Debug)]
pub struct Decision<Outcome> {
    pub outcome: Outcome,
    pub confirm: Confirm,
    /// When the outcome may change though no watched object does.
    pub recheck_after: Option<Duration>,
}

/// Which of a decision's answers have to be confirmed by a read.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Confirm {
    Nothing,
    /// Some of those that found no object: one may have been made a moment ago.
    Absences,
    /// Those that no watch could answer, as for a user who may read but not watch.
    Unseen,
    /// Some of them all.
    Sample,
    Everything,
}

impl<Outcome> Decision<Outcome> {
    /// One that may rest on the watches alone.
    pub fn new(outcome: Outcome) -> Self {
        Self { outcome, confirm: Confirm::Nothing, recheck_after: None }
    }

    /// If `is_needed`, one that stands only once a read has confirmed each answer behind it.
    pub fn confirmed_if(is_needed: bool, outcome: Outcome) -> Self {
        Self { confirm: if is_needed { Confirm::Everything } else { Confirm::Nothing }, ..Self::new(outcome) }
    }

    pub(super) fn also_confirmed_if(self, is_needed: bool) -> Self {
        Self { confirm: if is_needed { Confirm::Everything } else { self.confirm }, ..self }
    }
}

/// How much of `span` is left at `now`, if it began at `since`. A clock that is set back does not lengthen it.
pub(super) fn left_of(span: Duration, since: Timestamp, now: Timestamp) -> Duration {
    span.saturating_sub(now.duration_since(since).unsigned_abs())
}
