//! What a user means a pause field to be, in an update of an object that depgate has paused.

use serde_json::Value;
use smol_str::SmolStr;

use crate::kube::object::{GroupKind, annotation, at};
use crate::kube::request::Request;
use crate::spec::keys::LAST_APPLIED;

/// The value that the request gives the field, or None if it only carries along depgate's `parked_value`.
pub fn stated_value(request: &Request, path: &[SmolStr], parked_value: &Value) -> Option<Value> {
    let submitted = at(&request.object, path);
    let is_stated = submitted != parked_value
        || is_in_server_side_apply(request, &request.object, path)
        || is_in_client_side_apply(request, path, parked_value)
        || is_own_suspend_command(request);
    is_stated.then(|| submitted.clone())
}

/// Whether a server-side apply has stopped naming the field. Its default may be the very value that depgate gave it.
pub fn is_dropped(request: &Request, path: &[SmolStr]) -> bool {
    request.old.as_ref().is_some_and(|old| is_in_server_side_apply(request, old, path))
        && !is_in_server_side_apply(request, &request.object, path)
}

fn is_in_server_side_apply(request: &Request, object: &Value, path: &[SmolStr]) -> bool {
    object["metadata"]["managedFields"].as_array().into_iter().flatten().any(|entry| {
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

/// Setting the field to the value that depgate gave it changes nothing, and a review does not carry the patch. Of Flux's
/// and Argo's own commands, only `suspend` sends such a write. They name no field manager.
fn is_own_suspend_command(request: &Request) -> bool {
    let GroupKind { group, kind } = &request.key.kind;
    (group.ends_with(".toolkit.fluxcd.io") || kind == "CronWorkflow")
        && ["", "flux", "argo"].contains(&request.field_manager.as_str())
        && request.old.as_ref() == Some(&request.object)
}

/// Where an item of `managedFields` lists the field at `path`.
pub(super) fn field_path(path: &[SmolStr]) -> Vec<String> {
    ["fieldsV1".to_owned()].into_iter().chain(path.iter().map(|key| format!("f:{key}"))).collect()
}
