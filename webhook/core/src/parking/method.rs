//! The ways to make an object inert, and to undo that.

use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};
use smol_str::SmolStr;

use crate::kube::object::well_known::{JOB, POD};
use crate::kube::object::{self, GroupKind, at, label, label_path, text};
use crate::spec::change::{NOT_CONTENT, SCALE_AND_PAUSE};
use crate::spec::keys;
use crate::spec::switches::{STAMPED, Switch, Table};
use crate::state::marks::Marks;
use crate::state::parking::{Parking, READY, gate_entries};

const GATES: [&str; 2] = ["spec", "schedulingGates"];

impl Table {
    /// How to park `object`, if it can be made inert. `old` is the version in effect.
    pub fn parking_for(&self, kind: &GroupKind, object: &Value, old: Option<&Value>) -> Option<Parking> {
        if *kind == POD {
            // The API server refuses a scheduling gate on a pod that names its node.
            let sidecar = !text(&object["spec"]["nodeName"]).is_empty();
            return old.is_none().then_some(Parking::Gate { workload: None, sidecar });
        }
        // A Job's deadline runs while its pods are gated, but not while it is suspended.
        let has_deadline = *kind == JOB && !object["spec"]["activeDeadlineSeconds"].is_null();
        if STAMPED.contains(kind) && old.is_none() && !has_deadline {
            return Some(Parking::Stamp);
        }
        // Suspending a started Job would kill its pods.
        if *kind == JOB && old.is_some() {
            return None;
        }
        let Switch { path, value } = self.switch(kind)?.clone();
        let serving = old.map(|old| fingerprint(old, &path));
        Some(Parking::Field { was: at(object, &path).clone(), path, value, serving, reverted: false })
    }
}

impl Parking {
    /// Makes `object` inert and marks it so.
    pub fn apply(&self, object: &mut Value) {
        self.make_inert(object);
        Marks { parking: Some(self.clone()), ..Marks::of(object) }.write(object);
    }

    pub(crate) fn make_inert(&self, object: &mut Value) {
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
    }

    /// Whether `object` really is inert.
    pub fn is_in_force(&self, object: &Value) -> bool {
        match self {
            Self::Gate { sidecar: true, .. } => gate_entries(object).is_some(),
            Self::Gate { .. } => at(object, &GATES).as_array().is_some_and(|gates| gates.iter().any(is_our_gate)),
            Self::Stamp => is_stamped(object),
            Self::Field { path, value, .. } => at(object, path) == value,
        }
    }

    /// The merge patch that releases an object; for a pod, a strategic one.
    pub fn release_patch(&self) -> Value {
        let parked = Marks { parking: Some(self.clone()), waiting_for: "its entries".into(), ..Marks::default() };
        let mut patch = parked.patch_to(&parked.released());
        self.undo_in(&mut patch);
        patch
    }

    /// Adds to a patch what makes the object take effect. The stamp stays, since removing it would restart the pods.
    #[doc(hidden)]
    pub fn undo_in(&self, patch: &mut Value) {
        match self {
            Self::Gate { sidecar: true, .. } | Self::Stamp => {}
            Self::Gate { .. } => object::set(patch, &GATES, json!([{"name": keys::GATE, "$patch": "delete"}])),
            Self::Field { path, was, .. } => object::set(patch, path, was.clone()),
        }
    }
}

impl Marks {
    /// These marks as a release leaves them.
    #[must_use]
    pub fn released(&self) -> Self {
        let has_sidecar = matches!(self.parking, Some(Parking::Gate { sidecar: true, .. }));
        let signal = if has_sidecar { READY.into() } else { self.signal.clone() };
        Self { parking: None, waiting_for: String::new(), signal, ..self.clone() }
    }
}

/// A hash of an object's content, without its scale and its switches.
pub(super) fn fingerprint(object: &Value, switch: &[SmolStr]) -> String {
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

pub(super) fn is_stamped(workload: &Value) -> bool {
    label(object::pod_template(&GroupKind::of(workload), workload), keys::STAMP).is_some()
}

pub(super) fn is_our_gate(gate: &Value) -> bool {
    gate["name"] == keys::GATE
}
