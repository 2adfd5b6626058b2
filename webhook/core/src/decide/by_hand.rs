//! The two ways on from a wait: `depgate release` and `depgate cancel`.

use std::sync::Arc;

use serde_json::Value;

use super::answer::Reason;
use super::effect::{Action, Effect, released_marks};
use super::history::History;
use crate::kube::object::{GroupKind, annotation, pod_template, well_known};
use crate::parking::version::as_submitted;
use crate::spec::keys;
use crate::state::question::Question;
use crate::state::record::Record;
use crate::state::world::World;

pub fn release(record: &Arc<Record>, reason: &str) -> Effect {
    Effect::force(record, &record.marks().met).then((Reason::Bypassed, format!("released by hand: {reason}")))
}

/// Puts the serving version of a workload back. The error says why that cannot be done.
pub fn cancel(world: &dyn World, record: &Arc<Record>) -> Result<Effect, String> {
    let update = record.parking().and_then(|it| Some((it, it.labelled_update()?, record.rollout()?)));
    let (parking, kept, rollout) = update.ok_or("only a parked update of a workload can be cancelled")?;
    let mut serving = kept.job_template.clone();
    if record.key.kind.revision_kind().is_some() {
        let history = History::of(world, record, rollout).map_err(|blind| blind.to_string())?;
        let (revision, _) =
            history.serving(parking).ok_or("the revision that served is gone; apply that version again")?;
        serving = as_submitted(world.read(revision, &Question::Template).map_err(|blind| blind.to_string())?);
    }
    let event = (Reason::Cancelled, "its parked update was dropped by hand, and the serving version stays".into());
    Ok(Effect::new(record, Action::Cancel(released_marks(record, &record.marks().met), serving)).then(event))
}

/// What follows either, which a working depgate does too.
pub fn clean_up(world: &dyn World, record: &Record) -> Vec<Effect> {
    let history = record.rollout().and_then(|rollout| History::of(world, record, rollout).ok());
    history.iter().flat_map(History::unreleased_to_delete).collect()
}

/// Whether a released workload has yet to make pods that its template's entries will gate.
pub fn has_pods_to_come(workload: &Value) -> bool {
    let (kind, spec, status) = (GroupKind::of(workload), &workload["spec"], &workload["status"]);
    let count = |key: &str| status[key].as_u64().unwrap_or(0);
    let is_stopped = spec["paused"] == true || spec["suspend"] == true || spec["parallelism"] == 0;
    if is_stopped || annotation(pod_template(&kind, workload), keys::DEPENDS_ON).is_none() {
        return false;
    } else if kind.revision_kind().is_none() {
        return kind == well_known::JOB && count("active") + count("succeeded") + count("failed") == 0;
    }
    let wanted = spec["replicas"].as_u64().unwrap_or(count("desiredNumberScheduled"));
    let kept = match &spec["updateStrategy"] {
        strategy if strategy["type"] == "OnDelete" => wanted,
        strategy => strategy["rollingUpdate"]["partition"].as_u64().unwrap_or(0),
    };
    status["observedGeneration"].as_u64() < workload["metadata"]["generation"].as_u64()
        || count("updatedReplicas").max(count("updatedNumberScheduled")) + kept < wanted
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{merged, object};

    #[test]
    fn pods_are_to_come_until_the_controller_has_made_all_that_it_will() {
        let template = |entries: Option<&str>| json!({"metadata": {"annotations": {"depends-on": entries}}});
        let strategy = |strategy: Value| json!({"replicas": 2, "updateStrategy": strategy});
        for (kind, spec, status, expected) in [
            ("Deployment", json!({"replicas": 2}), json!({"updatedReplicas": 1}), true),
            ("Deployment", json!({"replicas": 2}), json!({"updatedReplicas": 2}), false),
            ("Deployment", json!({"replicas": 2}), json!({"updatedReplicas": 2, "observedGeneration": 1}), true),
            ("Deployment", json!({"replicas": 2, "paused": true}), json!({}), false),
            ("Deployment", json!({"replicas": 2, "template": template(None)}), json!({}), false),
            ("StatefulSet", strategy(json!({"type": "OnDelete"})), json!({}), false),
            ("StatefulSet", strategy(json!({"rollingUpdate": {"partition": 1}})), json!({"updatedReplicas": 1}), false),
            ("DaemonSet", json!({}), json!({"desiredNumberScheduled": 1}), true),
            ("Job", json!({}), json!({}), true),
            ("Job", json!({}), json!({"active": 1}), false),
        ] {
            let base = json!({
                "metadata": {"generation": 2},
                "spec": {"template": template(Some("db"))},
                "status": {"observedGeneration": 2},
            });
            let workload = merged(object(&format!("{kind}/shop/web"), base), json!({"spec": spec, "status": status}));
            assert_eq!(has_pods_to_come(&workload), expected, "{workload}");
        }
    }
}
