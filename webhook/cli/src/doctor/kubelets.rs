//! Whether a sidecar gate runs on a kubelet that is known to mishandle a sidecar's startup probe.

use std::collections::{BTreeMap, BTreeSet};

use depgate_cluster::api::Error;
use depgate_cluster::cache::Cache;
use depgate_core::kube::object::{GroupKind, text, well_known};
use depgate_core::parking::pod::gate_entries;
use depgate_core::sidecar::kubelet::Fault;

use super::finding::{Check, Finding};
use crate::pods::list;

const CHECK: Check = Check("kubelets");

pub async fn check(cache: &Cache) -> Vec<Finding> {
    find(cache).await.unwrap_or_else(|error| vec![CHECK.unknown(error)])
}

async fn find(cache: &Cache) -> Result<Vec<Finding>, Error> {
    let (api, catalog) = (cache.api(), cache.catalog());
    let mut suspects = BTreeMap::new();
    for node in list(api, &catalog, &GroupKind::fixed("", "Node"), "", |_| true).await? {
        let fault = Fault::of(text(&node["status"]["nodeInfo"]["kubeletVersion"]));
        suspects.extend(fault.map(|fault| (text(&node["metadata"]["name"]).to_owned(), fault)));
    }
    if suspects.is_empty() {
        return Ok(Vec::new());
    }
    let mut nodes: BTreeMap<Fault, BTreeSet<&str>> = BTreeMap::new();
    for pod in list(api, &catalog, &well_known::POD, "", |pod| gate_entries(pod).is_some()).await? {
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
