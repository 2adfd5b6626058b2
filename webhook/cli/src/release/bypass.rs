//! Release while depgate runs: its webhook restores whatever else is changed, so its controller is asked.

use depgate_cluster::api::{Api, Depth, Error};
use depgate_core::kube::catalog::Catalog;
use depgate_core::kube::labels::Selector;
use depgate_core::kube::object::{Owner, annotation, label, well_known};
use depgate_core::spec::keys;
use kube::api::{ApiResource, DynamicObject, Patch, PatchParams};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::scope::{Found, list};
use super::{Attempt, PAUSE};

const REASON: &str = "depgate release";
/// Not depgate's own manager, whose writes go unreviewed.
const FIELD_MANAGER: &str = "depgate-release";
const SWEEPS: usize = 5;
const IF_DOWN: &str = "if depgate is down for good, run `depgate release --all --remove-webhooks`";

pub(super) async fn release(api: &Api, found: &Found, stop: &CancellationToken) -> Attempt {
    let has_users_own = annotation(&found.object, keys::BYPASS).is_some_and(|reason| reason != REASON);
    if !has_users_own {
        match set_bypass(api, found, REASON.into()).await {
            Err(error) if error.is(500) => return Attempt::Failed(format!("{error}; {IF_DOWN}")),
            Err(error) => return error.into(),
            Ok(()) => {}
        }
    }
    let waited = stop.run_until_cancelled(wait_for_release(api, found)).await;
    if !has_users_own
        && let Err(error) = set_bypass(api, found, Value::Null).await
        && !error.is(404)
    {
        return Attempt::Failed(format!("remove its annotation {}, which is left behind: {error}", keys::BYPASS));
    }
    match waited {
        Some(Ok(())) => Attempt::Released,
        Some(Err(error)) => error.into(),
        None => Attempt::Again(format!("depgate has not acted on the bypass; see its log, or {IF_DOWN}")),
    }
}

/// A Deployment's controller copies the bypass to its ReplicaSet, from where `kubectl rollout undo` would bring it back.
pub async fn remove_copies(api: &Api, catalog: &Catalog, namespace: &str) -> Result<(), Error> {
    let Some(kind) = catalog.get(&well_known::REPLICA_SET) else { return Ok(()) };
    // That controller may copy it once more, from a version that it has cached.
    for _ in 0..SWEEPS {
        let mut copies = list(api, kind, namespace, &Selector::default()).await?;
        copies.retain(|Found { object, .. }| {
            annotation(object, keys::BYPASS) == Some(REASON) && Owner::of(object).is_some()
        });
        if copies.is_empty() {
            break;
        }
        for copy in &copies {
            set_bypass(api, copy, Value::Null)
                .await
                .or_else(|error| if error.is(404) { Ok(()) } else { Err(error) })?;
        }
        tokio::time::sleep(PAUSE).await;
    }
    Ok(())
}

async fn wait_for_release(api: &Api, Found { kind, key, .. }: &Found) -> Result<(), Error> {
    while api.get(kind, key, Depth::Metadata).await?.is_some_and(|object| label(&object, keys::PARKED).is_some()) {
        tokio::time::sleep(PAUSE).await;
    }
    Ok(())
}

async fn set_bypass(api: &Api, Found { kind, key, object }: &Found, reason: Value) -> Result<(), Error> {
    let resource = ApiResource {
        group: kind.id.group.to_string(),
        version: kind.version.to_string(),
        api_version: kind.api_version(),
        kind: kind.id.kind.to_string(),
        plural: kind.plural.to_string(),
    };
    let objects: kube::Api<DynamicObject> = if kind.namespaced {
        kube::Api::namespaced_with(api.client(), &key.namespace, &resource)
    } else {
        kube::Api::all_with(api.client(), &resource)
    };
    let options = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() };
    let patch = json!({"metadata": {"uid": object["metadata"]["uid"], "annotations": {keys::BYPASS: reason}}});
    api.in_time(objects.patch(&key.name, &options, &Patch::Merge(patch))).await.map(drop)
}
