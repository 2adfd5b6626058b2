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
    /// The admission policy refuses the ReplicaSet or ControllerRevision to which the controller copies this mark.
    /// For an Application, a webhook refuses its sync.
    Step {
        /// For a parked update, the version that is in effect.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        serving: Option<String>,
        /// More about that update.
        #[serde(flatten)]
        update: Update,
    },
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
        /// More about that update.
        #[serde(flatten)]
        update: Update,
    },
}

/// What is known of a parked update. It is empty for a parked create.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(default)]
pub struct Update {
    /// When this version was submitted, in RFC 3339.
    #[serde(skip_serializing_if = "SmolStr::is_empty")]
    pub since: SmolStr,
    /// Whether it is a return to a version that has served, so that only entries with `same=` count.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub returned: bool,
    /// The revision whose sync waits, with `when: sync`. It may be set for a parked create too.
    #[serde(skip_serializing_if = "SmolStr::is_empty")]
    pub sync: SmolStr,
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
            Some(other @ (Self::Field { .. } | Self::Step { .. })) => other,
            _ => Self::Stamp,
        })
    }

    /// Whether an earlier version of the object is in effect.
    pub fn is_update(&self) -> bool {
        self.serving().is_some()
    }

    /// For a parked update, the hash of the version that is in effect.
    pub fn serving(&self) -> Option<&str> {
        let (Self::Field { serving, .. } | Self::Step { serving, .. }) = self else { return None };
        serving.as_deref()
    }

    /// For a parked update, what else is known of it.
    pub fn update(&self) -> Option<&Update> {
        let (Self::Field { serving: Some(_), update, .. } | Self::Step { serving: Some(_), update }) = self else {
            return None;
        };
        Some(update)
    }

    pub(crate) fn set_update(&mut self, new: Update) {
        if let Self::Field { serving: Some(_), update, .. } | Self::Step { serving: Some(_), update } = self {
            *update = Update { sync: std::mem::take(&mut update.sync), ..new };
        }
    }

    /// The revision whose sync waits, if one does.
    pub fn sync(&self) -> Option<&str> {
        let (Self::Field { update, .. } | Self::Step { update, .. }) = self else { return None };
        Some(update.sync.as_str()).filter(|revision| !revision.is_empty())
    }

    pub(crate) fn set_sync(&mut self, revision: &SmolStr) {
        if let Self::Field { update, .. } | Self::Step { update, .. } = self {
            update.sync.clone_from(revision);
        }
    }

    /// Whether it is an Application's sync that waits. Nothing on the object stops Argo CD; its operation is refused.
    #[doc(hidden)]
    pub fn is_only_refused(&self) -> bool {
        matches!(self, Self::Step { .. }) && self.sync().is_some()
    }

    /// When `object` was parked. The marks of version 1 have no time, so there it comes from the metadata.
    pub fn since<'a>(&'a self, object: &'a Value) -> &'a str {
        let writes = object["metadata"]["managedFields"].as_array().into_iter().flatten();
        let is_change = |write: &&Value| {
            write["manager"] != keys::FIELD_MANAGER
                && write["subresource"].is_null()
                && !write["fieldsV1"]["f:spec"].is_null()
        };
        let changed = || writes.filter(is_change).filter_map(|write| write["time"].as_str()).max();
        let updated =
            self.update().and_then(|update| Some(update.since.as_str()).filter(|it| !it.is_empty()).or_else(changed));
        updated.unwrap_or(object::text(&object["metadata"]["creationTimestamp"]))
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
