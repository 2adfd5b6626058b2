//! Cuts an object's history into what had to wait, each time anew.

use std::time::Duration;

use super::history::History;
use super::state::State;
use crate::model::{Key, Revision};

/// One version of an object, from its first write on. For a workload that is one pod template, at whatever size.
pub struct Submission {
    pub first: State,
    pub stored: Revision,
    pub effect: Option<Revision>,
    /// Whether an earlier version of this object had taken effect.
    pub is_update: bool,
    /// Whether one with the same pod template had.
    pub is_return: bool,
    /// What a deadline counts from: its own request, or that of the create if nothing has been in effect since.
    pub wait_began: Duration,
}

pub fn submissions(history: &History, key: &Key) -> Vec<Submission> {
    let mut submissions = Vec::new();
    let template = |state: Option<State>| state.map(|state| state.template);
    let (mut created, mut have_been_in_effect) = (None, Vec::new());
    for same_version in history.changes(key).chunk_by(|(_, left), (_, right)| template(*left) == template(*right)) {
        let (stored, Some(first)) = same_version[0] else {
            (created, have_been_in_effect) = (None, Vec::new());
            continue;
        };
        let effect = same_version.iter().find(|(_, state)| state.is_some_and(|state| !state.is_waiting));
        let (is_update, created) = (!have_been_in_effect.is_empty(), *created.get_or_insert(first.sent_time));
        submissions.push(Submission {
            first,
            stored,
            effect: effect.map(|(at, _)| *at),
            is_update,
            is_return: key.kind.rolls() && have_been_in_effect.contains(&first.template),
            wait_began: if is_update { first.sent_time } else { created },
        });
        have_been_in_effect.extend(effect.map(|_| first.template));
    }
    submissions
}
