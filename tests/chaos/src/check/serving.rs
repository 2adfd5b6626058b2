//! Two rules for a parked update, once nothing changes any more: its counts are true, and what serves has healed.

use super::history::History;
use super::pods::pods_of;
use super::state::ready_in_status;
use super::{Rule, Violation};
use crate::model::{Intent, Key};

/// What is outstanding at the latest revision.
pub fn while_parked(history: &History, intents: &[Intent]) -> Vec<Violation> {
    let (now, mut violations) = (history.revision(), Vec::new());
    let has_served = |key: &Key| key.kind.rolls() && pods_of(history, key).iter().any(|pod| pod.ungated.is_some());
    for Intent { key, .. } in intents.iter().filter(|intent| has_served(&intent.key)) {
        let Some((state, stored)) = history.state_at(key, now).filter(|it| it.is_waiting).zip(history.stored(key))
        else {
            continue;
        };
        let ready = history.pods_of(key).filter(|pod| history.is_ready_now(pod)).count() as u64;
        let mut complain = |rule, detail: String| violations.push(Violation { rule, key: key.clone(), detail });
        if ready_in_status(stored) != ready {
            complain(
                Rule::TrueCounts,
                format!("at {now} its status counts {} ready pods, and it has {ready}", ready_in_status(stored)),
            );
        }
        if ready < state.size || state.size == 0 && ready > 0 {
            complain(Rule::Heals, format!("at {now} it has {ready} ready pods, and is to have {}", state.size));
        }
    }
    violations
}
