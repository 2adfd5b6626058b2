//! An object that the command has read.

use std::sync::Arc;

use anyhow::Context;
use depgate_cluster::api::{Api, Collection, Depth, Error};
use depgate_core::kube::catalog::{Catalog, Kind};
use depgate_core::kube::labels::Selector;
use depgate_core::kube::object::{ObjectKey, annotation, is_terminating, label, pod_template, well_known};
use depgate_core::parking::state::{Mechanism, Parking};
use depgate_core::spec::keys;
use serde_json::Value;

/// An object, of which only the metadata may have been read.
pub struct Found {
    pub kind: Arc<Kind>,
    pub key: ObjectKey,
    pub object: Value,
}

impl Found {
    pub fn new(kind: &Arc<Kind>, mut object: Value) -> Self {
        object["apiVersion"] = kind.api_version().into();
        object["kind"] = kind.id.kind.as_str().into();
        Self { kind: kind.clone(), key: ObjectKey::of(&object), object }
    }

    /// Whether it is a workload whose new pods need depgate.
    pub fn makes_gated_pods(&self) -> bool {
        let template = pod_template(&self.key.kind, &self.object);
        self.key.kind.revision_kind().is_some()
            && annotation(template, keys::DEPENDS_ON).or(label(template, keys::STAMP)).is_some()
    }

    /// A gated pod that is being deleted has nothing to finalize, and ungating it would start it.
    pub fn is_parked(&self) -> bool {
        Parking::of(&self.object)
            .is_some_and(|parking| matches!(parking.by, Mechanism::Switch(_)) || !is_terminating(&self.object))
    }
}

pub fn pod_kind(catalog: &Catalog) -> anyhow::Result<Arc<Kind>> {
    catalog.get(&well_known::POD).cloned().context("the API server does not serve pods")
}

pub async fn list(api: &Api, kind: &Arc<Kind>, namespace: &str, selector: &Selector) -> Result<Vec<Found>, Error> {
    // Only its template tells whether the parked label of a ReplicaSet is a copy.
    let is_whole = kind.id == well_known::REPLICA_SET && *selector != Selector::default();
    let depth = if is_whole { Depth::Whole } else { Depth::Metadata };
    let objects = api.objects(Collection { kind, namespace, selector, depth }, |_| true).await?;
    Ok(objects.into_iter().map(|object| Found::new(kind, object)).collect())
}

pub async fn read(api: &Api, kind: &Arc<Kind>, key: &ObjectKey) -> anyhow::Result<Option<Found>> {
    let depth = if key.kind.has_pods() { Depth::Whole } else { Depth::Metadata };
    let object = api.get(kind, key, depth).await.with_context(|| format!("cannot read {key}"))?;
    Ok(object.filter(Value::is_object).map(|object| Found::new(kind, object)))
}
