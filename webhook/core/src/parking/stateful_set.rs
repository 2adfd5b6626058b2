//! A StatefulSet updates only the pods from its partition on, and makes the others from its current revision.

use serde_json::{Value, json};

use super::label::Workload;
use super::state::Kept;
use super::version::counts_of;

pub const BEYOND_ANY_ORDINAL: i32 = i32::MAX;

pub(super) struct StatefulSet;

impl Workload for StatefulSet {
    fn safe_rolling_update(&self) -> Value {
        json!({"partition": BEYOND_ANY_ORDINAL})
    }

    fn is_safe(&self, strategy: &Value) -> bool {
        strategy["rollingUpdate"]["partition"] == BEYOND_ANY_ORDINAL
    }

    /// It makes a pod's claims before the pod.
    fn refuses_revision(&self, _: &Value, update: Option<&Kept>) -> bool {
        update.is_none()
    }

    /// Behind a partition or under `OnDelete`, it has gone as far as it will once all pods are ready.
    fn has_completed(&self, set: &Value) -> bool {
        let (status, [all, ready, _]) = (&set["status"], counts_of(set));
        status["currentRevision"] == status["updateRevision"]
            || ready == all && status["updatedReplicas"].as_u64() > Some(0)
    }
}

/// Whether `currentRevision` says what a lost pod should come back as. Under `OnDelete` it stays at the first version.
pub fn follows_current_revision(kept: &Kept) -> bool {
    kept.strategy["type"] != "OnDelete"
}
