//! The validating step: refuses cycles, makes what is not parked wait, and tells the client.

use jiff::Timestamp;

use super::answer::{Admitted, Answer, Reason, Refusal};
use super::decision::{Confirm, Decision};
use super::hold::{Action, Hold, Verdict};
use super::submission::Submission;
use crate::evaluate::{Evaluation, Visibility, evaluate_record};
use crate::graph::cycle::{self, Edges, MAX_LINKS, MAX_WALK, TooLarge};
use crate::kube::object::ObjectKey;
use crate::kube::request::{Request, User};
use crate::spec::policy::Mode;
use crate::state::parking::Parking;
use crate::state::world::World;

/// How many unmet entries get a warning of their own; the API server cuts long ones short.
const MAX_WARNINGS: usize = 8;
const ADVICE: &str = "If that comes later in the same apply, it cannot arrive while this object is held: \
                      split the two, or put depends-on on the workload instead";

/// The first look at a write as it will be stored.
///
/// What is not parked is always confirmed here. The mutating step may have read the same, but another replica may have
/// answered that step, or a later webhook may have changed the entries.
pub fn validate(world: &dyn World, write: &Submission<'_>) -> Decision<Verdict<Evaluation>> {
    let Submission { request, policy, record, .. } = write;
    let is_parked = is_parked(write);
    let was_parked = request.old.as_ref().and_then(Parking::of).is_some();
    let is_gated = !is_parked && (write.changes_content || was_parked) && !write.entries().is_empty();
    let mut obstacles = Evaluation::default();
    if (is_parked || is_gated) && policy.bypass.is_none() {
        obstacles = evaluate_record(world, record, write.entries()).0;
        obstacles.suggest(world, &record.key);
    }
    let reasons = || obstacles.public_message(world, &record.key.namespace);
    let (action, event) = match (&policy.bypass, policy.mode) {
        _ if request.dry_run => (Action::Admit, None),
        // The controller writes the Event of a parked object when it releases it.
        (Some(reason), _) => (Action::Admit, record.parking().is_none().then(|| (Reason::Bypassed, bypassed(reason)))),
        _ if is_parked || obstacles.holds() => (Action::Admit, None),
        (_, Mode::Warn) => (Action::Admit, Some((Reason::NotReady, format!("{} {}", lead(write), reasons())))),
        (_, Mode::Deny) => (Action::Deny, Some((Reason::Held, reasons()))),
        _ => (Action::Hold, Some((Reason::Held, reasons()))),
    };
    Decision::confirmed_if(is_gated, Verdict { action, obstacles, is_stalled: false, event })
}

/// Each later look at a write that is held. Only the look that admits it is confirmed.
pub fn held(world: &dyn World, write: &Submission<'_>, hold: &Hold, now: Timestamp) -> Decision<Verdict<Evaluation>> {
    let mut verdict = validate(world, write).outcome;
    verdict.is_stalled = verdict.obstacles.is_stalled(world) || world.has_failed_read();
    let recheck_after = Some(hold.time_left(verdict.is_stalled, now));
    Decision { recheck_after, ..Decision::confirmed_if(verdict.action == Action::Admit, verdict) }
}

/// Refuses a write that closes a loop. `holds` is whether its entries hold now.
pub fn check_cycle(world: &dyn World, write: &Submission<'_>, holds: bool) -> Decision<Result<(), Refusal>> {
    let Submission { request, policy, record, .. } = write;
    // A loop that stands already must not block changes to running objects, so only new entries count those.
    let is_new = request.changes_entries() || policy.protects() && request.changes_policy();
    let may_close_loop = is_new || !holds && (write.changes_content || request.changes_policy());
    if !may_close_loop || policy.bypass.is_some() || request.is_workload_pod() {
        return Decision::new(Ok(()));
    }
    let (outcome, confirm) =
        match cycle::closed_by(world, record, if is_new { Edges::Declared } else { Edges::Waiting }) {
            Ok(None) => (Ok(()), if holds { Confirm::Nothing } else { Confirm::Absences }),
            Ok(Some(cycle)) => {
                let visibility = client_visibility(world, request, cycle.0.iter());
                let path = cycle.path(&record.key, &|key| visibility.sees(key));
                (Err(format!("dependency cycle: {path}; remove one of these entries")), Confirm::Sample)
            }
            Err(TooLarge) => {
                let size = format!("more than {MAX_WALK} dependents or {MAX_LINKS} links lie behind these entries");
                (Err(format!("{size}, too many to check for a cycle; depend on fewer")), Confirm::Nothing)
            }
        };
    Decision { confirm, ..Decision::new(outcome.map_err(Refusal::Forbidden)) }
}

/// What the client is told of the last verdict. `full` names the limit that kept the request from being held.
pub fn answer(world: &dyn World, write: &Submission<'_>, verdict: &Verdict<Evaluation>, full: Option<&str>) -> Answer {
    let Verdict { action, obstacles, .. } = verdict;
    let visibility = client_visibility(world, write.request, obstacles.mentions());
    let message = || obstacles.message(&|key| visibility.sees(key));
    match (action, full, &write.policy.bypass) {
        (Action::Deny, ..) => Err(Refusal::Denied(message())),
        (Action::Hold, Some(limit), _) => Err(Refusal::Retry(format!("{} (not held: {limit} is reached)", message()))),
        (Action::Hold, ..) if verdict.is_stalled && obstacles.is_stalled(world) => {
            Err(Refusal::Retry(format!("{}{} {ADVICE}", message(), if message().ends_with('?') { "" } else { "." })))
        }
        (Action::Hold, ..) => Err(Refusal::Retry(message())),
        (_, _, Some(reason)) => {
            Ok(Admitted { bypass: Some(reason.clone()), ..Admitted::warning(vec![bypassed(reason)]) })
        }
        _ => {
            let warnings = warnings(write, &obstacles.lines(&|key| visibility.sees(key)));
            Ok(Admitted { is_parked: is_parked(write), ..Admitted::warning(warnings) })
        }
    }
}

fn warnings(write: &Submission<'_>, unmet: &[String]) -> Vec<String> {
    let Submission { request, record, .. } = write;
    let shown =
        unmet.iter().take(MAX_WARNINGS).map(|line| format!("{} {} waiting for {line}", record.key, lead(write)));
    let rest = (unmet.len() > MAX_WARNINGS).then(|| format!("and for {} more", unmet.len() - MAX_WARNINGS));
    let was_only_parked = request.old.as_ref().and_then(Parking::of).is_some_and(|parking| !parking.is_also_users());
    let suspended = (was_only_parked && record.parking().is_some_and(Parking::is_also_users)).then(|| {
        format!("{} is now paused by you too, and stays so after its release; unset the field to undo that", record.key)
    });
    shown.chain(rest).chain(suspended).collect()
}

fn is_parked(write: &Submission<'_>) -> bool {
    write.record.parking().is_some_and(|parking| parking.is_in_force(&write.request.object))
}

/// The words between an admitted object's name and `waiting for`.
fn lead(write: &Submission<'_>) -> &'static str {
    match (is_parked(write), write.request.dry_run) {
        (true, _) => "is parked,",
        (false, true) => "would be",
        (false, false) => "is admitted in warn mode, instead of",
    }
}

fn bypassed(reason: &str) -> String {
    format!("depends-on is bypassed: {reason}")
}

/// A workload's controller repeats in an Event what it is told, so it hears only what anyone in the namespace may.
fn client_visibility<'a>(
    world: &dyn World,
    request: &Request,
    keys: impl Iterator<Item = &'a ObjectKey>,
) -> Visibility {
    let nobody = User::default();
    let user = if request.is_from_template() { &nobody } else { &request.user };
    Visibility::of_requester(world, user, &request.key.namespace, keys)
}
