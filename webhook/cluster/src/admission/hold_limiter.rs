//! Keeps count of the held requests.

use depgate_core::decide::seats::{Claim, Seat, seat};
use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::metrics::{METRICS, discount_hold};

#[derive(Default)]
pub struct HoldLimiter(Mutex<Taken>);

#[derive(Default)]
struct Taken {
    /// Oldest first, each with its number.
    held: Vec<(u64, Claim, CancellationToken)>,
    last_number: u64,
}

/// The place of one held request. It is given back on drop.
pub struct Slot<'a> {
    limiter: &'a HoldLimiter,
    number: u64,
    since: Instant,
    /// Cancelled when the place has gone to another namespace.
    pub lost: CancellationToken,
}

impl HoldLimiter {
    /// The error names the limit that is reached.
    pub fn take(&self, claim: Claim, max_held: usize) -> Result<Slot<'_>, &'static str> {
        let mut taken = self.0.lock();
        match seat(&Vec::from_iter(taken.held.iter().map(|(_, claim, _)| claim)), &claim, max_held) {
            Seat::Free => {}
            Seat::InPlaceOf(index) => taken.held.remove(index).2.cancel(),
            Seat::None(limit) => return Err(limit),
        }
        taken.last_number += 1;
        let (number, lost) = (taken.last_number, CancellationToken::new());
        taken.held.push((number, claim, lost.clone()));
        METRICS.held.inc();
        Ok(Slot { limiter: self, number, since: Instant::now(), lost })
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.limiter.0.lock().held.retain(|(number, ..)| *number != self.number);
        METRICS.held.dec();
        discount_hold(self.since.elapsed());
    }
}
