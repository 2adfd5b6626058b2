//! The first rule, for deletes: what a dependent protects goes only after it.

use std::ops::RangeInclusive;

use super::history::History;
use super::{Rule, Violation};
use crate::model::{Intent, Revision};

/// That webhook fails open, so a delete in the wrong order is a violation only in one of the `calms`. Others are counted.
pub fn deletion_order(
    history: &History,
    intents: &[Intent],
    calms: &[RangeInclusive<Revision>],
) -> (Vec<Violation>, usize) {
    let (mut violations, mut failed_open) = (Vec::new(), 0);
    for (protector, key) in intents.iter().flat_map(|intent| intent.protected().map(|key| (&intent.key, key))) {
        let deletes = history.changes(key).iter().filter(|(_, state)| state.is_none()).map(|(at, _)| *at);
        for at in deletes.filter(|at| history.state_at(protector, *at).is_some()) {
            if calms.iter().any(|calm| calm.contains(&at)) {
                let detail = format!("it was deleted at {at}, while {protector} protected it");
                violations.push(Violation { rule: Rule::NeverEarly, key: key.clone(), detail });
            } else {
                failed_open += 1;
            }
        }
    }
    (violations, failed_open)
}
