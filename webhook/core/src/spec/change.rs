//! What an update changes. The webhooks' match conditions are built from the same lists of fields.

use serde_json::{Map, Value, json};

use super::keys;
use super::switches::Switch;
use crate::kube::content::NOT_CONTENT;
use crate::kube::object::{self, TEMPLATE_PATHS, annotation, at, text, well_known};
use crate::kube::request::Request;

pub const SCALE_AND_PAUSE: [&str; 4] = ["replicas", "paused", "suspend", "schedulingGates"];

/// How the field managers of clients start that people and their pipelines use. None of them reconciles anything.
const STOCK_CLIENTS: [&str; 7] =
    ["kubectl", "helm", "curl", "OpenAPI-Generator", "Go-http-client", "pulumi", "Terraform"];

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

    /// Whether the object's controller fills in its own part of the spec, as Crossplane and Cluster API do.
    ///
    /// That is a service account whose field manager reports the status, is not a stock client's, did not write the
    /// entries, and leaves alone what anyone else has set. A controller seldom names its manager in the request, but the
    /// API server has noted it on the object.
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
        let keeps_its_fields = |entry: &Value| {
            let is_same =
                |new: &&Value| ["manager", "operation", "subresource"].iter().all(|key| entry[key] == new[key]);
            !has_lost(&entry["fieldsV1"], after.iter().find(is_same).map_or(&Value::Null, |new| &new["fieldsV1"]), old)
        };
        let only_fills_in = || before.iter().filter(|it| it["manager"] != sender["manager"]).all(keeps_its_fields);
        // Argo CD rewrites a spec into its normal form.
        let is_argo_cd = || own().any(|entry| !entry["fieldsV1"]["f:status"]["f:reconciledAt"].is_null());
        self.user.username.starts_with("system:serviceaccount:")
            && !STOCK_CLIENTS.iter().any(|client| text(&sender["manager"]).starts_with(client))
            && (only_fills_in() || self.key.kind == well_known::APPLICATION && is_argo_cd())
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

/// Whether a manager lost a field of `value`, because someone changed or removed it. Go clients drop what is empty.
fn has_lost(fields: &Value, now: &Value, value: &Value) -> bool {
    let is_empty =
        |value: &Value| [json!(null), json!(false), json!(0), json!(""), json!([]), json!({})].contains(value);
    fields.as_object().into_iter().flatten().any(|(key, own)| {
        // Below an item of a list, the whole list stands for the value.
        let value = key.strip_prefix("f:").filter(|_| value.is_object()).map_or(value, |name| &value[name]);
        now.get(key).map_or(!is_empty(value), |kept| has_lost(own, kept, value))
    })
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
    use super::*;
    use crate::testing::{merged, object, update, user};

    #[test]
    fn only_a_controller_that_fills_in_the_spec_runs_the_same_version() {
        let entry = |manager: &str, time: u8, fields: Value| json!({"manager": manager, "operation": "Update", "time": time, "fieldsV1": fields});
        let spec = |names: &[&str]| json!({"f:spec": Value::from_iter(names.iter().map(|name| (format!("f:{name}"), json!({}))))});
        for (manager, users_fields, own_field, expected) in [
            ("manager", &["size", "off"][..], "zone", true),
            ("manager", &["size"], "zone", true),
            ("manager", &["off"], "size", false),
            ("manager", &["off"], "zone", false),
            ("kubectl-patch", &["size", "off"], "zone", false),
        ] {
            let status = merged(entry(manager, 1, json!({"f:status": {}})), json!({"subresource": "status"}));
            let managed =
                |entries: Value| json!({"metadata": {"managedFields": entries}, "spec": {"size": 1, "off": false}});
            let old = object("Widget/a/x", managed(json!([entry("user", 1, spec(&["size", "off"])), status])));
            let after = json!([entry("user", 1, spec(users_fields)), status, entry(manager, 2, spec(&[own_field]))]);
            let request = Request {
                user: user("system:serviceaccount:a:b"),
                ..update(object("Widget/a/x", managed(after)), old)
            };
            assert_eq!(request.is_part_of_running(&request.object), expected, "{manager} {users_fields:?} {own_field}");
        }
    }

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
