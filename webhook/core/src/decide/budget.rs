//! A budget of depgate's writes to one object, so that no state of the cluster makes it write for ever.

use std::time::Duration;

use jiff::Timestamp;

use super::decision::left_of;

/// How many writes may come at once, and after that the time for each one more.
const PACE: (u32, Duration) = (30, Duration::from_secs(5));
/// The same for new words about the same wait. A dependency's message may change without end.
const WORDING_PACE: (u32, Duration) = (3, Duration::from_secs(20));
/// The pause in seconds before each repeat of one write. Something keeps undoing such a write, so after these it stops.
const REPEAT_PAUSES: [u64; 7] = [0, 0, 1, 4, 16, 64, 256];

/// What a write is for. Each has a budget of its own, so that changing reasons never delay a release.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Purpose {
    Release,
    /// The marks of an object that stays parked.
    Marks,
    /// The signal of a released pod.
    Signal,
    /// What a pod adds to its workload's `depends-on/met`.
    Met,
    /// What keeps a workload's running version going, and its status true, while its update is parked.
    Upkeep,
    /// A mark or a signal that still names the same dependencies in the same state.
    Wording,
}

impl Purpose {
    /// Its label in the metrics.
    pub fn word(self) -> &'static str {
        match self {
            Self::Release => "release",
            Self::Marks => "marks",
            Self::Signal => "signal",
            Self::Met => "met",
            Self::Upkeep => "upkeep",
            Self::Wording => "wording",
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Budget {
    is_for_wording: bool,
    last_at: Timestamp,
    /// How long after the last write the whole burst is available again.
    debt: Duration,
    /// A hash of the last write, and how many times it has been repeated.
    last: Option<(u64, usize)>,
}

impl Budget {
    pub fn of(purpose: Purpose) -> Self {
        Self { is_for_wording: purpose == Purpose::Wording, ..Self::default() }
    }

    /// How long the write with this hash has to wait. None if it is not to be made again.
    pub fn wait(&self, write: u64, now: Timestamp) -> Option<Duration> {
        let pause = self.repeats(write).map_or(Some(&0), |repeats| REPEAT_PAUSES.get(repeats))?;
        let (burst, period) = self.pace();
        let overdraft = self.debt.saturating_sub(period * (burst - 1));
        Some(left_of(overdraft.max(Duration::from_secs(*pause)), self.last_at, now))
    }

    #[must_use]
    pub fn spend(&self, write: u64, now: Timestamp) -> Self {
        let last = Some((write, self.repeats(write).map_or(0, |repeats| repeats + 1)));
        Self { last_at: now, debt: left_of(self.debt, self.last_at, now) + self.pace().1, last, ..*self }
    }

    fn pace(&self) -> (u32, Duration) {
        if self.is_for_wording { WORDING_PACE } else { PACE }
    }

    fn repeats(&self, write: u64) -> Option<usize> {
        self.last.filter(|(last, _)| *last == write).map(|(_, repeats)| repeats)
    }
}
