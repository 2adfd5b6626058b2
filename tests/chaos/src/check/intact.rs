//! The third rule: each object ends as submitted, apart from the marks in `docs/annotations.md`.

use serde_json::{Value, json};

use super::history::History;
use super::state::{GATE, PARKED, PARKED_BY, SIGNAL, UNRELEASED};
use super::{Rule, Violation};
use crate::model::{FIRST_SENT_AT, Intent, Kind, PAUSED, SENT_AT, SENT_TIME};

/// Compares what is stored now with its version in `intents`, which must have the API server's defaults.
pub fn intact(history: &History, intents: &[Intent]) -> Vec<Violation> {
    let judge = |intent: &Intent| {
        let (kind, stored) = (intent.key.kind, history.stored(&intent.key)?);
        let state = history.state_at(&intent.key, history.revision());
        let Some((state, submitted)) = state.and_then(|state| Some((state, intent.versions.get(state.version)?)))
        else {
            return Some("it is none of the versions that were submitted".to_owned());
        };
        if intent.ends_deleted {
            return Some("it was deleted, and is still there".to_owned());
        }
        let (mut stored, submitted) = (content(kind, stored), content(kind, submitted));
        if !intent.entries.is_empty() || intent.has_gated_pods() {
            remove_lasting_marks(&mut stored);
        }
        if intent.protected().next().is_some() {
            remove(&mut stored, "/metadata/labels", &["depends-on/protects"]);
        }
        if intent.has_sidecar() {
            remove_sidecar(&mut stored);
        }
        if state.is_waiting {
            undo_parking(kind, &mut stored, &submitted);
        }
        (stored != submitted)
            .then(|| format!("it differs from its manifest by {}", json_patch::diff(&submitted, &stored)))
    };
    let violation =
        |intent: &Intent| Some(Violation { rule: Rule::Intact, key: intent.key.clone(), detail: judge(intent)? });
    intents.iter().filter_map(violation).collect()
}

/// Without what the control plane and the run's own clients write.
fn content(kind: Kind, object: &Value) -> Value {
    let mut object = object.clone();
    remove(&mut object, "/metadata", &["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"]);
    remove(&mut object, "/metadata/annotations", &[SENT_AT, FIRST_SENT_AT, SENT_TIME]);
    remove(
        &mut object,
        "/metadata/annotations",
        &["deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation"],
    );
    if object["metadata"]["annotations"] == json!({}) {
        remove(&mut object, "/metadata", &["annotations"]);
    }
    if kind.runs() {
        remove(&mut object, "", &["status"]);
        remove(&mut object, "/spec", &["nodeName"]);
    }
    object
}

fn remove_lasting_marks(object: &mut Value) {
    remove(object, "/metadata/annotations", &["depends-on/met", "depends-on/requester"]);
}

/// No pod of the run has an init container or a volume of its own.
fn remove_sidecar(pod: &mut Value) {
    remove(pod, "/metadata/annotations", &[SIGNAL]);
    for list in ["initContainers", "volumes"] {
        let is_gates = |item: &Value| item["name"].as_str().is_some_and(|name| name.starts_with("depends-on-"));
        if pod["spec"][list].as_array().is_some_and(|items| items.iter().all(is_gates)) {
            remove(pod, "/spec", &[list]);
        }
    }
}

fn undo_parking(kind: Kind, object: &mut Value, submitted: &Value) {
    remove(object, "/metadata/labels", &[PARKED]);
    remove(object, "/metadata/annotations", &[PARKED_BY, "depends-on/waiting-for"]);
    match kind {
        Kind::Widget => put_back("paused", object, submitted),
        Kind::Deployment | Kind::StatefulSet | Kind::DaemonSet => {
            remove(object, "/spec/template/metadata/labels", &[UNRELEASED, "depends-on/no-revision"]);
            let field = if kind == Kind::Deployment { "strategy" } else { "updateStrategy" };
            let stand_ins = [json!({"maxSurge": 1, "maxUnavailable": 0}), json!({"partition": i32::MAX})];
            if stand_ins.contains(&object["spec"][field]["rollingUpdate"]) {
                put_back(field, object, submitted);
            }
        }
        Kind::Job if object["spec"]["parallelism"] == 0 => put_back("parallelism", object, submitted),
        Kind::Gizmo => remove(object, "/metadata/annotations", &[PAUSED]),
        Kind::Pod if object["spec"]["schedulingGates"] == json!([{"name": GATE}]) => {
            remove(object, "/spec", &["schedulingGates"]);
        }
        _ => {}
    }
}

fn put_back(field: &str, object: &mut Value, submitted: &Value) {
    match submitted["spec"].get(field) {
        Some(value) => object["spec"][field] = value.clone(),
        None => remove(object, "/spec", &[field]),
    }
}

fn remove(object: &mut Value, parent: &str, keys: &[&str]) {
    if let Some(Value::Object(parent)) = object.pointer_mut(parent) {
        parent.retain(|key, _| !keys.contains(&key.as_str()));
    }
}
