//! What depgate knows and decides, as pure functions: no I/O and no async.
//!
//! Each folder uses only those before it: [`kube`], [`spec`], [`state`], [`readiness`], [`evaluate`], [`graph`],
//! [`parking`], `decide`. `make lint` checks that, and that no two files import each other in a circle.

#[doc(hidden)]
pub mod decide;
mod deprecated;
mod error;
pub mod evaluate;
pub mod graph;
pub mod kube;
pub mod parking;
pub mod readiness;
pub mod spec;
pub mod state;
#[cfg(test)]
mod testing;
pub mod text;

pub use deprecated::root::*;
pub use error::BadInput;
