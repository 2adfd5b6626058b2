//! Comparing fields that are named alike: `readyNodes` with `nodes`, `currentVersion` with `targetVersion`.

use std::collections::HashMap;

use serde_json::Value;

use super::evidence::{Evidence, Weight};
use super::vocabulary::Phrase;
use crate::readiness::fields::is_blank;
use crate::readiness::reason::{ready, waiting};

/// Weighs the pairs in `holder`. Those of a part can count against the whole, but not for it.
pub(super) fn read(holder: &Value, is_part: bool, evidence: &mut Evidence) {
    let fields = holder.as_object().into_iter().flatten().filter(|(_, value)| value.is_u64() || value.is_string());
    let fields =
        || fields.clone().filter(|(_, value)| !is_blank(value)).map(|(key, value)| (key, Phrase::new(key), value));
    let mut totals = HashMap::new();
    let mut goals = HashMap::new();
    for (_, name, value) in fields() {
        match name.without("desired expected target") {
            Some(noun) => goals.insert(noun, value),
            None => totals.insert(name.without("total").unwrap_or(name), value),
        };
    }
    for (key, name, value) in fields() {
        if let Some(noun) = name.without("available healthy ready") {
            let goal = goals.get(&noun).or(totals.get(&noun)).and_then(|goal| goal.as_u64());
            match (value.as_u64(), goal) {
                (Some(count), Some(goal)) if count < goal => {
                    evidence.add(Weight::Doubt, waiting(format!("its {key} is {count} of {goal}")));
                }
                (Some(count), Some(goal @ 1..)) if !is_part => {
                    evidence.add(Weight::Hint, ready(format!("its {key} is {count} of {goal}")));
                }
                _ => {}
            }
        } else if let Some(goal) = name.without("current").and_then(|noun| goals.get(&noun))
            && let (Some(current), Some(goal)) = (value.as_str(), goal.as_str())
            && !current.eq_ignore_ascii_case(goal)
        {
            evidence.add(Weight::Doubt, waiting(format!("its {key} is {current}, not yet {goal}")));
        }
    }
}
