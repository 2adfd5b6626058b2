//! Reading replica counters, which custom workloads borrow from the built-in ones.

use serde_json::Value;

use super::evidence::{Evidence, Weight};
use crate::readiness::fields::Fields;
use crate::readiness::reason::{ready, waiting};

const DESIRED_IN_SPEC: [&str; 4] = ["replicas", "replicaCount", "instances", "size"];
const DESIRED_IN_STATUS: [&str; 5] = ["desiredReplicas", "desiredNumberScheduled", "replicas", "instances", "size"];
const SERVING: [&str; 6] =
    ["availableReplicas", "readyReplicas", "readyInstances", "numberAvailable", "numberReady", "ready"];
const UPDATED: [&str; 4] = ["updatedReplicas", "updatedReadyReplicas", "upToDateReplicas", "updatedNumberScheduled"];
const UNAVAILABLE: [&str; 2] = ["unavailableReplicas", "numberUnavailable"];

pub(super) fn read(object: &Value, evidence: &mut Evidence) {
    let (spec, status) = (&object["spec"], &object["status"]);
    if spec["replicas"] == 0 {
        return evidence.add(Weight::Veto, waiting("scaled to zero"));
    }
    if let Some(unavailable @ 1..) = counts(status, &UNAVAILABLE).max() {
        evidence.add(Weight::Veto, waiting(format!("unavailable replicas: {unavailable}")));
    }
    let (serving, desired) = match fraction(status.text("ready")) {
        Some((serving, desired)) => (Some(serving), Some(desired)),
        None => (
            counts(status, &SERVING).min(),
            counts(spec, &DESIRED_IN_SPEC).chain(counts(status, &DESIRED_IN_STATUS)).next(),
        ),
    };
    let Some(desired @ 1..) = desired else { return };

    let updated = counts(status, &UPDATED).min();
    let strategy = &spec["updateStrategy"];
    let held_back = strategy.count("partition").max(strategy["rollingUpdate"].count("partition"));
    let due = desired.saturating_sub(held_back);
    match (serving, updated) {
        (Some(serving), _) if serving < desired => {
            evidence.add(Weight::Veto, waiting(format!("{serving} of {desired} replicas ready")));
        }
        (_, Some(updated)) if updated < due => {
            evidence.add(Weight::Veto, waiting(format!("{updated} of {due} replicas updated")));
        }
        (_, Some(updated)) if held_back == 0 && status.count("replicas") > updated => {
            let old = status.count("replicas") - updated;
            evidence.add(Weight::Doubt, waiting(format!("old replicas still running: {old}")));
        }
        // A counter at zero is left out, so the revisions may be the only trace of a rollout.
        (_, None) if due > 0 && has_new_revision(status) => {
            evidence.add(Weight::Doubt, waiting("the new revision is not current yet"));
        }
        (Some(_), _) => evidence.add(Weight::Hint, ready("all replicas ready")),
        (None, Some(_)) => evidence.add(Weight::Doubt, waiting(format!("0 of {desired} replicas ready"))),
        (None, None) => {}
    }
}

fn counts(holder: &Value, keys: &[&str]) -> impl Iterator<Item = u64> {
    keys.iter().filter_map(|key| holder[key].as_u64())
}

/// `2/3`, as written for a printer column.
fn fraction(text: &str) -> Option<(u64, u64)> {
    let (serving, desired) = text.split_once('/')?;
    Some((serving.trim().parse().ok()?, desired.trim().parse().ok()?))
}

fn has_new_revision(status: &Value) -> bool {
    let (current, update) = (status.text("currentRevision"), status.text("updateRevision"));
    !current.is_empty() && !update.is_empty() && current != update
}
