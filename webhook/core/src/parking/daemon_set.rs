//! A DaemonSet surges, so it stops no pod before it has a new one. A node that has none gets the serving version.

use serde_json::Value;

use super::label::Workload;
use super::state::Kept;
use super::version::placement_of;
use crate::kube::labels::Labels;
use crate::kube::object::{self, label_path, text};

const HASH: &str = "controller-revision-hash";

pub(super) struct DaemonSet;

impl Workload for DaemonSet {
    fn is_safe(&self, strategy: &Value) -> bool {
        let surge = &strategy["rollingUpdate"]["maxSurge"];
        strategy["type"] != "OnDelete" && !surge.is_null() && *surge != 0 && surge != "0%"
    }

    /// Whatever its strategy, it deletes the pods on nodes that the new template does not match.
    fn refuses_revision(&self, set: &Value, update: Option<&Kept>) -> bool {
        update.is_none_or(|kept| kept.placement != placement_of(&set["spec"]["template"]))
    }

    fn keep(&self, serving: &Value) -> Kept {
        Kept { placement: placement_of(&serving["spec"]["template"]), ..Kept::default() }
    }

    fn has_completed(&self, set: &Value) -> bool {
        let count = |name: &str| set["status"][name].as_u64().unwrap_or(0);
        let desired = count("desiredNumberScheduled");
        count("updatedNumberScheduled") >= desired && count("numberAvailable") >= desired.min(1)
    }
}

pub fn node_of(pod: &Value) -> &str {
    let required = &pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    pod["spec"]["nodeName"].as_str().unwrap_or(text(&required["nodeSelectorTerms"][0]["matchFields"][0]["values"][0]))
}

/// Turns `pod` into one of the serving revision, which has this `template` and these `labels`, its hash among them.
pub fn remake(pod: &mut Value, template: &Value, labels: &Labels) {
    let mut spec = template["spec"].clone();
    // The controller has added to these, and they are the same in both versions.
    for key in ["affinity", "tolerations"] {
        object::set_or_remove(&mut spec, &[key], pod["spec"][key].clone());
    }
    object::set(pod, &["metadata", "labels"], template["metadata"]["labels"].clone());
    object::set(pod, &label_path(HASH), labels.get(HASH).into());
    object::set_or_remove(pod, &["metadata", "annotations"], template["metadata"]["annotations"].clone());
    object::set(pod, &["spec"], spec);
}
