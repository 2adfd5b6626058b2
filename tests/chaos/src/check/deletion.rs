//! The first rule, for deletes: what a dependent protects goes only after it.

use super::history::History;
use super::{Rule, Violation};
use crate::model::Intent;

/// No fault excuses a delete in the wrong order.
pub fn deletion_order(history: &History, intents: &[Intent]) -> Vec<Violation> {
    let mut violations = Vec::new();
    for (protector, key) in intents.iter().flat_map(|intent| intent.protected().map(|key| (&intent.key, key))) {
        let deletes = history.changes(key).iter().filter(|(_, state)| state.is_none()).map(|(at, _)| *at);
        for at in deletes.filter(|at| history.state_at(protector, *at).is_some()) {
            let detail = format!("it was deleted at {at}, while {protector} protected it");
            violations.push(Violation { rule: Rule::NeverEarly, key: key.clone(), detail });
        }
    }
    violations
}
