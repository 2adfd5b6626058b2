//! The kinds that can be known without a cluster.

use std::collections::HashMap;
use std::sync::Arc;

use depgate_core::kube::catalog::{Catalog, Kind, is_built_in_group};
use depgate_core::kube::object::{GroupKind, text, well_known};
use serde_json::Value;

use crate::manifests::Manifest;

/// By group, each as `Kind` or `Kind:short:names`.
const NAMESPACED: [(&str, &str); 10] = [
    (
        "",
        "ConfigMap:cm Endpoints:ep LimitRange:limits PersistentVolumeClaim:pvc Pod:po PodTemplate \
         ReplicationController:rc ResourceQuota:quota Secret Service:svc ServiceAccount:sa",
    ),
    ("apps", "ControllerRevision DaemonSet:ds Deployment:deploy ReplicaSet:rs StatefulSet:sts"),
    ("autoscaling", "HorizontalPodAutoscaler:hpa"),
    ("batch", "CronJob:cj Job"),
    ("coordination.k8s.io", "Lease"),
    ("discovery.k8s.io", "EndpointSlice"),
    ("networking.k8s.io", "Ingress:ing NetworkPolicy:netpol"),
    ("policy", "PodDisruptionBudget:pdb"),
    ("rbac.authorization.k8s.io", "Role RoleBinding"),
    ("resource.k8s.io", "ResourceClaim ResourceClaimTemplate"),
];

const CLUSTER_SCOPED: [(&str, &str); 12] = [
    ("", "Namespace:ns Node:no PersistentVolume:pv"),
    (
        "admissionregistration.k8s.io",
        "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration \
         ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration",
    ),
    ("apiextensions.k8s.io", "CustomResourceDefinition:crd:crds"),
    ("apiregistration.k8s.io", "APIService"),
    ("certificates.k8s.io", "CertificateSigningRequest:csr"),
    ("flowcontrol.apiserver.k8s.io", "FlowSchema PriorityLevelConfiguration"),
    ("networking.k8s.io", "IngressClass IPAddress:ip ServiceCIDR"),
    ("node.k8s.io", "RuntimeClass"),
    ("rbac.authorization.k8s.io", "ClusterRole ClusterRoleBinding"),
    ("resource.k8s.io", "DeviceClass ResourceSlice"),
    ("scheduling.k8s.io", "PriorityClass:pc"),
    ("storage.k8s.io", "CSIDriver CSINode StorageClass:sc VolumeAttachment VolumeAttributesClass:vac"),
];

/// The built-in kinds, the `served` ones, those of `manifests`, and those that their CRDs define.
pub fn catalog<'a>(manifests: impl Iterator<Item = &'a Manifest> + Clone, served: &Catalog) -> Catalog {
    let objects = || manifests.clone().map(|manifest| &manifest.object);
    let mut names_namespace: HashMap<GroupKind, bool> = HashMap::new();
    for object in objects() {
        *names_namespace.entry(GroupKind::of(object)).or_default() |=
            !text(&object["metadata"]["namespace"]).is_empty();
    }
    let present = names_namespace.into_iter().map(|(id, names_namespace)| {
        let namespaced = names_namespace || !sounds_cluster_scoped(&id.kind);
        by_convention(id, [], namespaced)
    });
    // Of two with one identity, the later counts.
    present
        .map(Arc::new)
        .chain(served.kinds().cloned())
        .chain(known_kinds(objects()).into_iter().map(Arc::new))
        .collect()
}

/// The built-in kinds, and those that the CRDs among `objects` define.
pub fn known_kinds<'a>(objects: impl Iterator<Item = &'a Value>) -> Vec<Kind> {
    let defined = objects.filter(|object| GroupKind::of(object) == well_known::CRD).filter_map(Kind::defined_by);
    listed(&NAMESPACED, true).chain(listed(&CLUSTER_SCOPED, false)).chain(defined).collect()
}

/// As `ClusterIssuer` and `GatewayClass` do. Only a CRD could tell for sure.
fn sounds_cluster_scoped(kind: &str) -> bool {
    kind.strip_prefix("Cluster").is_some_and(|rest| !rest.is_empty()) || kind.ends_with("Class")
}

fn listed(table: &'static [(&str, &str)], namespaced: bool) -> impl Iterator<Item = Kind> {
    table.iter().flat_map(move |(group, kinds)| {
        kinds.split_whitespace().map(move |names| {
            let mut names = names.split(':');
            by_convention(GroupKind::fixed(group, names.next().unwrap_or_default()), names, namespaced)
        })
    })
}

fn by_convention(id: GroupKind, short_names: impl IntoIterator<Item = &'static str>, namespaced: bool) -> Kind {
    let plural = kube::core::ApiResource::from_gvk(&kube::core::GroupVersionKind::gvk(&id.group, "", &id.kind)).plural;
    let aliases = short_names.into_iter().map(Into::into).collect();
    let declares_status = !is_built_in_group(&id.group);
    Kind { id, version: "".into(), plural: plural.into(), aliases, namespaced, declares_status }
}
