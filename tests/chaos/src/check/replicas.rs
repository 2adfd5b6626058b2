//! The fifth rule: a released workload loses a pod only to a scaling, a rollout of a released version, or a fault.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::history::History;
use super::pods::{Pod, pods_of};
use super::state::State;
use super::{Rule, Violation};
use crate::model::{Intent, Key, Revision};

/// A status can call a rollout complete while a delete that it caused is still on its way.
const STRAGGLERS: Duration = Duration::from_secs(5);

/// `deleted` are the pods that the faults took, each with the revisions between which they did.
pub fn keeps_replicas(
    history: &History,
    intents: &[Intent],
    deleted: &[(Key, RangeInclusive<Revision>)],
) -> Vec<Violation> {
    let is_by_fault = |pod: &Pod<'_>| {
        deleted.iter().any(|(key, during)| key == pod.key && pod.lost.is_some_and(|at| during.contains(&at)))
    };
    let mut violations = Vec::new();
    for Intent { key, .. } in intents.iter().filter(|intent| intent.key.kind.rolls() && !intent.has_gated_pods()) {
        let pods = pods_of(history, key);
        for pod in pods.iter().filter(|pod| !is_by_fault(pod)) {
            let Some(lost) = pod.lost else { continue };
            let Some((since, wanted)) = least_wanted(history, key, pod.template, lost) else { continue };
            let counts = |other: &&Pod<'_>| {
                other.made < lost && other.lost.is_none_or(|at| at > lost || at >= since && is_by_fault(other))
            };
            let left = pods.iter().filter(counts).count() as u64;
            if left < wanted {
                let detail = format!(
                    "it lost {} at {lost}, which left {left}. Since {since} it was to have at least {wanted}, and only \
                     version {} was released",
                    pod.key.name, pod.template
                );
                violations.push(Violation { rule: Rule::KeepsReplicas, key: key.clone(), detail });
            }
        }
    }
    violations
}

/// When the workload was last at rest before `until`, and its least size since. None unless only `template` was released.
fn least_wanted(history: &History, key: &Key, template: usize, until: Revision) -> Option<(Revision, u64)> {
    let changes = history.changes(key);
    let changes = &changes[..changes.partition_point(|(at, _)| *at <= until)];
    let settled = history.earlier_by(until, STRAGGLERS);
    let rest = changes.iter().rposition(|(at, state)| *at <= settled && state.is_some_and(|state| state.is_ready));
    let changes = &changes[rest.unwrap_or(0)..];
    let states: Vec<State> =
        changes.iter().map(|(_, state)| state.filter(|it| !it.is_terminating)).collect::<Option<_>>()?;
    let released: Vec<usize> = states.iter().filter(|state| !state.is_parked).map(|state| state.template).collect();
    let least = states.iter().map(|state| state.size).min()?;
    (!released.is_empty() && released.iter().all(|each| *each == template)).then_some((changes[0].0, least))
}
