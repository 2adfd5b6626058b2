//! The one error of this crate.

use crate::text::quoted;

/// Input that can never work as written. The text names the cause and the fix.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct BadInput(pub String);

impl BadInput {
    pub fn in_entry(entry: &str, problem: impl std::fmt::Display) -> Self {
        Self(format!("depends-on entry {}: {problem}", quoted(entry)))
    }
}
