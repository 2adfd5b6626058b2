//! The first rule: nothing took effect unless each entry held at some revision between its submission and then.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::history::History;
use super::pods::pods_of;
use super::submission::{Submission, submissions};
use super::{Rule, Violation};
use crate::model::{Entry, Intent, Key, Kind, Revision};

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
    /// Pods that were made for workloads.
    pub workload_pods: usize,
    /// Of those, the ones that were early, and made during an outage. Each is a violation too.
    pub early_pods_in_outages: usize,
    /// Of the others, those made during an outage for a version that had had a pod before.
    pub pods_replaced_in_outages: usize,
    /// Pods of templates whose entry never holds.
    pub gated_pods: usize,
    /// Submissions that took effect only because their deadline had passed.
    pub by_deadline: usize,
    /// Submissions that took effect on what had held only before them, within the lag that is allowed.
    pub on_stale_knowledge: usize,
}

/// Why a submission may be in effect at some revision, or else an entry that forbids it.
enum Ground<'a> {
    Entries,
    Return,
    Deadline,
    StaleKnowledge,
    Unmet(&'a Entry),
}

/// `outages` are when a replica was down, and `faults` when each fault struck. Only the counts use them.
pub fn never_early(
    history: &History,
    intents: &[Intent],
    outages: &[RangeInclusive<Revision>],
    faults: &[Revision],
) -> (Vec<Violation>, Counts) {
    never_early_with_lag(history, intents, outages, faults, None)
}

/// With a `lag`, the weaker rule for `--consistency=cached`: an entry may have held that long before the submission.
pub fn never_early_with_lag(
    history: &History,
    intents: &[Intent],
    outages: &[RangeInclusive<Revision>],
    faults: &[Revision],
    lag: Option<Duration>,
) -> (Vec<Violation>, Counts) {
    let (mut violations, mut counts) = (Vec::new(), Counts::default());
    for pod in intents.iter().filter(|it| it.has_gated_pods()).flat_map(|it| pods_of(history, &it.key)) {
        counts.gated_pods += 1;
        let Some(ungated) = pod.ungated else { continue };
        counts.early_pods_in_outages += usize::from(outages.iter().any(|outage| outage.contains(&pod.made)));
        let detail = format!("it could run from {ungated}, and the entry on its template never held");
        violations.push(Violation { rule: Rule::NeverEarly, key: pod.key.clone(), detail });
    }
    for intent in intents.iter().filter(|intent| !intent.entries.is_empty()) {
        let judge = |key: &Key, submission: &Submission, effect: Revision| {
            let Ground::Unmet(unmet) = ground(history, intent, submission, effect, lag) else { return None };
            let (version, sent_at) = (submission.first.version, submission.first.sent_at);
            let detail = format!(
                "version {version} was submitted at {sent_at} and took effect at {effect}; in between, this never \
                 held: {unmet:?}"
            );
            Some(Violation { rule: Rule::NeverEarly, key: key.clone(), detail })
        };
        let submissions = submissions(history, &intent.key);
        for submission in &submissions {
            counts.add(history, intent, submission, faults);
            let Some(effect) = submission.effect else { continue };
            match ground(history, intent, submission, effect, lag) {
                Ground::Deadline => counts.by_deadline += 1,
                Ground::StaleKnowledge => counts.on_stale_knowledge += 1,
                Ground::Unmet(_) => violations.extend(judge(&intent.key, submission, effect)),
                Ground::Entries | Ground::Return => {}
            }
        }
        let pods = pods_of(history, &intent.key);
        for pod in &pods {
            // A parked version has no pod at all, so a gate on one is no excuse.
            let made = pod.made;
            let own = submissions.iter().filter(|each| each.first.template == pod.template && each.stored < made);
            let violation = own.map(|each| judge(pod.key, each, made)).reduce(Option::and).unwrap_or_else(|| {
                let detail = format!("it was made at {made} with a version that its workload never had");
                Some(Violation { rule: Rule::NeverEarly, key: pod.key.clone(), detail })
            });
            counts.workload_pods += 1;
            if outages.iter().any(|outage| outage.contains(&made)) {
                let is_replacement = pods.iter().any(|other| other.template == pod.template && other.made < pod.made);
                counts.early_pods_in_outages += usize::from(violation.is_some());
                counts.pods_replaced_in_outages += usize::from(violation.is_none() && is_replacement);
            }
            violations.extend(violation);
        }
    }
    (violations, counts)
}

fn ground<'a>(
    history: &History,
    intent: &'a Intent,
    submission: &Submission,
    at: Revision,
    lag: Option<Duration>,
) -> Ground<'a> {
    let sent_at = submission.first.sent_at;
    let unmet_since = |from| intent.entries.iter().find(|entry| !history.held_between(entry, from, at));
    match unmet_since(sent_at) {
        None => Ground::Entries,
        _ if submission.is_return => Ground::Return,
        _ if intent.deadline().is_some_and(|timeout| submission.wait_began + timeout <= history.time_of(at)) => {
            Ground::Deadline
        }
        _ if lag.is_some_and(|lag| unmet_since(history.earlier_by(sent_at, lag)).is_none()) => Ground::StaleKnowledge,
        Some(entry) => Ground::Unmet(entry),
    }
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
