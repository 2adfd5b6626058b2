//! `depends-on/timeout`: how long a wait may last, and what happens then.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::answer::{Event, Reason};
use crate::spec::policy::Policy;
use crate::state::record::Record;

/// The deadline of one wait, at one time.
#[derive(Clone, Copy)]
pub struct Deadline {
    /// Zero once it has passed.
    pub left: Duration,
    pub releases: bool,
    timeout: Duration,
}

impl Deadline {
    /// For a wait that began at `since`.
    pub fn new(policy: &Policy, since: Timestamp, now: Timestamp) -> Option<Self> {
        let waited = Duration::try_from(now.duration_since(since)).unwrap_or_default();
        let timeout = policy.timeout?;
        Some(Self { left: timeout.saturating_sub(waited), releases: policy.releases_on_timeout, timeout })
    }

    /// For a parked or followed object. Its time is cut to whole seconds, so the wait counts from the next second.
    pub fn of(record: &Record, policy: &Policy, now: Timestamp) -> Option<Self> {
        let since: Timestamp = record.dependent.as_ref()?.parked_since.parse().ok()?;
        Self::new(policy, since, now.checked_sub(SignedDuration::from_secs(1)).ok()?)
    }

    pub fn has_passed(&self) -> bool {
        self.left.is_zero()
    }

    /// `waiting` is a sentence that starts with `waiting for`.
    pub fn event(&self, waiting: &str) -> Event {
        let timeout = SignedDuration::try_from(self.timeout).unwrap_or(SignedDuration::MAX);
        let outcome = if self.releases { "released without" } else { "still" };
        (Reason::TimedOut, format!("timed out after {timeout:#}; {outcome} {waiting}"))
    }
}
