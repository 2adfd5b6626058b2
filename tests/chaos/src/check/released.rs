//! The second rule: once nothing changes any more, nothing waits whose entries hold, and what served has healed.

use super::history::History;
use super::{Rule, Violation};
use crate::model::{Intent, Kind};

/// What is outstanding at the latest revision, and how many objects rightly wait.
pub fn released(history: &History, intents: &[Intent]) -> (Vec<Violation>, usize) {
    let now = history.revision();
    let (mut violations, mut still_waiting) = (Vec::new(), 0);
    for intent @ Intent { key, .. } in intents.iter().filter(|intent| !intent.ends_deleted) {
        let is_due = intent.entries.iter().all(|entry| history.holds_at(entry, now));
        let latest = history.state_at(key, now).filter(|state| state.version + 1 == intent.versions.len());
        let complaint = match latest {
            None if key.kind != Kind::ConfigMap => "its last version was never accepted",
            None if is_due => "its entries hold, and its last version is not admitted",
            Some(state) if state.is_waiting && is_due => "its entries hold, and it is still parked",
            Some(state) if state.is_releasing => "its release is half done",
            // By its pods, since its status may be older than their loss. The old version of a parked update counts.
            _ if key.kind == Kind::Deployment && history.has_lost_its_pods(key) => "it had a pod, and has no ready one",
            _ if latest.is_none_or(|state| state.is_waiting) => {
                still_waiting += 1;
                continue;
            }
            _ if history.pods_of(key).any(|pod| history.is_gated_now(pod)) => "it is released, and has a gated pod",
            // Its dependents are due only then.
            Some(state) if key.kind.runs() && !state.is_ready => "it is released, and has not become ready",
            _ => continue,
        };
        let reason =
            history.stored(key).and_then(|object| object["metadata"]["annotations"].get("depends-on/waiting-for"));
        let reason = reason.map(|reason| format!("; it says that it waits for {reason}")).unwrap_or_default();
        violations.push(Violation {
            rule: Rule::Released,
            key: key.clone(),
            detail: format!("at {now}, {complaint}{reason}"),
        });
    }
    (violations, still_waiting)
}
