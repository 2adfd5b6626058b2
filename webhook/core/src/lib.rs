//! References, readiness, decisions and graphs as pure functions: no I/O, no async.
//!
//! [`grammar`] parses an annotation, [`bind`] turns its references into queries, and [`evaluate`] and [`cycle`] put
//! those to a [`world::World`] of [`record::Record`]s, each digested from one object by [`readiness`].

pub mod bind;
pub mod catalog;
pub mod config;
pub mod cycle;
mod error;
pub mod evaluate;
pub mod grammar;
pub mod graph;
pub mod helm;
pub mod keys;
pub mod kpt;
pub mod labels;
pub mod object;
pub mod packed;
pub mod parking;
pub mod policy;
pub mod protection;
pub mod readiness;
pub mod record;
pub mod request;
pub mod sidecar;
pub mod skim;
pub mod tenancy;
#[cfg(test)]
mod testing;
pub mod text;
pub mod world;
#[doc(hidden)]
pub mod yaml;

pub use error::BadInput;
