//! An admission request, and what it changes. The webhooks' match conditions are built from the same lists.

use std::collections::BTreeMap;

use serde_json::{Map, Value};
use smol_str::SmolStr;

use crate::keys;
use crate::object::{GroupKind, ObjectKey, Owner, TEMPLATE_PATHS, annotation, at, well_known};
use crate::parking::Switch;

/// Top-level fields whose change is no change of content. Argo's kinds have no status subresource.
pub const NOT_CONTENT: [&str; 5] = ["apiVersion", "kind", "metadata", "status", "operation"];
/// Fields of `spec` that only scale or pause.
pub const SCALE_AND_PAUSE: [&str; 4] = ["replicas", "paused", "suspend", "schedulingGates"];
/// The controller manager's identities that make pods, ReplicaSets and revisions from a workload.
pub const WORKLOAD_CONTROLLERS: [&str; 7] = [
    "system:kube-controller-manager",
    "system:serviceaccount:kube-system:daemon-set-controller",
    "system:serviceaccount:kube-system:deployment-controller",
    "system:serviceaccount:kube-system:job-controller",
    "system:serviceaccount:kube-system:replicaset-controller",
    "system:serviceaccount:kube-system:replication-controller",
    "system:serviceaccount:kube-system:statefulset-controller",
];

/// The controller manager's other identities that write to users' objects: they bind claims, mirror endpoints and so on.
pub const HOUSEKEEPING_CONTROLLERS: [&str; 5] = [
    "system:serviceaccount:kube-system:clusterrole-aggregation-controller",
    "system:serviceaccount:kube-system:endpointslicemirroring-controller",
    "system:serviceaccount:kube-system:expand-controller",
    "system:serviceaccount:kube-system:generic-garbage-collector",
    "system:serviceaccount:kube-system:persistent-volume-binder",
];

/// The control plane's other identities that delete users' objects.
pub const CLEANERS: [&str; 7] = [
    "system:kube-scheduler",
    "system:serviceaccount:kube-system:cronjob-controller",
    "system:serviceaccount:kube-system:endpointslice-controller",
    "system:serviceaccount:kube-system:namespace-controller",
    "system:serviceaccount:kube-system:node-controller",
    "system:serviceaccount:kube-system:pod-garbage-collector",
    "system:serviceaccount:kube-system:ttl-after-finished-controller",
];

/// The identities that make a CronJob's Jobs.
pub const JOB_MAKERS: [&str; 2] =
    ["system:kube-controller-manager", "system:serviceaccount:kube-system:cronjob-controller"];

/// Who asks.
#[derive(Clone, Debug, Default, Eq, Hash, PartialEq, serde::Deserialize, serde::Serialize)]
#[serde(default)]
pub struct User {
    /// As the API server authenticated it.
    pub username: String,
    /// Its unique id, if it has one.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub uid: String,
    /// Its groups.
    pub groups: Vec<String>,
    /// What the authenticator added.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub extra: BTreeMap<String, Vec<String>>,
}

impl User {
    /// The user in an object's `depends-on/requester`. A damaged mark has nobody's rights.
    pub fn on_record(object: &Value) -> Option<Self> {
        annotation(object, keys::REQUESTER).map(|json| serde_json::from_str(json).unwrap_or_default())
    }

    /// The value of that mark, a stored format. What names one token or one pod is left out.
    pub fn to_mark(&self) -> String {
        let mut lasting = self.clone();
        lasting.extra.retain(|key, _| !key.starts_with("authentication.kubernetes.io/"));
        serde_json::json!(lasting).to_string()
    }
}

/// A create or an update.
#[derive(Clone, Debug)]
pub struct Request {
    /// The object's identity.
    pub key: ObjectKey,
    /// The object as submitted.
    pub object: Value,
    /// The stored object; None on a create.
    pub old: Option<Value>,
    /// The requester.
    pub user: User,
    /// The client's field manager, or empty.
    pub field_manager: SmolStr,
    /// Whether nothing will be stored.
    pub dry_run: bool,
}

impl Request {
    /// Whether this is a create, or an update of more than metadata, scale, pause and status.
    pub fn changes_content(&self, object: &Value, switch: Option<&Switch>) -> bool {
        let Some(old) = &self.old else { return true };
        if let Some(Switch { path, .. }) = switch.filter(|switch| at(object, &switch.path) != at(old, &switch.path)) {
            let mut unswitched = object.clone();
            crate::object::set_or_remove(&mut unswitched, path, at(old, path).clone());
            return self.changes_content(&unswitched, None);
        }
        differs(object, old, |key, new, old| match key {
            "spec" => new != old && differs(new, old, |key, new, old| !SCALE_AND_PAUSE.contains(&key) && new != old),
            _ => !NOT_CONTENT.contains(&key) && new != old,
        })
    }

    /// Whether the entries, of the object or of a template in it, are new.
    pub fn changes_entries(&self) -> bool {
        let old = self.old.as_ref().unwrap_or(&Value::Null);
        let changed = |new: &Value, old: &Value| annotation(new, keys::DEPENDS_ON) != annotation(old, keys::DEPENDS_ON);
        changed(&self.object, old) || TEMPLATE_PATHS.iter().any(|path| changed(at(&self.object, path), at(old, path)))
    }

    /// Whether an annotation that users write, entries included, is new or gone.
    pub fn changes_policy(&self) -> bool {
        let old = self.old.as_ref().unwrap_or(&Value::Null);
        self.changes_entries() || keys::SETTINGS.iter().any(|key| annotation(&self.object, key) != annotation(old, key))
    }

    /// Whether the controller manager is making a workload's pod.
    pub fn is_workload_pod(&self) -> bool {
        self.key.kind == well_known::POD && WORKLOAD_CONTROLLERS.contains(&self.user.username.as_str())
    }

    /// Whether the controller manager makes this object from a template, which was checked against its own submitter.
    pub fn is_from_template(&self) -> bool {
        self.is_workload_pod() || self.key.kind == well_known::JOB && JOB_MAKERS.contains(&self.user.username.as_str())
    }

    /// The owner that this object may have inherited its annotation from, if a controller submits it.
    ///
    /// A workload's pods, claims and Jobs get theirs from a template, where a user put it on purpose.
    pub fn possible_parent(&self) -> Option<Owner> {
        let name = self.user.username.as_str();
        let is_controller = name.starts_with("system:serviceaccount:") || WORKLOAD_CONTROLLERS.contains(&name);
        let from_template = |owner: &Owner| owner.kind.is_workload() && self.key.kind != well_known::REPLICA_SET;
        Owner::of(&self.object).filter(|owner| is_controller && !from_template(owner))
    }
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

/// Whether a stored object's annotation is only a copy that its controller made.
pub fn has_inherited_entries(kind: &GroupKind, object: &Value) -> bool {
    *kind == well_known::REPLICA_SET
        && Owner::of(object).is_some_and(|owner| owner.kind == well_known::DEPLOYMENT)
        && annotation(object, "deployment.kubernetes.io/revision").is_some()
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
