//! The first two rules, for `when: sync`, by the ConfigMap that each Kustomization applies.

use super::history::History;
use super::{Rule, Violation};
use crate::model::{Chain, Key, Kind, Revision};

/// How much there was to check.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Syncs {
    /// The commits that dependents applied.
    pub applied: usize,
    /// How often one was parked.
    pub parked: usize,
}

/// No Kustomization applied a commit before the one that it depends on had applied that or a later one.
pub fn syncs_in_order(history: &History, chains: &[Chain]) -> (Vec<Violation>, Syncs) {
    let (mut violations, mut syncs) = (Vec::new(), Syncs::default());
    for (dependency, key) in chains.iter().flat_map(|chain| chain.links.iter().zip(&chain.links[1..])) {
        for (at, commit) in
            history.changes(&marker(key)).iter().filter_map(|(at, state)| Some((*at, (*state)?.version)))
        {
            syncs.applied += 1;
            if applied(history, dependency, at) < Some(commit) {
                let detail = format!("it applied commit {commit} at {at}, before {dependency} had");
                violations.push(Violation { rule: Rule::NeverEarly, key: key.clone(), detail });
            }
        }
        let are_parked: Vec<bool> =
            history.changes(key).iter().map(|(_, it)| it.is_some_and(|it| it.is_parked)).collect();
        syncs.parked += are_parked.chunk_by(PartialEq::eq).filter(|spell| spell[0]).count();
    }
    (violations, syncs)
}

/// What is outstanding: each Kustomization has to end ready at the `latest` commit.
pub fn syncs_done(history: &History, chains: &[Chain], latest: usize) -> Vec<Violation> {
    let now = history.revision();
    let judge = |key: &Key| {
        let commit = applied(history, key, now);
        let is_ready = history.state_at(key, now).is_some_and(|state| state.is_ready && !state.is_releasing);
        if commit == Some(latest) && is_ready {
            return None;
        }
        let conditions =
            history.stored(key).map(|object| object["status"]["conditions"].to_string()).unwrap_or_default();
        let detail = format!("at {now}, it has applied {commit:?} and is not ready at commit {latest}: {conditions}");
        Some(Violation { rule: Rule::Released, key: key.clone(), detail })
    };
    chains.iter().flat_map(|chain| &chain.links).filter_map(judge).collect()
}

fn applied(history: &History, key: &Key, at: Revision) -> Option<usize> {
    Some(history.state_at(&marker(key), at)?.version)
}

fn marker(kustomization: &Key) -> Key {
    Key { kind: Kind::ConfigMap, ..kustomization.clone() }
}
