//! The spellings of kinds that can be known without a cluster.

use std::sync::Arc;

use depgate_core::catalog::{Catalog, Kind};
use depgate_core::object::{GroupKind, well_known};

use crate::manifests::Manifest;

/// The group, name and short name of the built-in kinds that have one.
const SHORT_NAMES: [(&str, &str, &str); 24] = [
    ("", "ConfigMap", "cm"),
    ("", "Endpoints", "ep"),
    ("", "LimitRange", "limits"),
    ("", "Namespace", "ns"),
    ("", "Node", "no"),
    ("", "PersistentVolume", "pv"),
    ("", "PersistentVolumeClaim", "pvc"),
    ("", "Pod", "po"),
    ("", "ReplicationController", "rc"),
    ("", "ResourceQuota", "quota"),
    ("", "Service", "svc"),
    ("", "ServiceAccount", "sa"),
    ("apiextensions.k8s.io", "CustomResourceDefinition", "crd crds"),
    ("apps", "DaemonSet", "ds"),
    ("apps", "Deployment", "deploy"),
    ("apps", "ReplicaSet", "rs"),
    ("apps", "StatefulSet", "sts"),
    ("autoscaling", "HorizontalPodAutoscaler", "hpa"),
    ("batch", "CronJob", "cj"),
    ("networking.k8s.io", "Ingress", "ing"),
    ("networking.k8s.io", "NetworkPolicy", "netpol"),
    ("policy", "PodDisruptionBudget", "pdb"),
    ("scheduling.k8s.io", "PriorityClass", "pc"),
    ("storage.k8s.io", "StorageClass", "sc"),
];

/// The kinds of `manifests`, those that their CRDs define, and the built-in ones with short names.
pub fn catalog(manifests: &[Manifest]) -> Catalog {
    let objects = || manifests.iter().map(|manifest| &manifest.object);
    let present = objects().map(|object| by_convention(GroupKind::of(object), ""));
    let built_in = SHORT_NAMES.map(|(group, kind, short)| by_convention(GroupKind::fixed(group, kind), short));
    let defined = objects().filter(|object| GroupKind::of(object) == well_known::CRD).filter_map(Kind::defined_by);
    // Of two with one identity, the later counts.
    present.chain(built_in).chain(defined).map(Arc::new).collect()
}

/// Only the names matter here.
fn by_convention(id: GroupKind, short_names: &str) -> Kind {
    let plural = kube::core::ApiResource::from_gvk(&kube::core::GroupVersionKind::gvk(&id.group, "", &id.kind)).plural;
    let aliases = short_names.split_whitespace().map(Into::into).collect();
    Kind { id, version: "".into(), plural: plural.into(), aliases, namespaced: true, declares_status: false }
}
