//! Flux would try a refused sync again and again, with an alert each time, so its object is suspended.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::state::{Parked, Parking};
use crate::kube::object::GroupKind;
use crate::kube::object::well_known::{FLUX_SOURCES, HELM_RELEASE, KUSTOMIZATION};

/// The reason of the `Ready` condition while a Flux object waits. Flux gives the same for its own `dependsOn`.
pub(crate) const WAITING_REASON: &str = "DependencyNotReady";
/// Flux takes this off once it has cleaned up, which it skips for a suspended object.
pub const FINALIZER: &str = "finalizers.fluxcd.io";

/// No controller looks at a HelmRepository of this type, so its `suspend` stops nothing.
pub(super) fn ignores_suspend(kind: &GroupKind, object: &Value) -> bool {
    kind.group == FLUX_SOURCES && kind.kind == "HelmRepository" && object["spec"]["type"] == "oci"
}

/// From the parking of an update that changes nothing. None if the object stands still anyway.
pub(super) fn sync_parking(update: Parking) -> Option<Parking> {
    let what = Parked::Sync { serving: update.serving()?.into() };
    (!update.user_also_paused()).then_some(Parking { what, ..update })
}

/// Whether objects of this kind have something to uninstall or prune when they are deleted.
pub fn cleans_up(kind: &GroupKind) -> bool {
    *kind == HELM_RELEASE || *kind == KUSTOMIZATION
}

/// The conditions of a Flux `object`, with `Ready` saying `message`.
pub fn conditions_with(object: &Value, message: &str, now: Timestamp) -> Vec<Value> {
    let mut conditions = object["status"]["conditions"].as_array().cloned().unwrap_or_default();
    let old = conditions.extract_if(.., |each| each["type"] == "Ready").last().filter(|old| old["status"] == "False");
    conditions.push(json!({
        "type": "Ready",
        "status": "False",
        "reason": WAITING_REASON,
        "message": message,
        "observedGeneration": object["metadata"]["generation"],
        "lastTransitionTime": old.map_or_else(|| format!("{now:.0}").into(), |old| old["lastTransitionTime"].clone()),
    }));
    conditions
}
