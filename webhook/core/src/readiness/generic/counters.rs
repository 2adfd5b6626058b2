//! Reading replica counters, which custom workloads borrow from the built-in ones.

use serde_json::Value;

use super::evidence::{Evidence, Weight};
use crate::readiness::fields::Fields;
use crate::readiness::reason::{ready, waiting};
use crate::readiness::replicas::{SERVING, UPDATED, counts, desired};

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
        None => (counts(status, &SERVING).min(), desired(object)),
    };
    if serving == Some(0) && desired.is_none() {
        evidence.add(Weight::Doubt, waiting("no replica is ready"));
    }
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
        (None, None) if let Some(made) = status["replicas"].as_u64().filter(|made| *made < desired) => {
            evidence.add(Weight::Doubt, waiting(format!("{made} of {desired} replicas")));
        }
        (None, None) => {}
    }
}

/// The counters of one part, such as a set of instances.
pub(super) fn read_part(key: &str, part: &Value, evidence: &mut Evidence) {
    let mut texts =
        part.as_object().into_iter().flatten().filter(|(name, _)| name.to_ascii_lowercase().ends_with("replicas"));
    let written = texts.find_map(|(_, value)| fraction(value.as_str()?));
    let updated = counts(part, &UPDATED).min();
    // A counter at zero is left out.
    let counted = counts(part, &SERVING).min().or(updated.map(|_| 0)).zip(part["replicas"].as_u64());
    match written.or(counted) {
        Some((serving, all)) if serving < all => {
            evidence.add(Weight::Doubt, waiting(format!("in {key}, {serving} of {all} replicas ready")));
        }
        Some((_, all)) if let Some(updated) = updated.filter(|updated| *updated < all) => {
            evidence.add(Weight::Doubt, waiting(format!("in {key}, {updated} of {all} replicas updated")));
        }
        // What the scale subresource reads is the whole.
        Some((_, 1..)) if key == "scale" => evidence.add(Weight::Hint, ready("all replicas ready")),
        _ => {}
    }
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
