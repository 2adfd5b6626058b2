//! A new Job gets no pods. Its template cannot be changed later, so it cannot take the label.

use serde_json::Value;

use crate::kube::object::label;
use crate::spec::switches::Switch;

pub(super) fn switches() -> [Switch; 2] {
    [("parallelism", 0.into()), ("suspend", true.into())]
        .map(|(key, value)| Switch { path: vec!["spec".into(), key.into()], value })
}

/// None for a Job of Kueue's, which sizes it by `parallelism` and owns `suspend`. That one is held.
pub(super) fn switch_for(job: &Value) -> Option<Switch> {
    let ([parallelism, suspend], spec) = (switches(), &job["spec"]);
    // A deadline runs while there are no pods, and a gang may not be larger than `parallelism`.
    let needs_suspending = !spec["activeDeadlineSeconds"].is_null() || !spec["scheduling"].is_null();
    label(job, "kueue.x-k8s.io/queue-name").is_none().then_some(if needs_suspending { suspend } else { parallelism })
}
