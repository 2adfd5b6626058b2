//! Judges a run by its history alone. It is pure, and has none of depgate's code.

mod early;
mod history;
mod intact;
mod released;
mod state;
#[cfg(test)]
mod tests;

use std::fmt;

pub use self::early::{Counts, never_early};
pub use self::history::History;
pub use self::intact::intact;
pub use self::released::released;
use crate::model::Key;

/// What is checked.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Rule {
    /// Nothing took effect before its dependencies were ready.
    NeverEarly,
    /// Everything whose dependencies became ready was released.
    Released,
    /// Each object ends as submitted.
    Intact,
}

impl Rule {
    /// Every one.
    pub const ALL: [Self; 3] = [Self::NeverEarly, Self::Released, Self::Intact];

    /// Its name in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::NeverEarly => "never-early",
            Self::Released => "released",
            Self::Intact => "intact",
        }
    }
}

/// One breach of a rule.
#[derive(Clone, Debug)]
pub struct Violation {
    /// The rule.
    pub rule: Rule,
    /// The object.
    pub key: Key,
    /// What happened, with its revisions.
    pub detail: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "violation of {}: {}: {}", self.rule.name(), self.key, self.detail)
    }
}
