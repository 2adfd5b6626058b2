//! The ways to make an object inert, and to undo that.

use serde_json::{Map, Value, json};
use smol_str::SmolStr;

use crate::kube::object::well_known::{FLUX_SOURCES, JOB, POD};
use crate::kube::object::{self, GroupKind, annotation_path, at, label, label_path, text};
use crate::spec::change::{NOT_CONTENT, SCALE_AND_PAUSE};
use crate::spec::keys;
use crate::spec::switches::{STAMPED, Switch, Table};
use crate::state::marks::Marks;
use crate::state::parking::{Parking, READY, Update, gate_entries};
use crate::state::rollout::hash_of;

pub(super) const STRATEGY: [&str; 2] = ["spec", "updateStrategy"];
pub(super) const PARTITION: [&str; 4] = ["spec", "updateStrategy", "rollingUpdate", "partition"];
/// A StatefulSet updates only the pods from its partition on, and makes the others at the old version.
pub const BEYOND_ANY_ORDINAL: i32 = i32::MAX;
/// The annotation that makes Argo CD look at an Application's repository again.
pub const REFRESH: &str = "argocd.argoproj.io/refresh";
const GATES: [&str; 2] = ["spec", "schedulingGates"];

impl Table {
    /// How to park `object` without the admission policy, if it can be. `old` is the version in effect.
    pub fn parking_for(&self, kind: &GroupKind, object: &Value, old: Option<&Value>) -> Option<Parking> {
        if *kind == POD {
            // The API server refuses a scheduling gate on a pod that names its node.
            let sidecar = !text(&object["spec"]["nodeName"]).is_empty();
            return old.is_none().then_some(Parking::Gate { workload: None, sidecar });
        }
        let Switch { path, value } = match old {
            // Suspending a started Job would kill its pods.
            Some(_) if *kind == JOB => return None,
            // A Job's deadline runs while it has no pods, but not while it is suspended.
            None if *kind == JOB && object["spec"]["activeDeadlineSeconds"].is_null() => {
                Switch { path: vec!["spec".into(), "parallelism".into()], value: 0.into() }
            }
            None if *kind != JOB && STAMPED.contains(kind) => return Some(Parking::Stamp),
            // No controller looks at a HelmRepository of this type, so its `suspend` stops nothing.
            _ if kind.group == FLUX_SOURCES && kind.kind == "HelmRepository" && object["spec"]["type"] == "oci" => {
                return None;
            }
            _ => self.switch(kind).filter(|_| self.suits(kind, object, old.is_some()))?.clone(),
        };
        let (was, serving) = (at(object, &path).clone(), old.map(|old| fingerprint(old, &path)));
        Some(Parking::Field { was, path, value, serving, reverted: false, update: Update::default() })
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
            Self::Step { .. } => {}
            Self::Field { path, value, .. } => object::set(object, path, value.clone()),
        }
    }

    /// Gives `object` back the field that the user wants.
    pub(crate) fn undo_field(&self, object: &mut Value) {
        if let Self::Field { path, was, .. } = self {
            object::set_or_remove(object, path, was.clone());
        }
    }

    /// Whether `object` really is inert.
    pub fn is_in_force(&self, object: &Value) -> bool {
        match self {
            Self::Gate { sidecar: true, .. } => gate_entries(object).is_some(),
            Self::Gate { .. } => at(object, &GATES).as_array().is_some_and(|gates| gates.iter().any(is_our_gate)),
            Self::Stamp => is_stamped(object),
            Self::Step { .. } => true,
            // The API server adds defaults to a whole strategy.
            Self::Field { path, .. } if path == &STRATEGY => at(object, &PARTITION) == BEYOND_ANY_ORDINAL,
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
            _ if self.is_only_refused() => object::set(patch, &annotation_path(REFRESH), "normal".into()),
            Self::Gate { sidecar: true, .. } | Self::Stamp | Self::Step { .. } => {}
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
    hash_of(content)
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
