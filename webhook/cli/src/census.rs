//! Finds objects of any kind in a cluster.

use std::sync::Arc;

use depgate_cluster::api::{Collection, Depth};
use depgate_cluster::cache::Cache;
use depgate_core::kube::catalog::Kind;
use depgate_core::kube::labels::Selector;
use depgate_core::kube::object::{ObjectKey, Owner, well_known};
use depgate_core::spec::annotations::has_entries;
use depgate_core::spec::keys;
use futures::{StreamExt, stream};
use serde_json::Value;

use crate::offline::with_all_entries;
use crate::output;

const PARALLEL_LISTS: usize = 8;

/// No selector finds an annotation, so each kind is listed once. What a workload makes is shown by that workload.
pub async fn dependents(cache: &Cache, namespace: &str) -> Vec<ObjectKey> {
    let is_dependent = |object: &Value| {
        let (object, _) = with_all_entries(&cache.config(), &ObjectKey::of(object), object);
        has_entries(&object) && !Owner::of(&object).is_some_and(|owner| owner.kind.is_workload())
    };
    list(cache, namespace, &Selector::default(), |kind| kind.plural != "events", is_dependent).await
}

pub async fn waiting(cache: &Cache, namespace: &str) -> Vec<ObjectKey> {
    let parks = |kind: &Kind| cache.config().parking.parks(&kind.id);
    list(cache, namespace, &Selector::having(keys::PARKED), parks, |_| true).await
}

/// An empty `namespace` is all of them, with the cluster-scoped objects.
async fn list(
    cache: &Cache,
    namespace: &str,
    selector: &Selector,
    is_wanted: impl Fn(&Kind) -> bool,
    keeps: impl Fn(&Value) -> bool,
) -> Vec<ObjectKey> {
    let catalog = cache.catalog();
    let kinds = catalog.kinds().filter(|kind| is_wanted(kind) && (kind.namespaced || namespace.is_empty()));
    let list = async |kind: &Arc<Kind>| {
        let depth =
            if kind.id.is_workload() && kind.id != well_known::REPLICA_SET { Depth::Whole } else { Depth::Metadata };
        cache.api().objects(Collection { kind, namespace, selector, depth }, &keeps).await
    };
    let lists: Vec<_> = stream::iter(kinds).map(list).buffer_unordered(PARALLEL_LISTS).collect().await;
    let mut errors = lists.iter().filter_map(|listed| listed.as_ref().err());
    if let Some(first) = errors.next() {
        output::note(format_args!(
            "{} kinds are left out, since they cannot be listed; the first: {first}",
            errors.count() + 1
        ));
    }
    let mut keys: Vec<ObjectKey> = lists.iter().flatten().flatten().map(ObjectKey::of).collect();
    keys.sort();
    keys
}
