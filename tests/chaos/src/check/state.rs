//! Reads one stored version of an object, by what `docs/readiness.md` and `docs/waiting.md` say.

use std::time::Duration;

use serde_json::Value;

use crate::model::{FIRST_SENT_AT, Kind, PAUSED, Revision, SENT_AT, SENT_TIME};

pub const PARKED: &str = "depends-on/parked";
pub const PARKED_BY: &str = "depends-on/parked-by";
pub const UNRELEASED: &str = "depends-on/unreleased";
pub const GATE: &str = "depends-on/gate";
pub const SIDECAR: &str = "depends-on-gate";
pub const SIGNAL: &str = "depends-on/signal";
pub const PARTITION: &str = "/spec/updateStrategy/rollingUpdate/partition";

/// What the rules need to know of an object at one revision.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct State {
    /// Which of the submitted versions its content is.
    pub version: usize,
    /// Of a workload, the version that first had its pod template. Of any other kind, the same as `version`.
    pub template: usize,
    /// How many pods a workload is to have. Of a Job, its parallelism.
    pub size: u64,
    pub sent_at: Revision,
    pub sent_time: Duration,
    pub first_sent_at: Revision,
    pub is_parked: bool,
    /// It is labelled as parked, and what makes its kind inert is in place.
    pub is_waiting: bool,
    /// It is in effect, and the second write of its release is still to come.
    pub is_releasing: bool,
    pub is_gated: bool,
    pub is_terminating: bool,
    pub is_ready: bool,
}

impl State {
    /// None for an object that is not the run's.
    pub fn of(kind: Kind, object: &Value) -> Option<Self> {
        let (metadata, spec, status) = (&object["metadata"], &object["spec"], &object["status"]);
        let template_labels = &spec["template"]["metadata"]["labels"];
        let version = match kind {
            Kind::ConfigMap => &object["data"]["version"],
            Kind::Widget | Kind::Gizmo => &spec["version"],
            Kind::Secret => &metadata["labels"]["step"],
            _ => &metadata["labels"]["version"],
        };
        let version = version.as_str()?.parse().ok()?;
        let template = template_labels["version"].as_str().and_then(|text| text.parse().ok()).unwrap_or(version);
        let size = spec[if kind == Kind::Job { "parallelism" } else { "replicas" }].as_u64().unwrap_or(1);
        let number = |key| metadata["annotations"][key].as_str().and_then(|text| text.parse().ok()).unwrap_or(0);

        let is_parked = metadata["labels"][PARKED] == "true";
        let is_terminating = !metadata["deletionTimestamp"].is_null();
        let is_gated = items(&spec["schedulingGates"]).any(|gate| gate["name"] == GATE);
        let has =
            |name: &str| items(&status["conditions"]).any(|each| each["type"] == name && each["status"] == "True");
        let is_behind_sidecar = items(&spec["initContainers"]).any(|container| container["name"] == SIDECAR)
            && metadata["annotations"][SIGNAL] != "ready"
            && !has("Initialized");
        let is_inert = match kind {
            Kind::ConfigMap | Kind::Secret => false,
            Kind::Kustomization => spec["suspend"] == true,
            Kind::Widget => spec["paused"] == true,
            Kind::Gizmo => metadata["annotations"][PAUSED] == "true",
            Kind::Pod => is_gated || is_behind_sidecar,
            Kind::Deployment | Kind::StatefulSet | Kind::DaemonSet => {
                !template_labels[UNRELEASED].is_null() || is_parked_by_the_previous_release(object)
            }
            Kind::Job => spec["parallelism"] == 0,
        };
        let count = |name: &str| status[name].as_u64().unwrap_or(0);
        let is_observed = count("observedGeneration") >= metadata["generation"].as_u64().unwrap_or(0);
        let is_up = match kind {
            Kind::ConfigMap => true,
            Kind::Widget | Kind::Gizmo => has("Ready") && spec["paused"] != true,
            Kind::Pod => has("Ready") || status["phase"] == "Succeeded",
            Kind::Secret => metadata["labels"]["status"] == "deployed",
            Kind::Kustomization => has("Ready") && is_observed && spec["suspend"] != true,
            Kind::Job => has("Complete"),
            Kind::Deployment => {
                let updated = count("updatedReplicas");
                is_observed && size > 0 && (size.max(count("replicas"))..=count("availableReplicas")).contains(&updated)
            }
            Kind::StatefulSet => {
                let are_ready = count("readyReplicas") >= size.max(count("replicas"));
                is_observed && size > 0 && are_ready && count("updatedReplicas") >= size
            }
            Kind::DaemonSet => {
                let good = count("updatedNumberScheduled").min(count("numberAvailable"));
                is_observed && (1..=good).contains(&count("desiredNumberScheduled"))
            }
        };
        Some(Self {
            version,
            template,
            size,
            sent_at: number(SENT_AT),
            sent_time: Duration::from_millis(number(SENT_TIME)),
            first_sent_at: number(FIRST_SENT_AT),
            is_parked,
            is_waiting: is_parked && is_inert,
            is_releasing: metadata["labels"][PARKED] == "releasing",
            is_gated,
            is_terminating,
            is_ready: is_up && !is_parked && !is_terminating,
        })
    }
}

/// Whether an object of the run is ready.
pub fn is_ready(kind: Kind, object: &Value) -> bool {
    State::of(kind, object).is_some_and(|state| state.is_ready)
}

/// That has the policy refuse a controller's next step, or sets a partition.
fn is_parked_by_the_previous_release(object: &Value) -> bool {
    let text = object["metadata"]["annotations"][PARKED_BY].as_str().unwrap_or_default();
    let by = serde_json::from_str::<Value>(text).unwrap_or_default()["by"].take();
    by == "step" || by == "field" && object.pointer(PARTITION).is_some_and(|it| *it == i32::MAX)
}

/// How many ready pods a workload's status counts.
pub fn ready_in_status(workload: &Value) -> u64 {
    ["readyReplicas", "numberReady"].iter().find_map(|name| workload["status"][name].as_u64()).unwrap_or(0)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
