//! Who may hear why an object is not ready.

use std::collections::HashSet;

use super::evaluation::Evaluation;
use super::tenancy::{is_cluster_scoped, is_in};
use crate::kube::object::ObjectKey;
use crate::kube::request::{Access, User};
use crate::spec::config::CrossNamespace;
use crate::state::world::World;

/// The objects that a reader may hear of beyond their state.
#[derive(Clone, Debug, Default)]
pub struct Visibility(HashSet<ObjectKey>);

impl Visibility {
    /// Those of `keys` that the requester may get. Under `grant` one account applies for all tenants, so its rights count for nothing.
    pub fn of_requester<'a>(
        world: &dyn World,
        user: &User,
        home: &str,
        keys: impl Iterator<Item = &'a ObjectKey>,
    ) -> Self {
        let may_get = |key: &ObjectKey| {
            world.config().cross_namespace != CrossNamespace::Grant
                && world.allows(user, &Access { verb: "get", object: key.clone() }).unwrap_or(false)
        };
        Self(keys.filter(|key| is_in(home, key) || may_get(key)).cloned().collect())
    }

    /// For marks and Events, which anyone in the namespace reads: its own objects, and cluster-scoped dependencies.
    pub fn of_namespace(world: &dyn World, home: &str, evaluation: &Evaluation) -> Self {
        let is_open =
            |key: &&ObjectKey| world.config().cross_namespace != CrossNamespace::Grant && is_cluster_scoped(world, key);
        let named = evaluation.blockers().flat_map(|blocker| &blocker.sources).filter(is_open);
        Self(named.chain(evaluation.mentions().filter(|key| is_in(home, key))).cloned().collect())
    }

    pub fn sees(&self, key: &ObjectKey) -> bool {
        self.0.contains(key)
    }
}
