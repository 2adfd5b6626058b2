//! Everything that talks to the API server.
//!
//! The [`cache`] keeps records of watched objects current and wakes whoever waits on one. [`admission`] answers
//! requests from it, and the [`controller`] releases what admission parked.

pub mod admission;
pub mod api;
pub mod cache;
pub mod controller;
pub mod events;
pub mod metrics;
mod pool;
