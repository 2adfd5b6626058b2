//! Comparing fields that are named alike: `readyNodes` with `nodes`, `currentVersion` with `targetVersion`.

use std::collections::HashMap;

use serde_json::Value;

use super::evidence::{Evidence, Weight};
use super::vocabulary::Phrase;
use crate::readiness::fields::{Fields, is_blank};
use crate::readiness::reason::{ready, waiting};

/// Weighs the pairs in `holder`, and its counts beside those of the `spec`.
/// Those of a part can count against the whole, but not for it.
pub(super) fn read(holder: &Value, spec: &Value, is_part: bool, evidence: &mut Evidence) {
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
        if value.as_u64() > Some(0) && name.mentions("degraded offline unavailable unhealthy unready") {
            evidence.add(Weight::Doubt, waiting(format!("its {key} is {value}")));
        } else if let Some(noun) = name.without("available healthy online ready") {
            let mut wishes = spec.as_object().into_iter().flatten().filter(|_| !is_part || name.mentions("online"));
            let wish = || wishes.find(|(key, wish)| wish.is_u64() && Phrase::new(key) == noun).map(|(_, wish)| wish);
            let goal = goals.get(&noun).copied().or_else(wish).or(totals.get(&noun).copied()).and_then(Value::as_u64);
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

/// With no generation in the status, its version may be the only trace of an upgrade that has not begun.
pub(super) fn read_version(object: &Value, evidence: &mut Evidence) {
    let [wanted, current] = ["spec", "status"].map(|top| object[top].text("version").trim_start_matches('v'));
    let are_versions = [wanted, current].iter().all(|it| it.starts_with(|first: char| first.is_ascii_digit()));
    let is_exact = wanted.chars().all(|character| character.is_ascii_digit() || character == '.');
    if are_versions && is_exact && !current.starts_with(wanted) && !wanted.starts_with(current) {
        evidence.add(Weight::Doubt, waiting(format!("its version is {current}, not yet {wanted}")));
    }
}
