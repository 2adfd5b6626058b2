//! Which kinds can be parked, and how.

use std::collections::BTreeMap;

use serde_json::Value;
use smol_str::SmolStr;

use super::Parking;
use crate::object::well_known::{DAEMON_SET, DEPLOYMENT, JOB, POD, REPLICA_SET, STATEFUL_SET};
use crate::object::{GroupKind, at, text};

static STAMPED: [GroupKind; 5] = [DEPLOYMENT, STATEFUL_SET, DAEMON_SET, REPLICA_SET, JOB];

/// A field or annotation that makes a kind's controller stand still.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Switch {
    /// The keys that lead to it.
    pub path: Vec<SmolStr>,
    /// The value that pauses.
    pub value: Value,
}

/// The ways to park.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Table {
    switches: BTreeMap<GroupKind, Switch>,
}

impl Default for Table {
    fn default() -> Self {
        let suspend = Switch { path: vec!["spec".into(), "suspend".into()], value: true.into() };
        Self { switches: BTreeMap::from([(JOB, suspend)]) }
    }
}

impl Table {
    /// Every kind that can be parked.
    pub fn kinds(&self) -> Vec<GroupKind> {
        let switched = self.switches.keys().filter(|kind| !STAMPED.contains(kind));
        STAMPED.iter().chain(switched).cloned().chain([POD]).collect()
    }

    /// Whether a new object of this kind can be parked.
    pub fn parks(&self, kind: &GroupKind) -> bool {
        *kind == POD || STAMPED.contains(kind) || self.switches.contains_key(kind)
    }

    /// How to park this new or changed object, if it can be made inert.
    pub fn parking_for(&self, kind: &GroupKind, object: &Value, update: bool) -> Option<Parking> {
        // The API server refuses a scheduling gate on a pod that names its node.
        let takes_gate = |pod: &Value| text(&pod["spec"]["nodeName"]).is_empty();
        if *kind == POD {
            return (!update && takes_gate(object)).then_some(Parking::Gate { workload: None });
        }
        // A Job's deadline runs while its pods are gated, but not while it is suspended.
        let has_deadline = *kind == JOB && !object["spec"]["activeDeadlineSeconds"].is_null();
        if STAMPED.contains(kind) && !update && !has_deadline && takes_gate(&object["spec"]["template"]) {
            return Some(Parking::Stamp);
        }
        // Suspending a started Job would kill its pods.
        if *kind == JOB && update {
            return None;
        }
        let Switch { path, value } = self.switches.get(kind)?.clone();
        Some(Parking::Field { was: at(object, &path).clone(), path, value, update })
    }
}
