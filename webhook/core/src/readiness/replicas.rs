//! Replica counters, under the names of the built-in workloads and of the custom ones that borrow from them.

use serde_json::Value;

use super::condition::Condition;
use super::fields::{Fields, is_behind};
use crate::kube::object::GroupKind;
use crate::state::verdict::{Replicas, Serving};

const DESIRED_IN_SPEC: [&str; 4] = ["replicas", "replicaCount", "instances", "size"];
const DESIRED_IN_STATUS: [&str; 5] = ["desiredReplicas", "desiredNumberScheduled", "replicas", "instances", "size"];
/// Those that count ready pods come before those that count available ones.
pub(super) const SERVING: [&str; 6] =
    ["readyReplicas", "readyInstances", "numberReady", "ready", "availableReplicas", "numberAvailable"];
pub(super) const UPDATED: [&str; 4] =
    ["updatedReplicas", "updatedReadyReplicas", "upToDateReplicas", "updatedNumberScheduled"];

pub(super) fn counts(holder: &Value, keys: &[&str]) -> impl Iterator<Item = u64> {
    keys.iter().filter_map(|key| holder[key].as_u64())
}

pub(super) fn desired(object: &Value) -> Option<u64> {
    counts(&object["spec"], &DESIRED_IN_SPEC).chain(counts(&object["status"], &DESIRED_IN_STATUS)).next()
}

impl Serving {
    pub(super) fn of(kind: &GroupKind, object: &Value) -> Self {
        let status = &object["status"];
        let ready = counts(status, &SERVING).next().filter(|_| !kind.runs_once());
        let all = counts(status, &["replicas", "currentNumberScheduled"]).next();
        if ready.is_none() && all.is_none() {
            let says_so = ["Available", "Ready"].iter().any(|name| Condition::find_true(object, name).is_some());
            return Self { any: says_so || status["health"].text("status") == "Healthy", replicas: None };
        }
        let ready = ready.unwrap_or_default();
        // A counter at zero is left out. A kind that never counts updated replicas has only one version.
        let counts_updated = kind.revision_kind().is_some() || status.get("updateRevision").is_some();
        let updated = counts(status, &UPDATED).min().or(counts_updated.then_some(0));
        // No built-in status says which of its ready pods are updated, so every old pod is taken to be one of them.
        let old = updated.map_or(0, |updated| all.unwrap_or(ready).saturating_sub(updated));
        let current = status["updatedReadyReplicas"].as_u64().unwrap_or(ready.saturating_sub(old));
        let is_stale = is_behind(&status["observedGeneration"], object);
        let [current, desired] = [if is_stale { 0 } else { current }, desired(object).unwrap_or_default()]
            .map(|count| u32::try_from(count).unwrap_or(u32::MAX));
        Self { any: ready > 0, replicas: Some(Replicas { current, desired }) }
    }
}
