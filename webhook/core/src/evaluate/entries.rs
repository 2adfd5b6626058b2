//! Evaluates a list of entries.

use super::evaluation::{Blocker, Cause, Evaluation};
use super::lineage::Lineage;
use super::reference;
use super::subject::Subject;
use crate::spec::grammar::Entry;
use crate::state::record::Record;
use crate::state::world::World;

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

/// Evaluates a stored or submitted object: its own entries and, for a pod, its workload's parking.
pub fn evaluate_record(world: &dyn World, record: &Record, entries: &[Entry]) -> (Evaluation, Option<Lineage>) {
    let Some(lineage) = Lineage::of(world, record) else {
        return (evaluate(world, &Subject::of(record).at_next_sync(world, record), entries), None);
    };
    // A pod's entries need its workload's kind and requester, so they are not evaluated until the workload is seen.
    let is_seen = lineage.blocker.as_ref().is_none_or(|blocker| blocker.cause == Cause::Progressing);
    let mut evaluation = evaluate(world, &lineage.subject(record), if is_seen { entries } else { &[] });
    evaluation.unmet.splice(..0, lineage.blocker.clone().map(|blocker| vec![blocker]));
    (evaluation, Some(lineage))
}
