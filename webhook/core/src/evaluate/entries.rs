//! Evaluates a list of entries.

use super::behind::Apply;
use super::evaluation::{Blocker, Cause, Evaluation};
use super::lineage::Lineage;
use super::reference;
use super::subject::Subject;
use crate::spec::grammar::Entry;
use crate::state::record::Record;
use crate::state::world::{Blind, World};

/// Evaluates `entries` for `subject`. One that only a sidecar gate can wait for holds here.
pub fn evaluate(world: &dyn World, subject: &Subject, entries: &[Entry]) -> Evaluation {
    let mut evaluation = Evaluation::default();
    for entry in entries.iter().filter(|entry| !entry.has_probe() && (subject.node.is_some() || !entry.needs_gate())) {
        let checks = entry.alternatives.iter().map(|each| reference::check(world, subject, each, &mut evaluation.met));
        let blockers: Vec<Blocker> = checks.flatten().collect();
        if blockers.len() == entry.alternatives.len() {
            evaluation.unmet.push(blockers);
        }
    }
    evaluation
}

/// Evaluates a stored object: its own entries and, for a pod, its workload's parking.
pub fn evaluate_record(world: &dyn World, record: &Record, entries: &[Entry]) -> (Evaluation, Option<Lineage>) {
    evaluate_sent(world, record, entries, Ok(Apply::of(record)))
}

/// The same for an object that is a part of `apply`, and may not be stored yet.
pub fn evaluate_sent(
    world: &dyn World,
    record: &Record,
    entries: &[Entry],
    apply: Result<Option<Apply>, Blind>,
) -> (Evaluation, Option<Lineage>) {
    let Some(lineage) = Lineage::of(world, record) else {
        let subject = Subject { apply, ..Subject::of(record).waiting(world, record) };
        let mut evaluation = evaluate(world, &subject, entries);
        if evaluation.is_met() && !entries.is_empty() {
            evaluation.unmet.extend(own_change(world, &subject, record).map(|blocker| vec![blocker]));
        }
        return (evaluation, None);
    };
    // A pod's entries need its workload's kind and requester, so they are not evaluated until the workload is seen.
    let is_seen = lineage.blocker.as_ref().is_none_or(|blocker| blocker.cause == Cause::Progressing);
    let mut evaluation = evaluate(world, &lineage.subject(record), if is_seen { entries } else { &[] });
    evaluation.unmet.splice(..0, lineage.blocker.clone().map(|blocker| vec![blocker]));
    (evaluation, Some(lineage))
}

/// Nothing is released while its own applier still has a change for it.
pub(crate) fn own_change(world: &dyn World, subject: &Subject, record: &Record) -> Option<Blocker> {
    const TITLE: &str = "its own applier";
    match subject.apply().ok()?.filter(|apply| !apply.is_arriving)?.own_change(world, record) {
        Ok(found) => found.map(|found| Blocker::new(TITLE, Cause::Progressing, found.reason)),
        Err(blind) => Some(Blocker::new(TITLE, Cause::Unknown, blind)),
    }
}
