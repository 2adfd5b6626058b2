//! Counts held requests, each of which occupies one of the API server's seats.
//!
//! A priority level that has been quiet has lent most of its seats to others, and keeps about 55 until the API server
//! next shares them out, up to 10 s later. Some must stay free. Even a short hold on the last ones stops the level's
//! other clients: fair queuing charges a request only when it ends, so they queue behind the whole crowd.

use depgate_core::kube::request::User;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::metrics::{METRICS, discount_hold};

/// One part in this many of `maxHeld` is for requests that the API server counts a seat for.
const COUNTED_SHARE: usize = 5;

#[derive(Default)]
pub struct HoldLimiter(Mutex<Taken>);

#[derive(Default)]
struct Taken {
    all: usize,
    counted: usize,
}

/// The place of one held request. It is given back on drop.
pub struct Slot<'a> {
    limiter: &'a HoldLimiter,
    is_counted: bool,
    since: Instant,
}

impl HoldLimiter {
    /// The error names the limit that is reached.
    pub fn take(&self, user: &User, max_held: usize) -> Result<Slot<'_>, &'static str> {
        let is_counted = !user.is_superuser();
        let mut taken = self.0.lock();
        if taken.all >= max_held {
            return Err("maxHeld");
        }
        if is_counted && taken.counted >= max_held.div_ceil(COUNTED_SHARE) {
            return Err("a fifth of maxHeld");
        }
        taken.all += 1;
        taken.counted += usize::from(is_counted);
        METRICS.held.inc();
        Ok(Slot { limiter: self, is_counted, since: Instant::now() })
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        let mut taken = self.limiter.0.lock();
        taken.all -= 1;
        taken.counted -= usize::from(self.is_counted);
        METRICS.held.dec();
        discount_hold(self.since.elapsed());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fifth_of_the_seats_are_for_those_whom_the_api_server_counts() {
        let limiter = HoldLimiter::default();
        let [user, master] = ["", "system:masters"].map(|group| User { groups: vec![group.into()], ..User::default() });
        for (max_held, expected) in [(100, (20, 80)), (6, (2, 4)), (1, (1, 0)), (0, (0, 0))] {
            let all_for = |user| std::iter::from_fn(|| limiter.take(user, max_held).ok()).collect::<Vec<_>>();
            let (users, masters) = (all_for(&user), all_for(&master));
            assert_eq!((users.len(), masters.len()), expected, "{max_held}");
        }
    }
}
