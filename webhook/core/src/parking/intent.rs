//! What a user means a pause field to be, in an update of an object that depgate has paused.

use serde_json::Value;
use smol_str::SmolStr;

use super::hand_back::field_path;
use crate::kube::object::{GroupKind, annotation, at};
use crate::kube::request::Request;
use crate::spec::keys::LAST_APPLIED;

/// The value that the request gives the field, or None if it only carries along depgate's `parked_value`.
pub fn stated_value(request: &Request, path: &[SmolStr], parked_value: &Value) -> Option<Value> {
    let submitted = at(&request.object, path);
    let is_stated = submitted != parked_value
        || is_in_server_side_apply(request, path)
        || is_in_client_side_apply(request, path, parked_value)
        || is_pause(request, parked_value) && is_empty_command(request, path);
    is_stated.then(|| submitted.clone())
}

/// Nobody suspends a workload by its partition or parallelism, so an empty write does not mean that.
fn is_pause(request: &Request, parked_value: &Value) -> bool {
    !request.key.kind.is_workload() || parked_value.is_boolean()
}

fn is_in_server_side_apply(request: &Request, path: &[SmolStr]) -> bool {
    request.object["metadata"]["managedFields"].as_array().into_iter().flatten().any(|entry| {
        entry["manager"] == request.field_manager.as_str()
            && entry["operation"] == "Apply"
            && !at(entry, &field_path(path)).is_null()
    })
}

fn is_in_client_side_apply(request: &Request, path: &[SmolStr], parked_value: &Value) -> bool {
    let applied = annotation(&request.object, LAST_APPLIED);
    applied != request.old.as_ref().and_then(|old| annotation(old, LAST_APPLIED))
        && applied
            .and_then(|json| serde_json::from_str::<Value>(json).ok())
            .is_some_and(|manifest| at(&manifest, path) == parked_value)
}

/// Setting the field to the value that depgate gave it changes nothing, and a review does not carry the patch. So a write
/// that changes nothing, by a command that people suspend with, can only be taken to mean that.
fn is_empty_command(request: &Request, path: &[SmolStr]) -> bool {
    let is_annotation = path.first().is_some_and(|top| top == "metadata");
    let manager = request.field_manager.as_str();
    // `flux suspend` and `argo cron suspend` name no field manager.
    let GroupKind { group, kind } = &request.key.kind;
    let is_own_command = manager.is_empty() && (group.ends_with(".toolkit.fluxcd.io") || kind == "CronWorkflow");
    (is_own_command
        || ["kubectl-patch", "flux", "argo"].contains(&manager)
        || is_annotation && manager == "kubectl-annotate")
        && request.old.as_ref() == Some(&request.object)
}
