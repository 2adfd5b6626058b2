//! Whether a sidecar gate runs on a kubelet that is known to mishandle a sidecar's startup probe.

use std::collections::{BTreeMap, BTreeSet};

use depgate_cluster::api::{Collection, Depth, Error};
use depgate_cluster::cache::Cache;
use depgate_core::kube::labels::Selector;
use depgate_core::kube::object::{GroupKind, text, well_known};
use depgate_core::parking::pod::gate_entries;
use depgate_core::sidecar::kubelet::Fault;
use serde_json::Value;

use super::finding::{Check, Finding};

const CHECK: Check = Check("kubelets");

pub async fn check(cache: &Cache) -> Vec<Finding> {
    find(cache).await.unwrap_or_else(|error| vec![CHECK.unknown(error)])
}

async fn find(cache: &Cache) -> Result<Vec<Finding>, Error> {
    let mut suspects = BTreeMap::new();
    for node in list(cache, &GroupKind::fixed("", "Node"), |_| true).await? {
        let fault = Fault::of(text(&node["status"]["nodeInfo"]["kubeletVersion"]));
        suspects.extend(fault.map(|fault| (text(&node["metadata"]["name"]).to_owned(), fault)));
    }
    if suspects.is_empty() {
        return Ok(Vec::new());
    }
    let mut nodes: BTreeMap<Fault, BTreeSet<&str>> = BTreeMap::new();
    for pod in list(cache, &well_known::POD, |pod| gate_entries(pod).is_some()).await? {
        let suspect = suspects.get_key_value(text(&pod["spec"]["nodeName"]));
        if let Some((node, fault)) = suspect.filter(|(_, fault)| fault.can_strike(&pod)) {
            nodes.entry(*fault).or_default().insert(node);
        }
    }
    let finding = |(fault, names): (Fault, BTreeSet<&str>)| {
        let detail = format!("{}, on these nodes: {}", fault.effect(), Vec::from_iter(names).join(", "));
        CHECK.problem(detail, format!("upgrade their kubelets to {} or later", fault.fixed_in()))
    };
    Ok(nodes.into_iter().map(finding).collect())
}

async fn list(cache: &Cache, id: &GroupKind, keep: impl Fn(&Value) -> bool) -> Result<Vec<Value>, Error> {
    let catalog = cache.catalog();
    let Some(kind) = catalog.get(id) else { return Ok(Vec::new()) };
    cache
        .api()
        .objects(Collection { kind, namespace: "", selector: &Selector::default(), depth: Depth::Whole }, keep)
        .await
}
