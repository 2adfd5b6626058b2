//! What an update changes. The webhooks' match conditions are built from the same lists of fields.

use serde_json::{Map, Value, json};

use super::keys;
use super::switches::Switch;
use crate::kube::object::{self, TEMPLATE_PATHS, annotation, at, well_known};
use crate::kube::request::Request;

/// Top-level fields whose change is no change of content. Argo's kinds have no status subresource.
pub const NOT_CONTENT: [&str; 5] = ["apiVersion", "kind", "metadata", "status", "operation"];

/// Fields of `spec` that only scale or pause.
pub const SCALE_AND_PAUSE: [&str; 4] = ["replicas", "paused", "suspend", "schedulingGates"];

impl Request {
    /// Whether this is a create, or an update of more than metadata, scale, pause and status.
    pub fn changes_content(&self, object: &Value, switch: Option<&Switch>) -> bool {
        let Some(old) = &self.old else { return true };
        if let Some(Switch { path, .. }) = switch.filter(|switch| at(object, &switch.path) != at(old, &switch.path)) {
            let mut unswitched = object.clone();
            object::set_or_remove(&mut unswitched, path, at(old, path).clone());
            return self.changes_content(&unswitched, None);
        }
        differs(object, old, |key, new, old| match key {
            "spec" => new != old && differs(new, old, |key, new, old| !SCALE_AND_PAUSE.contains(&key) && new != old),
            _ => !NOT_CONTENT.contains(&key) && new != old,
        })
    }

    /// Whether an update only runs the version that is in effect: it ends a Workflow, or its own controller sends it.
    pub(crate) fn is_part_of_running(&self, object: &Value) -> bool {
        let Some(old) = self.old.as_ref().filter(|_| !self.key.kind.has_pods()) else { return false };
        let only_ends_it = || {
            let mut running = object.clone();
            object::set_or_remove(&mut running, &["spec", "shutdown"], old["spec"]["shutdown"].clone());
            !self.changes_content(&running, None)
        };
        self.key.kind == well_known::WORKFLOW && only_ends_it() || self.is_from_own_controller(old)
    }

    /// Whether the sender is a service account whose field manager reports the object's status, and did not write its entries.
    ///
    /// A controller seldom names its manager in the request, but the API server has noted it on the object.
    fn is_from_own_controller(&self, old: &Value) -> bool {
        let managers = |object: &'_ Value| object["metadata"]["managedFields"].as_array().cloned().unwrap_or_default();
        let (before, after) = (managers(old), managers(&self.object));
        // A manager that only loses a field to the sender keeps its time.
        let is_unmoved = |new: &Value| {
            let is_same =
                |old: &&Value| ["manager", "operation", "subresource", "time"].iter().all(|key| old[key] == new[key]);
            before.iter().find(is_same).is_some_and(|old| !has_more(&new["fieldsV1"], &old["fieldsV1"]))
        };
        let mut senders = after.iter().filter(|entry| !is_unmoved(entry));
        let (Some(sender), None) = (senders.next(), senders.next()) else { return false };
        let own = || before.iter().filter(|entry| entry["manager"] == sender["manager"]);
        // Argo's kinds have no status subresource, and their API servers write parts of the status too.
        let reports = |entry: &Value| {
            let status = &entry["fieldsV1"]["f:status"];
            entry["subresource"] == "status" || !status["f:phase"].is_null() || !status["f:reconciledAt"].is_null()
        };
        let wrote_entries = |entry: &Value| !entry["fieldsV1"]["f:metadata"]["f:annotations"]["f:depends-on"].is_null();
        self.user.username.starts_with("system:serviceaccount:")
            && sender["operation"] == "Update"
            && own().any(reports)
            && !own().chain([sender]).any(wrote_entries)
    }

    /// Whether the entries, of the object or of a template in it, are new.
    pub fn changes_entries(&self) -> bool {
        let old = self.old.as_ref().unwrap_or(&Value::Null);
        let changed = |new: &Value, old: &Value| annotation(new, keys::DEPENDS_ON) != annotation(old, keys::DEPENDS_ON);
        changed(&self.object, old) || TEMPLATE_PATHS.iter().any(|path| changed(at(&self.object, path), at(old, path)))
    }

    /// An object with just the annotations that this write adds or changes.
    pub(crate) fn new_annotations(&self) -> Value {
        let old = self.old.as_ref().unwrap_or(&Value::Null);
        let mut annotations = self.object["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
        annotations.retain(|key, value| annotation(old, key) != value.as_str());
        json!({"metadata": {"annotations": annotations}})
    }

    /// Whether an annotation that users write, entries included, is new or gone.
    pub fn changes_policy(&self) -> bool {
        let old = self.old.as_ref().unwrap_or(&Value::Null);
        self.changes_entries() || keys::SETTINGS.iter().any(|key| annotation(&self.object, key) != annotation(old, key))
    }
}

/// Whether one set of `managedFields` has a field that `than` lacks.
fn has_more(fields: &Value, than: &Value) -> bool {
    fields.as_object().into_iter().flatten().any(|(key, own)| than.get(key).is_none_or(|other| has_more(own, other)))
}

/// Whether `is_change` holds for any key of two maps. Values that are not maps differ if they are not equal.
fn differs(new: &Value, old: &Value, is_change: impl Fn(&str, &Value, &Value) -> bool) -> bool {
    let is_map = |value: &Value| value.is_object() || value.is_null();
    if !is_map(new) || !is_map(old) {
        return new != old;
    }
    let mut keys = [new, old].into_iter().filter_map(Value::as_object).flat_map(Map::keys);
    keys.any(|key| is_change(key, &new[key], &old[key]))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::testing::{object, update};

    #[test]
    fn only_content_is_a_change() {
        let old = object("Widget/a/x", json!({"spec": {"size": 1, "replicas": 1}, "data": {"a": "b"}}));
        for (edit, expected) in [
            (json!({"metadata": {"labels": {"a": "b"}, "finalizers": ["x"]}}), false),
            (json!({"spec": {"replicas": null, "paused": true, "suspend": true}}), false),
            (json!({"status": {"phase": "Up"}, "operation": {"sync": {}}}), false),
            (json!({"spec": {"size": 2}}), true),
            (json!({"spec": {"size": null}}), true),
            (json!({"spec": "text"}), true),
            (json!({"data": null}), true),
            (json!({"rules": []}), true),
        ] {
            let mut new = old.clone();
            json_patch::merge(&mut new, &edit);
            assert_eq!(update(new.clone(), old.clone()).changes_content(&new, None), expected, "{edit}");
        }
    }
}
