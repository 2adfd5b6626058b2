//! `depends-on/timeout`: how long a wait may last, and what happens then.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::answer::{Event, Reason};
use crate::spec::depends_on::DependsOn;
use crate::state::record::Record;

#[derive(Clone, Copy)]
pub struct Deadline {
    /// Zero once it has passed.
    pub left: Duration,
    pub releases: bool,
    timeout: Duration,
}

impl Deadline {
    /// For a wait that began at `since`.
    pub fn new(depends_on: &DependsOn, since: Timestamp, now: Timestamp) -> Option<Self> {
        let waited = Duration::try_from(now.duration_since(since)).unwrap_or_default();
        let timeout = depends_on.timeout?;
        Some(Self { left: timeout.saturating_sub(waited), releases: depends_on.releases_on_timeout, timeout })
    }

    /// For a parked or followed object. Its time is cut to whole seconds, so the wait counts from the next second.
    pub fn of(record: &Record, depends_on: &DependsOn, now: Timestamp) -> Option<Self> {
        let since: Timestamp = record.dependent.as_ref()?.parked_since.parse().ok()?;
        Self::new(depends_on, since, now.checked_sub(SignedDuration::from_secs(1)).ok()?)
    }

    pub fn has_passed(&self) -> bool {
        self.left.is_zero()
    }

    pub fn event(&self, waiting: &str) -> Event {
        let timeout = SignedDuration::try_from(self.timeout).unwrap_or(SignedDuration::MAX);
        let outcome = if self.releases { "released without" } else { "still" };
        (Reason::TimedOut, format!("timed out after {timeout:#}; {outcome} {waiting}"))
    }
}
