//! The controller's step for a released pod whose sidecar gate still needs signals.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::budget::Purpose;
use super::deadline::Deadline;
use super::decision::Decision;
use super::effect::{Action, Effect};
use super::step::{Memory, Outcome, Step};
use crate::evaluate::{Lineage, exempting_owner, is_same_wait};
use crate::kube::object::well_known::POD;
use crate::parking::stored::Marks;
use crate::sidecar::{followed_signal, open_signal, probes};
use crate::spec::depends_on::DependsOn;
use crate::state::record::Record;
use crate::state::world::World;

/// Keeps the pod's signal current, for as long as its gate reads it.
pub fn follow(world: &dyn World, pod: &Arc<Record>, memory: &Memory, now: Timestamp) -> Decision<Step> {
    let stored = pod.marks();
    if !is_followed(pod) {
        return Decision::new(Outcome::Free.into());
    }
    let lineage = Lineage::of(world, pod);
    let owners = lineage.iter().flat_map(|lineage| &lineage.chain);
    let all_asked: Vec<&DependsOn> = [pod].into_iter().chain(owners).filter_map(|each| each.depends_on()).collect();
    let is_needed_for_good = all_asked.iter().any(|depends_on| depends_on.follow)
        || lineage.as_ref().is_some_and(|lineage| lineage.blocker.is_some())
        || probes(pod).is_empty()
        || probes(pod).iter().any(|entry| entry.has_probe() && entry.without_probes().is_some());
    let probing =
        all_asked.iter().filter(|depends_on| depends_on.entries.iter().any(|entry| probes(pod).contains(entry)));
    let deadlines =
        probing.filter(|_| !pod.is_initialized()).filter_map(|depends_on| Deadline::of(pod, depends_on, now));
    let deadline = deadlines.min_by_key(|deadline| deadline.left);
    let passed = deadline.filter(Deadline::has_passed);

    let ends_by_timeout = passed.is_some_and(|deadline| deadline.releases);
    let marks = match () {
        _ if pod.is_initialized() && !is_needed_for_good => {
            Marks { followed: false, requester: None, ..stored.clone() }
        }
        _ if ends_by_timeout => Marks { signal: open_signal(pod), ..stored.clone() },
        _ => Marks { signal: followed_signal(world, pod).unwrap_or_else(|| stored.signal.clone()), ..stored.clone() },
    };
    let is_wording = marks.followed && is_same_wait(&marks.signal, &stored.signal);
    let purpose = if is_wording { Purpose::Wording } else { Purpose::Signal };
    // Each write to a running pod goes to its kubelet and to all who watch pods, and new words change nothing for it.
    let is_due = marks != stored && !(is_wording && pod.is_initialized());
    let addresses = probes(pod).iter().map(ToString::to_string).collect::<Vec<_>>().join("; and for ");
    let timed_out = passed.map(|deadline| deadline.event(&format!("waiting for {addresses}")));
    let lapse = exempting_owner(world, pod)
        .and_then(|depends_on| Duration::try_from(depends_on.bypass_until?.duration_since(now)).ok());
    let recheck_after = deadline.map(|it| it.left).filter(|left| !left.is_zero()).into_iter().chain(lapse).min();
    let write = is_due.then(|| Effect::new(pod, Action::Mark(purpose, marks)));
    let effects = match timed_out.filter(|_| !memory.has_timed_out) {
        event if ends_by_timeout => [write.map(|write| write.then(event)), None],
        event => [event.map(|event| Effect::say(pod, event)), write],
    };
    Decision { recheck_after, ..Decision::confirmed_if(is_due, Step::free(effects.into_iter().flatten())) }
}

/// Opens the pod's gate for good.
pub fn stop_following(pod: &Arc<Record>) -> Option<Effect> {
    let marks = Marks { followed: false, signal: open_signal(pod), ..pod.marks() };
    is_followed(pod).then(|| Effect::new(pod, Action::Mark(Purpose::Signal, marks)))
}

fn is_followed(pod: &Record) -> bool {
    pod.key.kind == POD && pod.marks().followed && !pod.terminating && !pod.is_finished()
}
