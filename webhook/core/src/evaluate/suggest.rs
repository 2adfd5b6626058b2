//! "Did you mean" for an object that is not found: another name, kind or namespace.

use super::Evaluation;
use crate::object::well_known::{CONFIG_MAP, DAEMON_SET, DEPLOYMENT, JOB, SECRET, SERVICE, STATEFUL_SET};
use crate::object::{GroupKind, ObjectKey};
use crate::text::typo_distance;
use crate::world::World;

/// How many objects of the same name in other namespaces are kept; each may cost an access review.
const MAX_ELSEWHERE: usize = 4;
/// How many missing objects get suggestions.
const MAX_MISSING: usize = 8;

impl Evaluation {
    /// Fills in the suggestions of the blockers whose object is missing.
    pub fn suggest(&mut self, world: &dyn World, dependent: &ObjectKey) {
        for blocker in self.unmet.iter_mut().flatten().filter(|blocker| blocker.missing.is_some()).take(MAX_MISSING) {
            let candidates = blocker.missing.iter().flat_map(|missing| candidates(world, missing));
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

/// Best first: the same name as another kind, the same name elsewhere, a near name.
fn candidates(world: &dyn World, missing: &ObjectKey) -> Vec<ObjectKey> {
    let as_other_kinds = confusable_kinds(missing).into_iter().map(|kind| ObjectKey { kind, ..missing.clone() });
    let as_other_kinds = as_other_kinds.filter(|key| world.has_seen(key));
    let (here, elsewhere): (Vec<_>, Vec<_>) =
        world.neighbours(missing).into_iter().partition(|key| key.namespace == missing.namespace);
    let mut near: Vec<_> =
        here.into_iter().filter_map(|key| Some((distance(&missing.name, &key.name)?, key))).collect();
    near.sort();
    let near = near.into_iter().map(|(_, key)| key).take(2);
    as_other_kinds.chain(elsewhere.into_iter().take(MAX_ELSEWHERE)).chain(near).collect()
}

fn confusable_kinds(missing: &ObjectKey) -> Vec<GroupKind> {
    if missing.namespace.is_empty() {
        return Vec::new();
    }
    let is_data = missing.kind == CONFIG_MAP || missing.kind == SECRET;
    let data = [CONFIG_MAP, SECRET].into_iter().filter(|_| is_data);
    data.chain([DEPLOYMENT, STATEFUL_SET, DAEMON_SET, JOB, SERVICE]).filter(|kind| *kind != missing.kind).collect()
}

/// How far a name is from the one typed: a typo, or with a prefix, suffix or hash such as kustomize adds.
fn distance(typed: &str, name: &str) -> Option<usize> {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(|byte| !byte.is_ascii_digit())
    }
    // `worker-1` and `worker-2` are siblings, not slips.
    if letters(typed).eq(letters(name)) {
        return None;
    }
    let is_affixed = name.contains(typed) && format!("-{name}-").contains(&format!("-{typed}-"));
    typo_distance(typed, name).filter(|_| typed.len() > 2).or(is_affixed.then(|| 2 + name.len() - typed.len()))
}
