//! Reads one stored version of an object, by what `docs/readiness.md` and `docs/waiting.md` say.

use serde_json::Value;

use crate::model::{FIRST_SENT_AT, Kind, PAUSED, Revision, SENT_AT};

pub const PARKED: &str = "depends-on/parked";
pub const PARKED_BY: &str = "depends-on/parked-by";
pub const STAMP: &str = "depends-on/stamp";
pub const GATE: &str = "depends-on/gate";

/// What the rules need to know of an object at one revision.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct State {
    /// Which of the submitted versions its content is.
    pub version: usize,
    pub sent_at: Revision,
    pub first_sent_at: Revision,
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
            Kind::ConfigMap => &object["data"],
            Kind::Widget | Kind::Gizmo => spec,
            Kind::Pod => &metadata["labels"],
            Kind::Deployment | Kind::Job => template_labels,
        };
        let version = version["version"].as_str()?.parse().ok()?;
        let revision = |key| metadata["annotations"][key].as_str().and_then(|text| text.parse().ok()).unwrap_or(0);

        let is_parked = metadata["labels"][PARKED] == "true";
        let is_terminating = !metadata["deletionTimestamp"].is_null();
        let is_gated = items(&spec["schedulingGates"]).any(|gate| gate["name"] == GATE);
        let is_stamped = !template_labels[STAMP].is_null();
        let is_inert = match kind {
            Kind::ConfigMap => false,
            Kind::Widget => spec["paused"] == true,
            Kind::Gizmo => metadata["annotations"][PAUSED] == "true",
            Kind::Pod => is_gated,
            Kind::Deployment => is_parked_by_step(object) || spec["paused"] == true || is_stamped,
            Kind::Job => spec["parallelism"] == 0 || is_stamped,
        };
        let has =
            |name: &str| items(&status["conditions"]).any(|each| each["type"] == name && each["status"] == "True");
        let count = |value: &Value| value.as_u64().unwrap_or(0);
        let is_up = match kind {
            Kind::ConfigMap => true,
            Kind::Widget | Kind::Gizmo => has("Ready") && spec["paused"] != true,
            Kind::Pod => has("Ready") || status["phase"] == "Succeeded",
            Kind::Job => has("Complete"),
            Kind::Deployment => {
                let updated = count(&status["updatedReplicas"]);
                count(&status["observedGeneration"]) >= count(&metadata["generation"])
                    && updated >= count(&spec["replicas"]).max(1)
                    && updated >= count(&status["replicas"])
                    && updated <= count(&status["availableReplicas"])
            }
        };
        Some(Self {
            version,
            sent_at: revision(SENT_AT),
            first_sent_at: revision(FIRST_SENT_AT),
            is_waiting: is_parked && is_inert,
            is_releasing: metadata["labels"][PARKED] == "releasing",
            is_gated,
            is_terminating,
            is_ready: is_up && !is_parked && !is_terminating,
        })
    }
}

/// Whether it has the annotation by which the policy refuses its controller's next step.
pub fn is_parked_by_step(object: &Value) -> bool {
    let text = object["metadata"]["annotations"][PARKED_BY].as_str().unwrap_or_default();
    serde_json::from_str::<Value>(text).is_ok_and(|parked_by| parked_by["by"] == "step")
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
