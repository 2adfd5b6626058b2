//! The versions of a Deployment, StatefulSet or DaemonSet. A version is a pod template, but for what only restarts it.

use serde_json::Value;
use sha2::{Digest, Sha256};
use smol_str::SmolStr;

use crate::kube::labels::Labels;
use crate::kube::object::{self, ObjectKey, annotation, annotation_path, label, label_path, text};
use crate::spec::keys;

/// What kubectl, Argo CD and Reloader write on a template to restart its pods.
const RESTART_ANNOTATIONS: [&str; 2] =
    ["kubectl.kubernetes.io/restartedAt", "reloader.stakater.com/last-reloaded-from"];
/// Reloader's other way is a variable in a container.
const RESTART_VARIABLES: &str = "STAKATER_";

/// What is needed of a workload while its update is parked.
#[derive(Clone, Debug, PartialEq)]
pub struct Rollout {
    /// Labels that all its revisions have.
    pub selector: Labels,
    pub version: String,
    pub replicas: u64,
    pub generation: u64,
    /// Whether its status says that its controller has acted on this generation.
    pub is_observed: bool,
}

impl Rollout {
    pub fn of(workload: &Value) -> Self {
        let (spec, generation) = (&workload["spec"], workload["metadata"]["generation"].as_u64().unwrap_or(0));
        Self {
            selector: Labels::from_json(&spec["selector"]["matchLabels"]),
            version: version_of(&spec["template"]),
            replicas: spec["replicas"].as_u64().unwrap_or(1),
            generation,
            is_observed: workload["status"]["observedGeneration"].as_u64().is_some_and(|seen| seen >= generation),
        }
    }
}

/// A ReplicaSet or a ControllerRevision: one version, as its workload's controller keeps it.
#[derive(Clone, Debug, PartialEq)]
pub struct Revision {
    pub key: ObjectKey,
    pub resource_version: SmolStr,
    /// The highest was rolled out last.
    pub number: u64,
    pub version: String,
    pub images: String,
    /// Of a ReplicaSet.
    pub replicas: u64,
    /// The value of `depends-on/locked`.
    pub lock: Option<SmolStr>,
    /// False if it was made for a parked update that was never released.
    pub has_served: bool,
}

impl Revision {
    pub fn of(key: ObjectKey, object: &Value) -> Self {
        let is_replica_set = object["data"].is_null();
        let template = &(if is_replica_set { object } else { &object["data"] })["spec"]["template"];
        let of_replica_set = annotation(object, "deployment.kubernetes.io/revision").and_then(|it| it.parse().ok());
        Self {
            key,
            resource_version: text(&object["metadata"]["resourceVersion"]).into(),
            number: object["revision"].as_u64().or(of_replica_set).unwrap_or(0),
            version: version_of(template),
            images: images_of(template),
            replicas: object["spec"]["replicas"].as_u64().unwrap_or(0),
            lock: label(object, keys::LOCKED).map(Into::into),
            // A StatefulSet's controller copies the mark of a parked update to its revision, and a release takes it off.
            has_served: is_replica_set || !annotation(object, keys::PARKED_BY).is_some_and(|by| by.contains("serving")),
        }
    }
}

/// A hash that two templates share if a change from one to the other is at most a restart. It is a stored format.
pub fn version_of(template: &Value) -> String {
    let mut template = template.clone();
    let labels = ["pod-template-hash", keys::STAMP].map(label_path);
    labels
        .iter()
        .chain(&RESTART_ANNOTATIONS.map(annotation_path))
        .for_each(|path| _ = object::remove(&mut template, path));
    object::remove(&mut template, &["$patch"]);
    for list in ["/spec/containers", "/spec/initContainers"] {
        for container in template.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            if let Some(Value::Array(variables)) = container.get_mut("env") {
                variables.retain(|variable| !text(&variable["name"]).starts_with(RESTART_VARIABLES));
            }
            drop_if_empty(container, &["env"]);
        }
    }
    ["labels", "annotations", "creationTimestamp"]
        .iter()
        .for_each(|key| drop_if_empty(&mut template, &["metadata", key]));
    drop_if_empty(&mut template, &["metadata"]);
    hash_of(template)
}

/// A short hash that does not depend on the order of keys.
pub fn hash_of(mut content: Value) -> String {
    content.sort_all_objects();
    Sha256::digest(content.to_string()).iter().take(12).map(|byte| format!("{byte:02x}")).collect()
}

/// The images of a pod template's containers, for people.
pub fn images_of(template: &Value) -> String {
    let containers = template["spec"]["containers"].as_array().into_iter().flatten();
    containers.map(|container| text(&container["image"])).collect::<Vec<_>>().join(", ")
}

fn drop_if_empty(holder: &mut Value, path: &[&str]) {
    let value = object::at(holder, path);
    if value.is_null()
        || value.as_array().is_some_and(Vec::is_empty)
        || value.as_object().is_some_and(|it| it.is_empty())
    {
        object::remove(holder, path);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::merged;

    #[test]
    fn only_a_restart_keeps_the_version() {
        let container = |env: Value| json!({"spec": {"containers": [{"name": "a", "image": "a:1", "env": env}]}});
        let annotated = |key: &str| json!({"metadata": {"annotations": {key: "now"}}});
        let template =
            merged(json!({"metadata": {"labels": {"app": "a"}, "creationTimestamp": null}}), container(json!([])));
        for (change, is_same) in [
            (annotated("kubectl.kubernetes.io/restartedAt"), true),
            (annotated("reloader.stakater.com/last-reloaded-from"), true),
            (container(json!([{"name": "STAKATER_SETTINGS_CONFIGMAP", "value": "1"}])), true),
            (
                json!({"$patch": "replace", "metadata": {"labels": {"pod-template-hash": "x"}, "creationTimestamp": null}}),
                true,
            ),
            (annotated("checksum/config"), false),
            (container(json!([{"name": "MODE", "value": "1"}])), false),
            (json!({"spec": {"volumes": [{"name": "v", "emptyDir": {}}]}}), false),
        ] {
            assert_eq!(
                version_of(&merged(template.clone(), change.clone())) == version_of(&template),
                is_same,
                "{change}"
            );
        }
    }
}
