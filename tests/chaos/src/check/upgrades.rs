//! The first rule under Helm, where it means the dependency's version of the same upgrade.

use std::collections::BTreeSet;

use super::history::{Change, History};
use super::pods::pods_of;
use super::{Rule, Violation};
use crate::model::Chart;

/// No pod was made before each dependency had been ready at its version or a later one. Also gives how many versions of
/// dependents had a pod.
pub fn upgrades_in_order(history: &History, chart: &Chart) -> (Vec<Violation>, usize) {
    let (mut violations, mut started) = (Vec::new(), BTreeSet::new());
    for (key, need) in chart.workloads.iter().flat_map(|(key, needs)| needs.iter().map(move |need| (key, need))) {
        for pod in pods_of(history, key) {
            started.insert((key, pod.template));
            let allows = |(at, state): &Change| {
                *at < pod.made && state.is_some_and(|it| it.is_ready && it.template >= pod.template)
            };
            if !history.changes(need).iter().any(allows) {
                let detail = format!(
                    "it was made at {} for upgrade {}, before {need} was ready at that",
                    pod.made, pod.template
                );
                violations.push(Violation { rule: Rule::NeverEarly, key: pod.key.clone(), detail });
            }
        }
    }
    (violations, started.len())
}
