//! Kinds that govern other objects: ready once they are in force.

use serde_json::{Value, json};

use crate::readiness::condition::{Condition, explain};
use crate::readiness::fields::Fields;
use crate::readiness::reason::{no_status, quoting, ready, waiting};
use crate::state::verdict::{NO_POD_TO_GUARD, Readiness};

/// Where `autoscaling/v1`, which has no field for conditions, carries them.
const AUTOSCALER_CONDITIONS: &str = "autoscaling.alpha.kubernetes.io/conditions";

pub(super) fn disruption_budget(budget: &Value) -> Readiness {
    let status = &budget["status"];
    let (healthy, desired) = (status.count("currentHealthy"), status.count("desiredHealthy"));
    if let Some(failure) = Condition::find(budget, "DisruptionAllowed").filter(|it| it.reason() == "SyncFailed") {
        waiting(failure.explain("cannot count its pods"))
    } else if status.count("observedGeneration") == 0 {
        no_status()
    } else if healthy < desired && status["expectedPods"] == 0 {
        waiting(NO_POD_TO_GUARD)
    } else if healthy < desired {
        waiting(format!("{healthy} of {desired} required pods healthy"))
    } else {
        ready("budget met")
    }
}

pub(super) fn autoscaler(autoscaler: &Value) -> Readiness {
    match serde_json::from_str::<Value>(autoscaler["metadata"]["annotations"].text(AUTOSCALER_CONDITIONS)) {
        Ok(conditions) if autoscaler["status"]["conditions"].is_null() => {
            autoscaler_conditions(&json!({"status": {"conditions": conditions}}))
        }
        _ => autoscaler_conditions(autoscaler),
    }
}

fn autoscaler_conditions(autoscaler: &Value) -> Readiness {
    let Some(able) = Condition::find(autoscaler, "AbleToScale") else {
        return no_status();
    };
    match Condition::find_false(autoscaler, "ScalingActive") {
        _ if able.holds() != Some(true) => waiting(explain("cannot scale", Some(able))),
        Some(idle) if idle.reason() == "ScalingDisabled" => ready("idle while its target is scaled to zero"),
        Some(inactive) => waiting(inactive.explain("not scaling")),
        None => ready("able to scale"),
    }
}

/// Admission enforces `status.hard`, and refuses requests while a usage is unknown. The kind has no generation.
pub(super) fn resource_quota(quota: &Value) -> Readiness {
    let status = &quota["status"];
    let mut limits = quota["spec"]["hard"].as_object().into_iter().flatten();
    match limits.find(|(resource, limit)| status["hard"][resource] != **limit || status["used"][resource].is_null()) {
        Some((resource, _)) => waiting(format!("the limit on {resource} is not in force yet")),
        None => ready("in force"),
    }
}

pub(super) fn admission_policy(policy: &Value) -> Readiness {
    let status = &policy["status"];
    if status.count("observedGeneration") == 0 {
        return no_status();
    }
    // A type warning does not stop enforcement.
    match status["typeChecking"].items("expressionWarnings").first() {
        Some(warning) => ready(quoting("type-checked, with a warning", &[warning.text("fieldRef")])),
        None => ready("type-checked"),
    }
}

pub(super) fn flow_schema(schema: &Value) -> Readiness {
    match Condition::find(schema, "Dangling") {
        None => no_status(),
        Some(dangling) if dangling.holds() == Some(false) => ready("in force"),
        Some(dangling) => waiting(dangling.explain("its priority level is missing")),
    }
}
