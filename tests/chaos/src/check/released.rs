//! The second rule: once nothing changes any more, nothing waits whose entries hold.

use super::history::History;
use super::pods::pods_of;
use super::state::State;
use super::submission::submissions;
use super::{Rule, Violation};
use crate::model::{Intent, Key, Kind};

/// What is outstanding at the latest revision, and how many objects rightly wait.
pub fn released(history: &History, intents: &[Intent]) -> (Vec<Violation>, usize) {
    let now = history.revision();
    let (mut violations, mut still_waiting) = (Vec::new(), 0);
    for intent @ Intent { key, .. } in intents.iter().filter(|intent| !intent.ends_deleted) {
        let is_due = intent.entries.iter().all(|entry| history.holds_at(entry, now)) || intent.deadline().is_some();
        let latest = history.state_at(key, now).filter(|state| state.version + 1 == intent.versions.len());
        let complaint = match latest {
            None if key.kind != Kind::ConfigMap => "its last version was never accepted",
            None if is_due => "its entries hold, and its last version is not admitted",
            Some(state) if state.is_waiting && is_due => "its entries hold, and it is still parked",
            Some(state) if state.is_waiting && has_served(history, key) => {
                "it returns to a version that has served, and is still parked"
            }
            Some(state) if state.is_releasing => "its release is half done",
            // By its pods, since its status may be older than their loss.
            Some(state) if let Some(complaint) = wrong_size(history, key, state) => complaint,
            _ if latest.is_none_or(|state| state.is_waiting) || intent.has_gated_pods() => {
                still_waiting += 1;
                continue;
            }
            _ if history.pods_of(key).any(|pod| history.is_gated_now(pod)) => "it is released, and has a gated pod",
            // Its dependents are due only then.
            Some(state) if key.kind.runs() && !state.is_ready && !(key.kind.scales() && state.size == 0) => {
                "it is released, and has not become ready"
            }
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

/// Whether the latest version's rollout was complete when it was last replaced.
fn has_served(history: &History, key: &Key) -> bool {
    let all = submissions(history, key);
    let Some(latest) = all.last().filter(|latest| latest.is_return) else { return false };
    let last_time =
        all.windows(2).rfind(|pair| pair[0].first.template == latest.first.template && pair[0].effect.is_some());
    last_time.and_then(|pair| history.state_at(key, pair[1].stored - 1)).is_some_and(|state| state.is_ready)
}

/// Of a released workload that has had a running pod.
fn wrong_size(history: &History, key: &Key, state: State) -> Option<&'static str> {
    if !key.kind.scales() || state.is_waiting || pods_of(history, key).iter().all(|pod| pod.ungated.is_none()) {
        return None;
    }
    match (history.pods_of(key).filter(|pod| history.is_ready_now(pod)).count() as u64, state.size) {
        (0, 1..) => Some("it had a pod, and has no ready one"),
        (1.., 0) => Some("it is scaled to zero, and has a ready pod"),
        (ready, wanted) => (ready < wanted).then_some("it has fewer ready pods than replicas"),
    }
}
