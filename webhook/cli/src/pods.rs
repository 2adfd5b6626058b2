//! Finds the pods of a workload, and tells which wait at a sidecar gate.

use std::collections::HashSet;

use depgate_cluster::api::{Api, Collection, Depth, Error};
use depgate_core::kube::catalog::Catalog;
use depgate_core::kube::labels::Selector;
use depgate_core::kube::object::{GroupKind, ObjectKey, Owner, is_terminating, text, well_known};
use depgate_core::parking::pod::{CONTAINER, gate_entries};
use depgate_core::parking::state::{Mechanism, Parking};
use depgate_core::spec::grammar::Entry;
use serde_json::Value;

/// The pods that the workload with this `uid` owns or has parked.
pub async fn of_workload(api: &Api, catalog: &Catalog, workload: &ObjectKey, uid: &str) -> Result<Vec<Value>, Error> {
    let mut owners = HashSet::from([uid.to_owned()]);
    let is_owned =
        |object: &Value, owners: &HashSet<String>| Owner::of(object).is_some_and(|it| owners.contains(&*it.uid));
    for (kind, between) in [(well_known::DEPLOYMENT, well_known::REPLICA_SET), (well_known::CRON_JOB, well_known::JOB)]
    {
        if workload.kind == kind {
            let children = list(api, catalog, &between, &workload.namespace, |it| is_owned(it, &owners)).await?;
            owners.extend(children.iter().map(|child| text(&child["metadata"]["uid"]).to_owned()));
        }
    }
    let was_parked_by_it = |pod: &Value| matches!(Parking::of(pod).map(|it| it.by), Some(Mechanism::Gate { workload: Some(it), .. }) if it.key(&workload.namespace) == *workload);
    list(api, catalog, &well_known::POD, &workload.namespace, |pod| is_owned(pod, &owners) || was_parked_by_it(pod))
        .await
}

/// An owner between a workload and its pods comes with only its metadata.
pub async fn list(
    api: &Api,
    catalog: &Catalog,
    id: &GroupKind,
    namespace: &str,
    keep: impl Fn(&Value) -> bool,
) -> Result<Vec<Value>, Error> {
    let Some(kind) = catalog.get(id) else { return Ok(Vec::new()) };
    let depth = if id.is_workload() { Depth::Metadata } else { Depth::Whole };
    api.objects(Collection { kind, namespace, selector: &Selector::default(), depth }, keep).await
}

/// The entries with a probe that keep a pod's containers from starting. None once its gate has passed.
pub fn awaited_probes(pod: &Value) -> Option<Vec<Entry>> {
    let mut statuses = pod["status"]["initContainerStatuses"].as_array().into_iter().flatten();
    let has_passed = statuses.any(|status| status["name"] == CONTAINER && status["started"] == true);
    let has_ended = is_terminating(pod) || ["Succeeded", "Failed"].contains(&text(&pod["status"]["phase"]));
    gate_entries(pod).filter(|entries| !entries.is_empty() && !has_passed && !has_ended)
}
