//! The versions of a workload. A version is a pod template, but for what only restarts it; of a CronJob, a Job template.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use smol_str::SmolStr;

use super::stored::has_copy_of_a_partition;
use crate::kube::labels::Selector;
use crate::kube::object::{self, GroupKind, TEMPLATE_PATHS, annotation, annotation_path, label, label_path, text};
use crate::spec::keys;

/// What kubectl, Argo CD and Reloader write on a template to restart its pods.
pub const RESTART_ANNOTATIONS: [&str; 2] =
    ["kubectl.kubernetes.io/restartedAt", "reloader.stakater.com/last-reloaded-from"];
/// Reloader's other way is a variable in a container.
pub const RESTART_VARIABLES: &str = "STAKATER_";

/// The reason of a Deployment's `Progressing` condition once its rollout has been completed.
pub(super) const AVAILABLE: &str = "NewReplicaSetAvailable";

/// What is needed of a workload while it is parked, or about to be.
#[derive(Clone, Debug, PartialEq)]
pub struct Rollout {
    /// Matches its revisions and its pods.
    pub selector: Selector,
    pub version: String,
    pub replicas: u64,
    pub generation: u64,
    /// Whether its status says that its controller has acted on this generation, or its progress deadline runs.
    pub is_status_ahead: bool,
    pub counts: [u64; 3],
    /// Of a StatefulSet.
    pub current_revision: SmolStr,
}

impl Rollout {
    pub fn of(workload: &Value) -> Self {
        let (spec, status) = (&workload["spec"], &workload["status"]);
        let generation = workload["metadata"]["generation"].as_u64().unwrap_or(0);
        Self {
            selector: Selector::from_json(&spec["selector"]),
            version: version_of(GroupKind::of(workload).version_in(workload)),
            replicas: spec["replicas"].as_u64().unwrap_or(1),
            generation,
            is_status_ahead: status["observedGeneration"].as_u64() >= Some(generation)
                || progress_of(workload).is_some_and(|condition| condition["reason"] != AVAILABLE),
            counts: counts_of(workload),
            current_revision: text(&status["currentRevision"]).into(),
        }
    }
}

/// A ReplicaSet or a ControllerRevision: one version, as its workload's controller keeps it.
#[derive(Clone, Debug, PartialEq)]
pub struct Revision {
    /// The highest was rolled out last.
    pub number: u64,
    pub created: SmolStr,
    pub version: String,
    /// Empty for a ReplicaSet.
    pub placement: String,
    pub images: String,
    /// Of a ReplicaSet.
    pub replicas: u64,
    pub counts: [u64; 3],
    /// False if it was made for a parked version.
    pub is_released: bool,
    /// False also if it was replaced before its rollout had been completed.
    pub has_served: bool,
}

impl Revision {
    pub fn of(object: &Value) -> Self {
        let (template, of_replica_set) = (template_of(object), annotation(object, keys::REVISION));
        let number = object["revision"].as_u64().or(of_replica_set.and_then(|it| it.parse().ok())).unwrap_or(0);
        let is_released = label(object, keys::UNRELEASED).is_none() && !has_copy_of_a_partition(object);
        Self {
            number,
            created: text(&object["metadata"]["creationTimestamp"]).into(),
            version: version_of(template),
            placement: if object["data"].is_null() { String::new() } else { placement_of(template) },
            images: images_of(template),
            replicas: object["spec"]["replicas"].as_u64().unwrap_or(0),
            counts: counts_of(object),
            is_released,
            // A revision that is rolled out again gets a new number, and with that a new chance.
            has_served: is_released && label(object, keys::INCOMPLETE) != Some(&number.to_string()),
        }
    }
}

pub fn template_of(revision: &Value) -> &Value {
    object::at(revision.get("data").unwrap_or(revision), TEMPLATE_PATHS[0])
}

/// That template as its workload had it.
pub fn as_submitted(mut template: Value) -> Value {
    object::remove(&mut template, &label_path("pod-template-hash"));
    object::remove(&mut template, &["$patch"]);
    template
}

pub(super) fn counts_of(object: &Value) -> [u64; 3] {
    ["replicas", "readyReplicas", "availableReplicas"].map(|key| object["status"][key].as_u64().unwrap_or(0))
}

pub(super) fn progress_of(deployment: &Value) -> Option<&Value> {
    deployment["status"]["conditions"].as_array()?.iter().find(|condition| condition["type"] == "Progressing")
}

/// A hash of what chooses a DaemonSet's nodes. It is a stored format.
pub(super) fn placement_of(template: &Value) -> String {
    hash_of(json!(
        ["nodeName", "nodeSelector", "affinity", "tolerations", "hostNetwork"].map(|it| &template["spec"][it])
    ))
}

/// A hash that two templates share if a change from one to the other is at most a restart. It is a stored format.
pub fn version_of(template: &Value) -> String {
    let mut template = as_submitted(template.clone());
    // A Job template has them in its pod template too.
    for holder in [&[][..], TEMPLATE_PATHS[0]] {
        let labels = [keys::STAMP, keys::UNRELEASED, keys::NO_REVISION].map(label_path);
        for path in labels.iter().chain(&RESTART_ANNOTATIONS.map(annotation_path)) {
            object::remove(&mut template, &[holder, path].concat());
        }
        for rest in [&["labels"][..], &["annotations"], &["creationTimestamp"], &[]] {
            drop_if_empty(&mut template, &[holder, &["metadata"], rest].concat());
        }
    }
    for list in ["/spec/containers", "/spec/initContainers"] {
        for container in template.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            if let Some(Value::Array(variables)) = container.get_mut("env") {
                variables.retain(|variable| !text(&variable["name"]).starts_with(RESTART_VARIABLES));
            }
            drop_if_empty(container, &["env"]);
        }
    }
    hash_of(template)
}

pub fn restarts_of(template: &Value) -> Vec<&Value> {
    let containers = template["spec"]["containers"].as_array().into_iter().flatten();
    let variables = containers.filter_map(|container| container["env"].as_array()).flatten();
    let annotations = RESTART_ANNOTATIONS.iter().filter_map(|key| template["metadata"]["annotations"].get(key));
    variables.filter(|variable| text(&variable["name"]).starts_with(RESTART_VARIABLES)).chain(annotations).collect()
}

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
