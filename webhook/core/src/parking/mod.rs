//! Makes an object inert, and undoes that. What a release needs is written on the object.

mod intent;
mod table;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};
use smol_str::SmolStr;

pub use self::table::{Switch, Table};
use crate::object::{self, GroupKind, Owner, annotation, annotation_path, at, label, label_path, well_known};
use crate::request::{NOT_CONTENT, Request, SCALE_AND_PAUSE};
use crate::{keys, sidecar};

const GATES: [&str; 2] = ["spec", "schedulingGates"];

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

    /// When `object` was parked. No mark has the time, since the same request must give the same patch.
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

    /// Makes `object` inert and marks it so.
    pub fn apply(&self, object: &mut Value) {
        match self {
            Self::Gate { sidecar, .. } if *sidecar || self.is_in_force(object) => {}
            Self::Gate { .. } => {
                let others = at(object, &GATES).as_array().into_iter().flatten().cloned();
                let gates = others.chain([json!({"name": keys::GATE})]).collect();
                object::set(object, &GATES, gates);
            }
            Self::Stamp => stamp(object),
            Self::Field { path, value, .. } => object::set(object, path, value.clone()),
        }
        object::set(object, &label_path(keys::PARKED), "true".into());
        object::set(object, &annotation_path(keys::PARKED_BY), json!(self).to_string().into());
    }

    /// Whether `object` really is inert.
    pub fn is_in_force(&self, object: &Value) -> bool {
        match self {
            Self::Gate { sidecar: true, .. } => sidecar::gate_entries(object).is_some(),
            Self::Gate { .. } => at(object, &GATES).as_array().is_some_and(|gates| gates.iter().any(is_our_gate)),
            Self::Stamp => is_stamped(object),
            Self::Field { path, value, .. } => at(object, path) == value,
        }
    }

    /// The merge patch that releases an object; for a pod, a strategic one. The stamp stays: removing it would roll out.
    pub fn release_patch(&self) -> Value {
        let mut patch = json!({"metadata": {
            "labels": {keys::PARKED: null},
            "annotations": {keys::PARKED_BY: null, keys::WAITING_FOR: null},
        }});
        match self {
            Self::Gate { sidecar: true, .. } => {
                object::set(&mut patch, &annotation_path(keys::SIGNAL), sidecar::READY.into())
            }
            Self::Gate { .. } => object::set(&mut patch, &GATES, json!([{"name": keys::GATE, "$patch": "delete"}])),
            Self::Stamp => {}
            Self::Field { path, was, .. } => object::set(&mut patch, path, was.clone()),
        }
        patch
    }
}

/// A hash of an object's content, without its scale and its switches.
fn fingerprint(object: &Value, switch: &[SmolStr]) -> String {
    let fields = object.as_object().into_iter().flatten().filter(|(key, _)| !NOT_CONTENT.contains(&key.as_str()));
    let mut content: Value = fields.map(|(key, value)| (key.clone(), value.clone())).collect::<Map<_, _>>().into();
    object::remove(&mut content, switch);
    for key in SCALE_AND_PAUSE {
        object::remove(&mut content, &["spec", key]);
    }
    content.sort_all_objects();
    Sha256::digest(content.to_string()).iter().take(12).map(|byte| format!("{byte:02x}")).collect()
}

/// Sends a workload's new pods to the pod webhook.
pub fn stamp(workload: &mut Value) {
    let kind = GroupKind::of(workload);
    if kind.is_workload() {
        object::set(workload, &[object::pod_template_path(&kind), &label_path(keys::STAMP)].concat(), "true".into());
    }
}

fn is_stamped(workload: &Value) -> bool {
    label(object::pod_template(&GroupKind::of(workload), workload), keys::STAMP).is_some()
}

fn is_our_gate(gate: &Value) -> bool {
    gate["name"] == keys::GATE
}

/// The submitted object with depgate's marks as the stored object has them, whatever the request says.
///
/// So a re-apply or a forged mark releases nothing, and an object restored from a backup is judged afresh.
pub fn with_true_marks(request: &Request) -> Value {
    let mut object = request.object.clone();
    let old = request.old.as_ref().unwrap_or(&Value::Null);
    let parked = Parking::of(old);
    if parked.is_none() {
        undo_submitted_parking(&mut object, request.old.is_none());
    }
    let annotations = keys::MARK_ANNOTATIONS.map(annotation_path);
    let keeps_marks = parked.is_some()
        || sidecar::gate_entries(old).is_some() && label(old, keys::FOLLOWED).is_some()
        || object::has_entries(old) && object::has_entries(&object);
    for path in annotations.into_iter().chain(keys::MARK_LABELS.map(label_path)) {
        object::set_or_remove(&mut object, &path, if keeps_marks { at(old, &path).clone() } else { Value::Null });
    }
    // A gate that has not read its signal yet must still find it.
    if let Some(signal) = annotation(old, keys::SIGNAL) {
        object::set(&mut object, &annotation_path(keys::SIGNAL), signal.into());
    }
    // A PUT drops the stamp, which would restart every pod.
    if is_stamped(old) {
        stamp(&mut object);
    }
    if let Some(mut parking) = parked {
        if let Parking::Field { path, value, was, serving, reverted } = &mut parking {
            if let Some(wanted) = intent::stated_value(request, path, value) {
                *was = wanted;
            }
            *reverted = serving.as_ref().is_some_and(|serving| *serving == fingerprint(&object, path));
        }
        parking.apply(&mut object);
    }
    object
}

fn undo_submitted_parking(object: &mut Value, is_create: bool) {
    match Parking::of(object) {
        Some(Parking::Field { path, value, was, .. }) if *at(object, &path) == value => {
            object::set_or_remove(object, &path, was);
        }
        Some(Parking::Gate { .. }) if is_create => {
            if let Some(Value::Array(gates)) = object.pointer_mut("/spec/schedulingGates") {
                gates.retain(|gate| !is_our_gate(gate));
            }
        }
        _ => {}
    }
}
