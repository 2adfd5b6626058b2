//! depgate's own writes to dependents.

use std::sync::Arc;

use depgate_core::evaluate::Lineage;
use depgate_core::keys;
use depgate_core::object::{self, annotation_path, at, text};
use depgate_core::parking::Parking;
use depgate_core::record::{Met, Record};
use serde_json::{Value, json};

use crate::api::{Depth, Error};
use crate::cache::Cache;

const VERSION: [&str; 2] = ["metadata", "resourceVersion"];
const MANAGED_FIELDS: [&str; 2] = ["metadata", "managedFields"];

/// Patches the very version that `record` was made from, so that no newer entry or suspension is overridden.
pub(super) async fn patch_exactly(cache: &Cache, record: &Record, mut patch: Value) -> Result<Value, Error> {
    object::set(&mut patch, &VERSION, record.version.as_str().into());
    let kind = cache.catalog().get(&record.key.kind).cloned().ok_or_else(kind_is_gone)?;
    cache.api().patch(&kind, &record.key, &patch).await
}

fn kind_is_gone() -> Error {
    Error::Refused { code: 404, message: "the kind is no longer served".into() }
}

/// Undoes `parking`, and records `met`. A conflict means that the object has changed since `record`.
pub async fn release(cache: &Cache, record: &Record, parking: &Parking, met: &Met) -> Result<Value, Error> {
    let mut patch = parking.release_patch();
    object::set(&mut patch, &annotation_path(keys::MET), met.to_json());
    if !record.dependent.as_ref().is_some_and(|dependent| dependent.has_template_entries)
        && [keys::PROTECTS, keys::FOLLOWED].iter().all(|label| record.labels.get(label).is_none())
    {
        object::set(&mut patch, &annotation_path(keys::REQUESTER), Value::Null);
    }
    let Parking::Field { path, .. } = parking else { return patch_exactly(cache, record, patch).await };

    let kind = cache.catalog().get(&record.key.kind).cloned().ok_or_else(kind_is_gone)?;
    let before = cache.api().get(&kind, &record.key, Depth::Metadata).await?.unwrap_or_default();
    let released = patch_exactly(cache, record, patch).await?;
    // Setting `suspend: false` makes depgate that field's manager, and the user's next server-side apply of `true`
    // would conflict. Only a patch of its own can hand the field back.
    let fields: Vec<String> = path.iter().map(|key| format!("f:{key}")).collect();
    let managers = |object: &Value| at(object, &MANAGED_FIELDS).as_array().cloned().unwrap_or_default();
    let is_ours = |entry: &Value| entry["manager"] == keys::FIELD_MANAGER;
    if managers(&released).iter().any(|entry| is_ours(entry) && !at(&entry["fieldsV1"], &fields).is_null()) {
        let mut others: Vec<Value> = managers(&before).into_iter().filter(|entry| !is_ours(entry)).collect();
        if others.is_empty() {
            // An empty list would mean "leave as it is".
            others.push(json!({}));
        }
        let patch = json!({"metadata": {"uid": record.uid, "managedFields": others}});
        if let Err(error) = cache.api().patch(&kind, &record.key, &patch).await {
            tracing::warn!(object = %record.key, %error, "cannot hand the pause field back to its manager");
        }
    }
    Ok(released)
}

/// Whether a write's answer is a newer version than `record`'s, which its watch will deliver.
pub(super) fn is_newer(written: &Value, record: &Record) -> bool {
    text(at(written, &VERSION)) != record.version
}

/// Keeps on a workload the run-once entries that were met for one of its pods, for the pods to come.
pub fn remember_on_workload(cache: &Arc<Cache>, lineage: &Lineage, met: &Met) {
    let Some(keeper) = lineage.keeper().cloned() else { return };
    let Some(mut kept) = keeper.dependent.as_ref().map(|dependent| dependent.met.clone()) else { return };
    let Some(kind) = cache.catalog().get(&keeper.key.kind).cloned().filter(|_| !met.0.is_subset(&kept.0)) else {
        return;
    };
    kept.0.extend(met.0.iter().cloned());
    let patch = json!({"metadata": {"uid": keeper.uid, "annotations": {keys::MET: kept.to_json()}}});
    let api = cache.api().clone();
    tokio::spawn(async move {
        if let Err(error) = api.patch(&kind, &keeper.key, &patch).await {
            tracing::warn!(object = %keeper.key, %error, "cannot record the entries that its pods have met");
        }
    });
}
