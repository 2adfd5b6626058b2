//! The first rule: nothing took effect unless each entry held at some revision between its submission and then.

use std::ops::RangeInclusive;

use super::history::History;
use super::state::State;
use super::{Rule, Violation};
use crate::model::{Intent, Key, Kind, Revision};

/// How much there was to check. A submission is a create or a change of a dependent.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Counts {
    /// Submissions that took effect.
    pub effects: usize,
    /// Of those, the ones that were parked first.
    pub parked: usize,
    /// Of those, the ConfigMaps whose entries did not hold at their first attempt.
    pub held: usize,
    /// Of the parked and the held, those during whose wait a fault struck.
    pub waited_across_a_fault: usize,
    /// Submissions with an unmet entry that had held before, which stale knowledge would let through.
    pub after_a_relapse: usize,
    /// Pods that were made for Deployments and Jobs.
    pub workload_pods: usize,
    /// Of those, the ones that were early, and made during an outage. Each is a violation too.
    pub early_pods_in_outages: usize,
    /// Of the others, those made during an outage for a version that had had a pod before.
    pub pods_replaced_in_outages: usize,
}

/// One version of an object, from its first write on.
struct Submission {
    first: State,
    effect: Option<Revision>,
}

/// `outages` are when a replica was down, and `faults` when each fault struck. Only the counts use them.
pub fn never_early(
    history: &History,
    intents: &[Intent],
    outages: &[RangeInclusive<Revision>],
    faults: &[Revision],
) -> (Vec<Violation>, Counts) {
    let (mut violations, mut counts) = (Vec::new(), Counts::default());
    for intent in intents.iter().filter(|intent| !intent.entries.is_empty()) {
        let judge = |key: &Key, State { version, sent_at, .. }: State, effect: Revision| {
            let unmet = intent.entries.iter().find(|entry| !history.held_between(entry, sent_at, effect))?;
            let detail = format!(
                "version {version} was submitted at {sent_at} and took effect at {effect}; in between, this never \
                 held: {unmet:?}"
            );
            Some(Violation { rule: Rule::NeverEarly, key: key.clone(), detail })
        };
        let submissions = submissions(history, &intent.key);
        for submission in &submissions {
            counts.add(history, intent, submission, faults);
            violations.extend(submission.effect.and_then(|effect| judge(&intent.key, submission.first, effect)));
        }
        // A parked version has no pod at all, so a gate on one is no excuse.
        let birth = |pod: &Key| history.changes(pod).iter().find_map(|(at, state)| Some((*at, (*state)?.version)));
        let pods: Vec<_> = history.pods_of(&intent.key).filter_map(|pod| Some((pod, birth(pod)?))).collect();
        for &(pod, (made, version)) in &pods {
            let violation = match submissions.iter().find(|each| each.first.version == version) {
                Some(submission) => judge(pod, submission.first, made),
                None => {
                    let detail = format!("it was made at {made} with a version that its workload never had");
                    Some(Violation { rule: Rule::NeverEarly, key: pod.clone(), detail })
                }
            };
            counts.workload_pods += 1;
            if outages.iter().any(|outage| outage.contains(&made)) {
                let is_replacement = pods.iter().any(|&(_, (at, other))| other == version && at < made);
                counts.early_pods_in_outages += usize::from(violation.is_some());
                counts.pods_replaced_in_outages += usize::from(violation.is_none() && is_replacement);
            }
            violations.extend(violation);
        }
    }
    (violations, counts)
}

fn submissions(history: &History, key: &Key) -> Vec<Submission> {
    let mut submissions = Vec::new();
    let changes = history.changes(key);
    let version = |state: Option<State>| state.map(|state| state.version);
    for same_version in changes.chunk_by(|(_, left), (_, right)| version(*left) == version(*right)) {
        let effect = same_version.iter().find(|(_, state)| state.is_some_and(|state| !state.is_waiting));
        submissions.extend(same_version[0].1.map(|first| Submission { first, effect: effect.map(|(at, _)| *at) }));
    }
    submissions
}

impl Counts {
    fn add(&mut self, history: &History, intent: &Intent, submission: &Submission, faults: &[Revision]) {
        let asked = submission.first.first_sent_at;
        let unmet: Vec<_> = intent.entries.iter().filter(|entry| !history.holds_at(entry, asked)).collect();
        let has_relapsed = !unmet.is_empty() && unmet.iter().all(|entry| history.held_between(entry, 0, asked));
        self.after_a_relapse += usize::from(has_relapsed);
        let Some(effect) = submission.effect else { return };
        let (was_parked, was_held) =
            (submission.first.is_waiting, intent.key.kind == Kind::ConfigMap && !unmet.is_empty());
        self.effects += 1;
        self.parked += usize::from(was_parked);
        self.held += usize::from(was_held);
        let was_struck = faults.iter().any(|fault| (asked..effect).contains(fault));
        self.waited_across_a_fault += usize::from((was_parked || was_held) && was_struck);
    }
}
