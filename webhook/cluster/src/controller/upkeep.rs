//! depgate's writes around a parked update of a workload: to its revisions, and to its status.

use depgate_core::decide::budget::Purpose;
use depgate_core::decide::step::Upkeep;
use depgate_core::kube::object::well_known;
use depgate_core::parking::rollout::to_scale;
use depgate_core::spec::keys;
use depgate_core::state::parking::Parking;
use depgate_core::state::record::Record;
use depgate_core::state::rollout::Revision;
use serde_json::{Value, json};

use super::send::{Allowance, Written, exactly, kind_of, patch};
use super::sync;
use crate::api::Error;
use crate::cache::Cache;
use crate::revisions::{self, Workload};

pub(super) async fn carry_out(cache: &Cache, record: &Record, upkeep: Upkeep) -> Result<Written, Error> {
    let allowance = match Allowance::for_write(cache, record, Purpose::Upkeep, (upkeep, &record.version)) {
        Ok(allowance) => allowance,
        Err(deferred) => return Ok(deferred),
    };
    match (upkeep, record.rollout()) {
        (Upkeep::Unlock, _) => {
            let mut unlock = revisions::lock(&Value::Null);
            unlock["metadata"]["resourceVersion"] = record.version.as_str().into();
            patch(cache, record, &unlock).await?;
        }
        (Upkeep::Report, _) => sync::write_report(cache, record).await?,
        (Upkeep::Unobserve, Some(rollout)) => {
            let mut behind = exactly(record);
            behind["status"] = json!({"observedGeneration": rollout.generation.saturating_sub(1)});
            cache.api().patch_status(&*kind_of(cache, record)?, &record.key, &behind).await?;
        }
        (Upkeep::Scale, Some(rollout)) => {
            let is_return = record.parking().and_then(Parking::update).is_some_and(|update| update.returned);
            let sets = revisions_of(cache, record).await?;
            let Some((set, size)) = to_scale(&sets, rollout.replicas, is_return) else { return Ok(Written::Unchanged) };
            // The Deployment's controller tells a scale from a rollout by these annotations.
            let annotations = json!({
                "deployment.kubernetes.io/desired-replicas": rollout.replicas.to_string(),
                "deployment.kubernetes.io/max-replicas": null,
            });
            let metadata = json!({"resourceVersion": set.resource_version, "annotations": annotations});
            patch_revision(cache, set, &json!({"metadata": metadata, "spec": {"replicas": size}})).await?;
        }
        (_, None) => return Ok(Written::Unchanged),
    }
    allowance.spend();
    Ok(Written::Changed)
}

/// Takes the copy of the parked mark off the revision of a StatefulSet that is about to be released.
pub(super) async fn mark_as_served(cache: &Cache, workload: &Record) -> Result<(), Error> {
    let Some(rollout) = workload.rollout().filter(|_| workload.key.kind == well_known::STATEFUL_SET) else {
        return Ok(());
    };
    let unmarked = json!({"metadata": {"annotations": {keys::PARKED_BY: null}}});
    for revision in
        revisions_of(cache, workload).await?.iter().filter(|it| !it.has_served && it.version == rollout.version)
    {
        patch_revision(cache, revision, &unmarked).await?;
    }
    Ok(())
}

/// For a release by hand while no controller of depgate's would take the locks off.
pub async fn unlock_revisions(cache: &Cache, workload: &Record) -> Result<(), Error> {
    for revision in revisions_of(cache, workload).await?.iter().filter(|revision| revision.lock.is_some()) {
        patch_revision(cache, revision, &revisions::lock(&Value::Null)).await?;
    }
    Ok(())
}

/// None unless the workload's update is parked.
async fn revisions_of(cache: &Cache, workload: &Record) -> Result<Vec<Revision>, Error> {
    let Some(rollout) = workload.rollout() else { return Ok(Vec::new()) };
    revisions::list(cache.api(), &cache.catalog(), &Workload::new(workload, &rollout.selector)).await
}

async fn patch_revision(cache: &Cache, revision: &Revision, patch: &Value) -> Result<(), Error> {
    revisions::patch(cache.api(), &cache.catalog(), &revision.key, patch).await
}
