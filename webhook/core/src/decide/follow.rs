//! The controller's step for a released pod whose sidecar gate still needs signals.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::budget::Purpose;
use super::deadline::Deadline;
use super::decision::Decision;
use super::step::{Step, Write};
use crate::evaluate::{Lineage, exempting_owner, is_same_wait};
use crate::parking::sidecar::{followed_signal, open_signal, probes};
use crate::spec::policy::Policy;
use crate::state::marks::Marks;
use crate::state::record::Record;
use crate::state::world::World;

/// Keeps the pod's signal current, for as long as its gate reads it.
pub fn follow(world: &dyn World, pod: &Arc<Record>, now: Timestamp) -> Decision<Step> {
    let stored = pod.marks();
    if !stored.followed || pod.terminating || pod.is_finished() {
        return Decision::new(Step::default());
    }
    let lineage = Lineage::of(world, pod);
    let owners = lineage.iter().flat_map(|lineage| &lineage.chain);
    let policies: Vec<&Policy> = [pod].into_iter().chain(owners).filter_map(|each| each.policy()).collect();
    let is_needed_for_good = policies.iter().any(|policy| policy.follow)
        || lineage.as_ref().is_some_and(|lineage| lineage.blocker.is_some())
        || probes(pod).is_empty()
        || probes(pod).iter().any(|entry| entry.has_probe() && entry.without_probes().is_some());
    let probing = policies.iter().filter(|policy| policy.entries.iter().any(|entry| probes(pod).contains(entry)));
    let deadlines = probing.filter(|_| !pod.is_initialized()).filter_map(|policy| Deadline::of(pod, policy, now));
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
    let write = is_due.then(|| Write { object: pod.clone(), purpose, marks });
    let addresses = probes(pod).iter().map(ToString::to_string).collect::<Vec<_>>().join("; and for ");
    let timed_out = passed.map(|deadline| deadline.event(&format!("waiting for {addresses}")));
    let lapse = exempting_owner(world, pod)
        .and_then(|policy| Duration::try_from(policy.bypass_until?.duration_since(now)).ok());
    let recheck_after = deadline.map(|it| it.left).filter(|left| !left.is_zero()).into_iter().chain(lapse).min();
    let is_news = write.is_some();
    Decision {
        recheck_after,
        ..Decision::confirmed_if(is_news, Step { write, timed_out, ends_by_timeout, ..Step::default() })
    }
}
