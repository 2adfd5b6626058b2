//! References, readiness, decisions and graphs as pure functions.

pub mod readiness;
