//! The first step: holds a write before any other webhook sees it. The one that it waits for may be among those.

use jiff::Timestamp;

use super::answer::Reason;
use super::decision::Decision;
use super::effect::{self, Effect};
use super::hold::{Action, Hold, Verdict};
use super::mutate::is_better_held;
use super::submission::Submission;
use super::sync::refreshes;
use super::validate::{has_given_up, held, recheck_after};
use crate::evaluate::{Cause, Evaluation, unready_webhooks};
use crate::kube::request::Access;
use crate::parking::sent::Sent;
use crate::spec::depends_on::Mode;
use crate::state::world::World;

/// The first look. An admission needs no read, since the validating step confirms it.
pub fn first_look(world: &dyn World, write: &Submission<'_>, hold: &Hold) -> Decision<Verdict<Evaluation>> {
    let verdict = verdict(world, write, hold, hold.since);
    Decision::confirmed_if(verdict.action != Action::Admit, verdict)
}

/// Each later look. An admission is confirmed only if the validating step may have to take its word.
pub fn later_look(
    world: &dyn World,
    write: &Submission<'_>,
    hold: &Hold,
    now: Timestamp,
) -> Decision<Verdict<Evaluation>> {
    let verdict = verdict(world, write, hold, now);
    let is_final = matches!(verdict.action, Action::Admit | Action::HoldOnce) && write.needs_shared_wait();
    let recheck_after = recheck_after(world, write, hold, verdict.is_stalled, now);
    Decision { recheck_after, ..Decision::confirmed_if(is_final, verdict) }
}

fn verdict(world: &dyn World, write: &Submission<'_>, hold: &Hold, now: Timestamp) -> Verdict<Evaluation> {
    let Submission { request, depends_on, record, .. } = write;
    let admit = Verdict { action: Action::Admit, obstacles: Evaluation::default(), is_stalled: false, event: None };
    // A workload's controller tries again by itself.
    if !write.changes_content || write.entries().is_empty() || !depends_on.waits() || request.is_from_template() {
        return admit;
    }
    let needs_no_hold =
        request.dry_run || record.parking().is_some() || write.parks(world) && !is_better_held(world, write);
    let webhooks = if depends_on.mode == Mode::Deny { Vec::new() } else { unready_webhooks(world, request) };
    if webhooks.is_empty() || has_given_up(world, write) {
        let own = (!needs_no_hold).then(|| held(world, write, hold, now).outcome);
        // The validating step writes the Event of what is admitted.
        return own.filter(|verdict| verdict.action != Action::Admit).unwrap_or(admit);
    }
    let Verdict { mut obstacles, is_stalled, .. } = held(world, write, hold, now).outcome;
    let action = if obstacles.is_met() { Action::HoldOnce } else { Action::Hold };
    // What would be parked waits here only for the webhooks, so it is stalled only if one of those is too.
    let is_stalled =
        is_stalled && !obstacles.is_met() && (!needs_no_hold || webhooks.iter().any(|it| it.cause == Cause::Absent));
    obstacles.unmet.extend(webhooks.into_iter().map(|webhook| vec![webhook]));
    let event = (!request.dry_run).then(|| (Reason::Held, obstacles.public_message(world, &record.key.namespace)));
    Verdict { action, obstacles, is_stalled, event }
}

/// What a held write needs of others. Its applier stands still meanwhile, so what it waits for must not wait for that.
pub fn make_way(world: &dyn World, write: &Submission<'_>, obstacles: &Evaluation) -> Vec<Effect> {
    let Ok(Some(own)) = write.sent(world) else { return Vec::new() };
    let applier = own.sync.as_ref().map_or_else(|| own.writer.to_string(), |sync| sync.key().to_string());
    let may_wait_for_it = |its: &Sent| match own.sync {
        Some(_) => its.sync.is_some(),
        None => its.writer == own.writer && world.config().settle_seconds > 0,
    };
    let mut effects = own.sync.as_ref().map(|sync| refreshes(&sync.revision, obstacles)).unwrap_or_default();
    for record in obstacles.parked_laggards(world) {
        let sent = record.parking().and_then(|parking| parking.sent.as_deref()).filter(|sent| may_wait_for_it(sent));
        let may_patch = || world.allows(&write.request.user, &Access { verb: "patch", object: record.key.clone() });
        if sent.is_some_and(|sent| !sent.blocks.contains(&applier)) && may_patch() == Ok(true) {
            effects.push(Effect::new(&record, effect::Action::Block(applier.clone())));
        }
    }
    effects
}
