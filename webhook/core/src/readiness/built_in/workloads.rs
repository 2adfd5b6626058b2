//! Kinds that keep pods running: ready when the rollout is complete and something serves.

use serde_json::Value;

use crate::readiness::condition::Condition;
use crate::readiness::fields::Fields;
use crate::readiness::reason::{failed, no_status, ready, waiting};
use crate::state::verdict::{NO_NODE, Readiness, SCALED_TO_ZERO};

pub(super) fn deployment(deployment: &Value) -> Readiness {
    let desired = match desired_replicas(deployment) {
        Ok(desired) => desired,
        Err(verdict) => return verdict,
    };
    let status = &deployment["status"];
    let (updated, available) = (status.count("updatedReplicas"), status.count("availableReplicas"));
    let old = status.count("replicas").saturating_sub(updated);
    let is_rolling = updated < desired || old > 0;
    // During a scale-down the surplus replicas still count.
    let expected = desired.max(updated);

    let shortfall = if available < expected {
        format!("{available} of {expected} replicas available")
    } else if updated < desired {
        format!("{updated} of {desired} replicas updated")
    } else if old > 0 {
        format!("old replicas still running: {old}")
    } else {
        // Before the conditions: a missed deadline can outlast its cause.
        return ready("rollout complete");
    };

    if Condition::find(deployment, "Progressing").is_some_and(|it| it.reason() == "ProgressDeadlineExceeded") {
        failed(with_replica_failure(format!("progress deadline exceeded: {shortfall}"), deployment))
    } else if is_rolling && deployment["spec"]["paused"] == true {
        waiting(format!("paused with {updated} of {desired} replicas updated"))
    } else {
        waiting(shortfall)
    }
}

pub(super) fn stateful_set(set: &Value) -> Readiness {
    let desired = match desired_replicas(set) {
        Ok(desired) => desired,
        Err(verdict) => return verdict,
    };
    let (strategy, status) = (&set["spec"]["updateStrategy"], &set["status"]);
    // During a scale-down the ready pods may be the very ones that are leaving.
    let expected = desired.max(status.count("replicas"));
    let (ready_now, available) = (status.count("readyReplicas"), status.count("availableReplicas"));
    if ready_now < expected {
        return waiting(format!("{ready_now} of {expected} replicas ready"));
    }
    if set["spec"].count("minReadySeconds") > 0 && available < expected {
        return waiting(format!("{available} of {expected} replicas available"));
    }

    let updated = status.count("updatedReplicas");
    if strategy["type"] == "OnDelete" {
        return on_delete(updated, desired);
    }
    let partition = strategy["rollingUpdate"]["partition"].as_u64();
    let due = desired.saturating_sub(partition.unwrap_or(0));
    if updated < due {
        waiting(format!("{updated} of {due} replicas updated"))
    } else if partition.is_none() && status["currentRevision"] != status["updateRevision"] {
        waiting("the new revision is not current yet")
    } else if updated < desired {
        ready("rollout complete up to its partition")
    } else {
        ready("rollout complete")
    }
}

pub(super) fn daemon_set(set: &Value) -> Readiness {
    let status = &set["status"];
    let desired = status.count("desiredNumberScheduled");
    let (updated, available) = (status.count("updatedNumberScheduled"), status.count("numberAvailable"));
    if !is_observed(set) {
        no_status()
    } else if desired == 0 {
        waiting(NO_NODE)
    } else if available < desired {
        waiting(format!("{available} of {desired} pods available"))
    } else if set["spec"]["updateStrategy"]["type"] == "OnDelete" {
        on_delete(updated, desired)
    } else if updated < desired {
        waiting(format!("{updated} of {desired} pods updated"))
    } else {
        ready("rollout complete")
    }
}

/// Also a ReplicationController, which has the same fields.
pub(super) fn replica_set(set: &Value) -> Readiness {
    match (desired_replicas(set), set["status"].count("availableReplicas")) {
        (Err(verdict), _) => verdict,
        (Ok(desired), available) if available < desired => {
            waiting(with_replica_failure(format!("{available} of {desired} replicas available"), set))
        }
        _ => ready("all replicas available"),
    }
}

/// The replica count to reach, or the verdict when there is nothing to count yet.
fn desired_replicas(workload: &Value) -> Result<u64, Readiness> {
    match workload["spec"]["replicas"].as_u64().unwrap_or(1) {
        0 => Err(waiting(SCALED_TO_ZERO)),
        _ if !is_observed(workload) => Err(no_status()),
        desired => Ok(desired),
    }
}

/// The API server fills a new workload's status with zeros; only the controller sets this field.
fn is_observed(workload: &Value) -> bool {
    workload["status"].count("observedGeneration") > 0
}

/// Under `OnDelete` no controller replaces old pods, so there is no rollout to wait for.
fn on_delete(updated: u64, desired: u64) -> Readiness {
    if updated < desired { ready("available, with old pods that update on delete") } else { ready("rollout complete") }
}

fn with_replica_failure(lead: String, workload: &Value) -> String {
    match Condition::find_true(workload, "ReplicaFailure") {
        Some(failure) => failure.explain(lead).into_owned(),
        None => lead,
    }
}
