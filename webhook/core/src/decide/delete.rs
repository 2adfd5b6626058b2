//! A delete: held while a dependent protects the object.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;

use super::advice;
use super::answer::{Admitted, Answer, Reason, Refusal};
use super::decision::Decision;
use super::hold::{Action, Hold, Verdict};
use crate::evaluate::protection::protectors_of;
use crate::evaluate::{Visibility, Visible, is_enforced_in};
use crate::kube::object::GroupKind;
use crate::kube::request::Request;
use crate::spec::policy::{Mode, Policy};
use crate::state::parking::Parking;
use crate::state::protection::Protection;
use crate::state::record::Record;
use crate::state::world::World;
use crate::text::joined;

/// The dependents that protect the object.
type Protectors = Vec<Arc<Record>>;

/// The request's object is the one to be deleted, and `target` is its record.
pub fn delete(
    world: &dyn World,
    request: &Request,
    target: &Record,
    hold: &Hold,
    now: Timestamp,
) -> Decision<Verdict<Protectors>> {
    let registered = bypass(request, now).is_none().then(|| Protection::registered(world).ok()).flatten();
    let mut obstacles = registered.map(|(it, _)| protectors_of(world, &it.protectors, target)).unwrap_or_default();
    obstacles.retain(|protector| is_enforced_in(world, &protector.key.namespace) == Ok(true));
    let has_mode = |protector: &Arc<Record>, mode: Mode| protector.policy().is_some_and(|policy| policy.mode == mode);
    let action = if request.dry_run || obstacles.iter().all(|protector| has_mode(protector, Mode::Warn)) {
        Action::Admit
    } else if obstacles.iter().any(|protector| has_mode(protector, Mode::Deny)) {
        Action::Deny
    } else {
        Action::Hold
    };
    // A dependent that is not being deleted yet may come later in the same run, which this request holds up.
    let is_stalled = !obstacles.iter().all(|protector| protector.terminating || has_mode(protector, Mode::Warn));
    let words = || describe(target, &obstacles, &|key| key.namespace == target.key.namespace);
    let event = (!request.dry_run && !obstacles.is_empty()).then(|| (Reason::Held, words()));
    let recheck_after = Some(hold.time_left(is_stalled, now));
    Decision { recheck_after, ..Decision::confirmed_if(true, Verdict { action, obstacles, is_stalled, event }) }
}

/// What the client is told of the last verdict.
pub fn answer(world: &dyn World, request: &Request, target: &Record, verdict: &Verdict<Protectors>) -> Answer {
    let keys = verdict.obstacles.iter().map(|protector| &protector.key);
    let visibility = Visibility::of_requester(world, &request.user, &target.key.namespace, keys);
    let message = describe(target, &verdict.obstacles, &|key| visibility.sees(key));
    let with_advice = || advice::then(&message, &advice::to_delete(request));
    match verdict.action {
        Action::Deny => Err(Refusal::Denied(with_advice())),
        Action::Hold => Err(Refusal::Retry(with_advice())),
        Action::Admit if verdict.obstacles.is_empty() => {
            Ok(Admitted { bypass: bypass(request, world.now()), ..Admitted::default() })
        }
        Action::Admit if request.dry_run => Ok(Admitted::warning(vec![with_advice()])),
        Action::Admit => Ok(Admitted::warning(vec![message])),
    }
}

fn bypass(request: &Request, now: Timestamp) -> Option<String> {
    Policy::bypass_of(&request.object)?.exemption(now)
}

/// Whether a parked update has to be released just before its delete.
///
/// Flux drops its finalizer without an uninstall or a prune if it sees a suspended object being deleted, and it may see
/// that before depgate's controller does. Flux cleans up after its other kinds whether they are suspended or not.
pub fn must_release_first(request: &Request, target: &Record) -> bool {
    let GroupKind { group, kind } = &target.key.kind;
    group.ends_with(".toolkit.fluxcd.io")
        && ["HelmRelease", "Kustomization"].contains(&kind.as_str())
        && target.parking().is_some_and(Parking::is_update)
        && !request.object["metadata"]["finalizers"].is_null()
        && !request.dry_run
}

fn describe(target: &Record, protectors: &Protectors, visible: Visible<'_>) -> String {
    let name = |key| if visible(key) { key.to_string() } else { "a dependent outside this namespace".into() };
    let names: BTreeSet<String> = protectors.iter().map(|protector| name(&protector.key)).collect();
    let names = joined(&Vec::from_iter(names), ", ", 600);
    format!("{} is to be deleted after {names}; delete that first, or put depends-on/bypass on either", target.key)
}
