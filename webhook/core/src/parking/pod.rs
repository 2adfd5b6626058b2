//! A pod waits at the scheduling gate or, if it names its node or has probes, at the sidecar gate.

use serde_json::{Value, json};

use super::state::{Mechanism, Parking};
use crate::kube::object::{self, at, text};
use crate::spec::grammar::{self, Entry};
use crate::spec::keys;

pub const CONTAINER: &str = "depends-on-gate";
/// The first line of the signal once the pod's cluster dependencies are met.
pub const READY: &str = "ready";
pub(crate) const INIT_CONTAINERS: [&str; 2] = ["spec", "initContainers"];
const GATES: [&str; 2] = ["spec", "schedulingGates"];

/// The API server refuses a scheduling gate on a pod that names its node.
pub(super) fn parking(pod: &Value) -> Parking {
    Parking::new(Mechanism::Gate { workload: None, sidecar: !text(&pod["spec"]["nodeName"]).is_empty() }, None)
}

pub(super) fn is_gated(pod: &Value) -> bool {
    at(pod, &GATES).as_array().is_some_and(|gates| gates.iter().any(|gate| gate["name"] == keys::GATE))
}

pub(super) fn gate(pod: &mut Value) {
    if !is_gated(pod) {
        let others = at(pod, &GATES).as_array().into_iter().flatten().cloned();
        let gates = others.chain([json!({"name": keys::GATE})]).collect();
        object::set(pod, &GATES, gates);
    }
}

pub(super) fn ungate(pod: &mut Value) {
    if let Some(Value::Array(gates)) = pod.pointer_mut("/spec/schedulingGates") {
        gates.retain(|gate| gate["name"] != keys::GATE);
    }
}

/// A pod is patched strategically, so that other gates stay.
pub(super) fn undo_in(patch: &mut Value) {
    object::set(patch, &GATES, json!([{"name": keys::GATE, "$patch": "delete"}]));
}

/// The entries that a pod's sidecar gate was given, if it has one.
pub fn gate_entries(pod: &Value) -> Option<Vec<Entry>> {
    let container = at(pod, &INIT_CONTAINERS).as_array()?.iter().find(|container| container["name"] == CONTAINER)?;
    let args =
        container["args"].as_array().into_iter().flatten().skip(1).map(text).filter(|arg| !arg.starts_with("--"));
    Some(args.filter_map(|arg| grammar::parse(&arg.replace("$$", "$")).ok()?.pop()).collect())
}
