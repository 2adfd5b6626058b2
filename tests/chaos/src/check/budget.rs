//! The sixth rule: depgate's writes to each object keep to the budget in `docs/reliability.md`.

use std::ops::RangeInclusive;

use super::history::History;
use super::{Rule, Violation};
use crate::model::Revision;

const BURST: usize = 30;
const PERIOD_SECONDS: f64 = 5.0;

/// With the most writes of one purpose to one object. A budget is in memory, so an outage or a new leader renews it.
pub fn within_budget(history: &History, outages: &[RangeInclusive<Revision>]) -> (Vec<Violation>, usize) {
    let allowed = |from: Revision, until: Revision| {
        let restarts = outages.iter().filter(|outage| *outage.start() <= until && from <= *outage.end()).count();
        let takeovers = history.leaders.iter().filter(|(at, _)| (from..=until).contains(at)).count();
        let seconds = history.time_of(until).saturating_sub(history.time_of(from)).as_secs_f64();
        // Rounded up, since the first of the writes may have been recorded late.
        BURST * (1 + restarts + takeovers) + (seconds / PERIOD_SECONDS).ceil() as usize
    };
    let mut violations = Vec::new();
    for ((key, _, purpose), writes) in &history.own_writes {
        let mut runs = (BURST + 1..=writes.len()).flat_map(|length| writes.windows(length));
        if let Some(run @ [from, .., until]) = runs.find(|run| run.len() > allowed(run[0], run[run.len() - 1])) {
            let (count, allowed) = (run.len(), allowed(*from, *until));
            let detail =
                format!("from {from} to {until} it got {count} writes for {purpose:?}, and {allowed} were allowed");
            violations.push(Violation { rule: Rule::WithinBudget, key: key.clone(), detail });
        }
    }
    (violations, history.own_writes.values().map(Vec::len).max().unwrap_or(0))
}
