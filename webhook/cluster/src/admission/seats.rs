//! Counts held requests, each of which occupies one of the API server's seats.
//!
//! A priority level that has been quiet has lent most of its seats to others, and keeps about 55 until the API server
//! next shares them out, up to 10 s later. Were those all held for long, the level's other requests would be refused,
//! depgate's own among them. So most seats are given back after a second, and fair queuing lets the others in.

use std::time::Duration;

use depgate_core::request::User;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::metrics::{METRICS, discount_hold};

/// One part in this many of `maxHeld` may be held for long.
const LONG_SHARE: usize = 5;
const SHORT_HOLD: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Seats(Mutex<Taken>);

#[derive(Default)]
struct Taken {
    all: usize,
    long: usize,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
enum Stay {
    /// The API server counts no seat for this requester.
    Exempt,
    Long,
    Short,
}

/// Given back on drop.
pub struct Seat<'a> {
    seats: &'a Seats,
    stay: Stay,
    since: Instant,
}

impl Seats {
    pub fn take(&self, user: &User, max_held: usize) -> Option<Seat<'_>> {
        let mut taken = self.0.lock();
        let stay = match *taken {
            Taken { all, .. } if all >= max_held => return None,
            _ if user.groups.iter().any(|group| group == "system:masters") => Stay::Exempt,
            Taken { long, .. } if long < max_held.div_ceil(LONG_SHARE) => Stay::Long,
            _ => Stay::Short,
        };
        taken.all += 1;
        taken.long += usize::from(stay == Stay::Long);
        METRICS.held.inc();
        Some(Seat { seats: self, stay, since: Instant::now() })
    }
}

impl Seat<'_> {
    /// When to give it back, for a request that could wait until `deadline`.
    pub fn until(&self, deadline: Instant) -> Instant {
        if self.stay == Stay::Short { deadline.min(self.since + SHORT_HOLD) } else { deadline }
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        let mut taken = self.seats.0.lock();
        taken.all -= 1;
        taken.long -= usize::from(self.stay == Stay::Long);
        METRICS.held.dec();
        discount_hold(self.since.elapsed());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fifth_of_the_seats_are_held_for_long() {
        let (seats, deadline) = (Seats::default(), Instant::now() + Duration::from_secs(3600));
        for (group, max_held, expected_long) in [("", 100, 20), ("", 1, 1), ("", 0, 0), ("system:masters", 100, 100)] {
            let user = User { groups: vec![group.into()], ..User::default() };
            let taken: Vec<Seat<'_>> = std::iter::from_fn(|| seats.take(&user, max_held)).collect();
            let long = taken.iter().filter(|seat| seat.until(deadline) == deadline).count();
            assert_eq!((taken.len(), long), (max_held, expected_long), "{group}");
        }
    }
}
