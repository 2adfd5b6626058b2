//! "Did you mean" for an object that is not found.
//!
//! Most such objects are merely late, and other objects of the same app have names like theirs. So only a likely
//! mistake gets a suggestion.

use super::Evaluation;
use crate::kube::object::ObjectKey;
use crate::kube::object::well_known::{DAEMON_SET, DEPLOYMENT, STATEFUL_SET};
use crate::state::world::World;
use crate::text::typo_distance;

/// How many objects of the same name in other namespaces are kept; each may cost an access review.
const MAX_ELSEWHERE: usize = 4;
/// How many missing objects get suggestions.
const MAX_MISSING: usize = 8;

impl Evaluation {
    pub fn suggest(&mut self, world: &dyn World, dependent: &ObjectKey) {
        for blocker in self.unmet.iter_mut().flatten().filter(|blocker| blocker.missing.is_some()).take(MAX_MISSING) {
            let candidates = blocker.missing.iter().flat_map(|missing| candidates(world, missing, dependent));
            let with_entry = candidates.filter(|key| key != dependent).map(|key| {
                let kind = world.catalog().spelling(&key.kind);
                let entry = if key.namespace.is_empty() || key.namespace == dependent.namespace {
                    format!("{kind}/{}", key.name)
                } else {
                    format!("{kind}/{}/{}", key.namespace, key.name)
                };
                (key, entry)
            });
            blocker.suggestions = with_entry.collect();
        }
    }
}

/// The same name as another kind of workload, the same name in another namespace, and the nearest name.
fn candidates(world: &dyn World, missing: &ObjectKey, dependent: &ObjectKey) -> Vec<ObjectKey> {
    // An app's Service, ConfigMap and Secret often share its name, but it is only one kind of workload.
    let workloads = [DEPLOYMENT, STATEFUL_SET, DAEMON_SET];
    let other_kinds = workloads.iter().filter(|kind| workloads.contains(&missing.kind) && **kind != missing.kind);
    let as_other_kinds = other_kinds.map(|kind| ObjectKey { kind: kind.clone(), ..missing.clone() });
    let (here, elsewhere): (Vec<_>, Vec<_>) =
        world.neighbours(missing).into_iter().partition(|key| key.namespace == missing.namespace);
    // A namespace that has the dependent's name too holds another copy of the same app.
    let is_copy = |key: &ObjectKey| {
        key.namespace != dependent.namespace
            && world.has_seen(&ObjectKey { namespace: key.namespace.clone(), ..dependent.clone() })
    };
    let elsewhere = elsewhere.into_iter().take(MAX_ELSEWHERE).filter(|key| !is_copy(key));
    let near = here.into_iter().filter(|key| key != dependent).filter_map(|key| {
        let renamed = || is_renamed(&missing.name, &key.name, &dependent.name).then_some(usize::MAX);
        Some((misspelling(&missing.name, &key.name).or_else(renamed)?, key))
    });
    as_other_kinds.filter(|key| world.has_seen(key)).chain(elsewhere).chain(near.min().map(|(_, key)| key)).collect()
}

/// How many slips of the finger turn `typed` into `name`. Names such as `db-1`, `db-2` and `db-eu` are siblings.
fn misspelling(typed: &str, name: &str) -> Option<usize> {
    let distance = typo_distance(typed, name)?;
    let letters = |word: &str| word.replace(|character: char| !character.is_ascii_alphabetic(), "");
    let differing = typed.split('-').zip(name.split('-')).find(|(typed, word)| typed != word)?;
    let is_dash_slip = typed.replace('-', "") == name.replace('-', "");
    (is_dash_slip || letters(differing.1).len() > 3 && letters(typed) != letters(name)).then_some(distance)
}

/// Whether kustomize may have made `name` of `typed`, with a hash or with the dependent's own prefix and suffix.
fn is_renamed(typed: &str, name: &str, dependent: &str) -> bool {
    let is_hash = |word: &str| word.len() == 10 && word.chars().all(|letter| "2456789bcdfghkmt".contains(letter));
    let name = name.rsplit_once('-').filter(|(_, last)| is_hash(last)).map_or(name, |(stem, _)| stem);
    name.split_once(typed).is_some_and(|(prefix, suffix)| {
        (prefix.is_empty() || prefix.ends_with('-') && dependent.starts_with(prefix))
            && (suffix.is_empty() || suffix.starts_with('-') && dependent.ends_with(suffix))
    })
}
