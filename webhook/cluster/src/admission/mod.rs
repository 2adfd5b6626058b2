//! Answers admission requests.
//!
//! The mutating step parks and keeps depgate's marks true. The validating step, which sees the object as it will be
//! stored, does the rest: it refuses cycles, holds what is not parked, and tells the client.

mod answer;
mod delete;
mod hold;
mod inherit;
mod mutate;
mod review;
mod rights;
mod seats;
mod tenancy;
mod validate;

use std::sync::Arc;

use depgate_core::kpt;
use depgate_core::request::Request;
use tokio_util::sync::CancellationToken;

pub use self::answer::{Admitted, Answer, Refusal};
use crate::cache::Cache;
use crate::events::Events;

/// What both steps work with.
pub struct Admission {
    cache: Arc<Cache>,
    events: Events,
    parents: inherit::Parents,
    patchable: rights::Patchable,
    seats: seats::Seats,
    between_calls: hold::BetweenCalls,
    draining: CancellationToken,
}

impl Admission {
    /// Once `draining` is cancelled, no request is held any longer.
    pub fn new(cache: Arc<Cache>, events: Events, draining: CancellationToken) -> Self {
        Self {
            cache,
            events,
            parents: inherit::Parents::default(),
            patchable: rights::Patchable::default(),
            seats: seats::Seats::default(),
            between_calls: hold::BetweenCalls::default(),
            draining,
        }
    }

    /// Whether this replica is stopping.
    pub fn is_draining(&self) -> bool {
        self.draining.is_cancelled()
    }

    /// Gives a request's objects the entries of kpt's annotation, if the settings say so.
    pub fn adopt_kpt(&self, request: &mut Request) -> Result<(), Refusal> {
        if !self.cache.config().read_kpt_annotation {
            return Ok(());
        }
        // A mistake that is stored already is the concern of whoever changes it.
        let _ = request.old.as_mut().map(kpt::adopt);
        Ok(kpt::adopt(&mut request.object)?)
    }
}
