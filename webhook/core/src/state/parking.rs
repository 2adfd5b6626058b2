//! How an object is parked, as its marks and its spec show it.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use smol_str::SmolStr;

use crate::kube::object::{self, GroupKind, Owner, annotation, at, label, text, well_known};
use crate::spec::grammar::{self, Entry};
use crate::spec::keys;

/// The gate's container.
pub const CONTAINER: &str = "depends-on-gate";

/// The first line of the signal once the pod's cluster dependencies hold.
pub const READY: &str = "ready";
pub(crate) const INIT_CONTAINERS: [&str; 2] = ["spec", "initContainers"];

/// What was done to park an object. Its JSON is the annotation `depends-on/parked-by`, a stored format.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(tag = "by", rename_all = "lowercase")]
pub enum Parking {
    /// A pod has the scheduling gate, or a sidecar gate that is told to wait.
    Gate {
        /// The workload that made it, for when a restore has dropped the owner reference.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        workload: Option<Owner>,
        /// Whether it is the sidecar.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        sidecar: bool,
    },
    /// A workload's pod template has the stamp, so that its new pods get the gate.
    Stamp,
    /// A field or annotation that the object's own controller obeys is set.
    Field {
        /// The keys that lead to it.
        path: Vec<SmolStr>,
        /// What depgate set.
        value: Value,
        /// What the user wants there; null for nothing.
        #[serde(default, skip_serializing_if = "Value::is_null")]
        was: Value,
        /// For a parked update, the fingerprint of the version that is in effect.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        serving: Option<String>,
        /// Whether the update was rolled back to that version, so that nothing is left to wait for.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        reverted: bool,
    },
}

impl Parking {
    /// How an object is parked, if it is.
    pub fn of(object: &Value) -> Option<Self> {
        if label(object, keys::PARKED) != Some("true") {
            return None;
        }
        let recorded = annotation(object, keys::PARKED_BY).and_then(|json| serde_json::from_str(json).ok());
        let is_pod = GroupKind::of(object) == well_known::POD;
        Some(match recorded {
            Some(gate @ Self::Gate { .. }) if is_pod => gate,
            _ if is_pod => Self::Gate { workload: None, sidecar: false },
            Some(field @ Self::Field { .. }) => field,
            _ => Self::Stamp,
        })
    }

    /// Whether an earlier version of the object is in effect.
    pub fn is_update(&self) -> bool {
        matches!(self, Self::Field { serving: Some(_), .. })
    }

    /// When `object` was parked. A time in a mark would make a repeated apply a change, so it comes from the metadata.
    pub fn since<'a>(&self, object: &'a Value) -> &'a str {
        let writes = object["metadata"]["managedFields"].as_array().into_iter().flatten();
        let changes =
            writes.filter(|write| write["manager"] != keys::FIELD_MANAGER && !write["fieldsV1"]["f:spec"].is_null());
        let changed = changes.filter_map(|write| write["time"].as_str()).max().filter(|_| self.is_update());
        changed.unwrap_or(object::text(&object["metadata"]["creationTimestamp"]))
    }

    /// Whether the user wants the object paused too.
    pub fn is_also_users(&self) -> bool {
        matches!(self, Self::Field { value, was, .. } if value == was)
    }
}

/// The entries that a pod's gate was given, if it has one.
pub fn gate_entries(pod: &Value) -> Option<Vec<Entry>> {
    let container = at(pod, &INIT_CONTAINERS).as_array()?.iter().find(|container| container["name"] == CONTAINER)?;
    let args =
        container["args"].as_array().into_iter().flatten().skip(1).map(text).filter(|arg| !arg.starts_with("--"));
    Some(args.filter_map(|arg| grammar::parse(&arg.replace("$$", "$")).ok()?.pop()).collect())
}
