//! The fourth rule: no pod runs of a version that has not been released, whether or not its entries have held.

use super::history::History;
use super::pods::pods_of;
use super::{Rule, Violation};
use crate::model::Intent;

/// A version is released once its workload has been stored with it and without the parked label.
pub fn only_released(history: &History, intents: &[Intent]) -> Vec<Violation> {
    let mut violations = Vec::new();
    for Intent { key, .. } in intents {
        for pod in pods_of(history, key) {
            let Some(ran) = pod.ungated else { continue };
            let mut earlier =
                history.changes(key).iter().take_while(|(at, _)| *at < ran).filter_map(|(_, state)| *state);
            if !earlier.any(|state| state.template == pod.template && !state.is_parked) {
                let detail =
                    format!("it could run from {ran}, and version {} of {key} had not been released", pod.template);
                violations.push(Violation { rule: Rule::OnlyReleased, key: pod.key.clone(), detail });
            }
        }
    }
    violations
}
