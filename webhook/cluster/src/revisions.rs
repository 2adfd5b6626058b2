//! Reads and writes the ReplicaSets and ControllerRevisions of a workload. They are listed when needed, not watched.

use depgate_core::kube::catalog::Catalog;
use depgate_core::kube::labels::{Labels, Selector};
use depgate_core::kube::object::{ObjectKey, Owner};
use depgate_core::spec::keys;
use depgate_core::state::record::Record;
use depgate_core::state::rollout::Revision;
use serde_json::{Value, json};

use crate::api::{Api, Collection, Depth, Error};

/// The workload whose revisions are asked for.
#[derive(Clone, Eq, Hash, PartialEq)]
pub struct Workload {
    key: ObjectKey,
    uid: Box<str>,
    selector: Selector,
}

impl Workload {
    /// `labels` are those that all its revisions have.
    pub fn new(record: &Record, labels: &Labels) -> Self {
        Self {
            key: record.key.clone(),
            uid: record.uid.clone(),
            selector: Selector::of(&Vec::from_iter(labels.iter())),
        }
    }
}

pub async fn list(
    api: &Api,
    catalog: &Catalog,
    Workload { key, uid, selector }: &Workload,
) -> Result<Vec<Revision>, Error> {
    let Some(kind) = key.kind.revision_kind().and_then(|kind| catalog.get(&kind)) else { return Ok(Vec::new()) };
    let mut revisions = Vec::new();
    let keep_if_owned = |json: &str| {
        let object: Value = serde_json::from_str(json).unwrap_or_default();
        if Owner::of(&object).is_some_and(|owner| owner.uid == *uid) {
            revisions.push(Revision::of(ObjectKey { kind: kind.id.clone(), ..ObjectKey::of(&object) }, &object));
        }
    };
    api.list(Collection { kind, namespace: &key.namespace, selector, depth: Depth::Whole }, keep_if_owned).await?;
    Ok(revisions)
}

/// A revision that has been deleted meanwhile needs no change.
pub async fn patch(api: &Api, catalog: &Catalog, revision: &ObjectKey, patch: &Value) -> Result<(), Error> {
    let Some(kind) = catalog.get(&revision.kind) else { return Ok(()) };
    api.patch(kind, revision, patch).await.map(drop).or_else(|error| if error.is(404) { Ok(()) } else { Err(error) })
}

/// The patch that sets a lock, or with null takes it off.
pub fn lock(value: &Value) -> Value {
    json!({"metadata": {"labels": {keys::LOCKED: value}}})
}
