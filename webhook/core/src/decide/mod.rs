//! Every decision, as a pure function from a world, a request or a record, and the time to a [`Decision`].
//!
//! The cluster crate runs one until its answers are as sure as it asks, and then carries its outcome out.
//! `docs/architecture.md` has the table of each, and the tests here have a row for each row there.

pub mod advice;
pub mod answer;
pub mod audit;
pub mod budget;
mod deadline;
mod decision;
pub mod delete;
mod follow;
pub mod hold;
pub mod mutate;
pub mod reconcile;
#[doc(hidden)]
pub mod seats;
pub mod status;
pub mod step;
pub mod submission;
pub mod sync;
#[cfg(test)]
mod tests;
mod upkeep;
pub mod validate;
#[doc(hidden)]
pub mod watching;

pub use self::decision::{Confirm, Decision};
