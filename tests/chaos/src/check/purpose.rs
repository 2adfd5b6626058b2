//! Tells depgate's own writes from all others, by what they change.

use serde_json::Value;

use super::state::{PARKED, PARKED_BY, SIGNAL};
use crate::model::SENT_AT;

/// What a write is for. Each has a budget of its own.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Purpose {
    Release,
    Marks,
    Signal,
    Upkeep,
}

impl Purpose {
    /// None for the write of a client, which changes `SENT_AT`, or of a controller, which changes no mark.
    pub fn of(old: &Value, new: &Value) -> Option<Self> {
        let changes = |part: &str, key: &str| old["metadata"][part][key] != new["metadata"][part][key];
        let is_parked = new["metadata"]["labels"][PARKED] == "true";
        let observed = |object: &Value| object["status"]["observedGeneration"].as_u64();
        let changes_marks =
            [PARKED_BY, "depends-on/waiting-for", "depends-on/met"].iter().any(|key| changes("annotations", key));
        match () {
            () if changes("annotations", SENT_AT) => None,
            // The second half of a release, which hands fields back, is no write of its own.
            () if old["metadata"]["labels"][PARKED] == "releasing" && new["metadata"]["labels"][PARKED].is_null() => {
                None
            }
            () if changes("labels", PARKED) && !is_parked => Some(Self::Release),
            () if changes_marks => Some(Self::Marks),
            () if changes("annotations", SIGNAL) => Some(Self::Signal),
            () if is_parked && observed(new) < observed(old) => Some(Self::Upkeep),
            () => None,
        }
    }
}
