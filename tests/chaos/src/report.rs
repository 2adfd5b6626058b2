//! What a run found, and its table.

use std::collections::BTreeMap;
use std::ops::RangeBounds;
use std::time::Duration;

use clap::ValueEnum;

use crate::check::{Counts, Rule, Violation};
use crate::faults::Fault;
use crate::model::{Kind, Revision};
use crate::run::Policy;

/// The outcome of one run.
#[derive(Debug)]
pub struct Report {
    /// Its seed.
    pub seed: u64,
    /// Its pod webhook's failure policy.
    pub policy: Policy,
    /// Empty if it passed.
    pub violations: Vec<Violation>,
    /// The kind of each object.
    pub objects: Vec<Kind>,
    /// The faults, in order.
    pub faults: Vec<Fault>,
    /// What the first rule had to check.
    pub counts: Counts,
    /// The waits that ended before their wave's faults did.
    pub released_amid_faults: usize,
    /// Objects whose entries did not hold in the end, and that were still waiting.
    pub still_waiting: usize,
    /// The replicas' watches that got 410.
    pub expired_watches: usize,
    /// The clients' attempts that failed, by status; 0 for no answer.
    pub failed_attempts: BTreeMap<u16, usize>,
    /// How many revisions were recorded.
    pub revisions: Revision,
    /// The longest that a wave took to settle after its last slice.
    pub longest_calm: Duration,
    /// How long it all took.
    pub duration: Duration,
}

impl Report {
    pub(crate) fn new(seed: u64, policy: Policy) -> Self {
        Self {
            seed,
            policy,
            violations: Vec::new(),
            objects: Vec::new(),
            faults: Vec::new(),
            counts: Counts::default(),
            released_amid_faults: 0,
            still_waiting: 0,
            expired_watches: 0,
            failed_attempts: BTreeMap::new(),
            revisions: 0,
            longest_calm: Duration::ZERO,
            duration: Duration::ZERO,
        }
    }

    fn failed_with(&self, codes: impl RangeBounds<u16>) -> usize {
        self.failed_attempts.range(codes).map(|(_, count)| count).sum()
    }
}

/// A Markdown table with a column for each run.
pub fn table(reports: &[Report]) -> String {
    let mut table = String::new();
    let mut row = |title: &str, cell: &dyn Fn(&Report) -> String| {
        table += &format!("| {title} | {} |\n", reports.iter().map(cell).collect::<Vec<_>>().join(" | "));
    };
    row("Pod webhook", &|run| format!("fails {:?}, seed {}", run.policy, run.seed).to_lowercase());
    row("---", &|_| "---".into());
    for rule in Rule::ALL {
        let count = |run: &Report| run.violations.iter().filter(|violation| violation.rule == rule).count();
        row(&format!("Violations of `{}`", rule.name()), &|run| count(run).to_string());
    }
    row("Early pods made during an outage", &|run| run.counts.early_pods_in_outages.to_string());
    row("Objects", &|run| run.objects.len().to_string());
    row(&Kind::ALL.map(|kind| format!("{kind:?}s")).join(", "), &|run| tally(&run.objects, &Kind::ALL));
    row("Faults", &|run| run.faults.len().to_string());
    let names = Fault::value_variants().iter().filter_map(Fault::to_possible_value);
    let names: Vec<String> = names.map(|value| format!("`{}`", value.get_name())).collect();
    row(&names.join(", "), &|run| tally(&run.faults, Fault::value_variants()));
    row("Creates and changes of dependents that took effect", &|run| run.counts.effects.to_string());
    row("of those, parked first", &|run| run.counts.parked.to_string());
    row("of those, held first", &|run| run.counts.held.to_string());
    row("Waits during which a fault struck", &|run| run.counts.waited_across_a_fault.to_string());
    row("Waits that ended while faults went on", &|run| run.released_amid_faults.to_string());
    row("Submitted when all that was unmet had held before", &|run| run.counts.after_a_relapse.to_string());
    row("Rightly still waiting in the end", &|run| run.still_waiting.to_string());
    row("Pods of Deployments and Jobs that started", &|run| run.counts.workload_pods.to_string());
    row("of those, replacements made during an outage", &|run| run.counts.pods_replaced_in_outages.to_string());
    row("depgate's watches that got 410", &|run| run.expired_watches.to_string());
    row("Attempts answered with 429, with 5xx, not at all", &|run| {
        format!("{}, {}, {}", run.failed_with(429..=429), run.failed_with(500..), run.failed_with(0..=0))
    });
    row("Revisions recorded, without a gap", &|run| run.revisions.to_string());
    row("Longest calm until a wave had settled", &|run| format!("{:.0} s", run.longest_calm.as_secs_f64()));
    row("Duration", &|run| format!("{:.0} s", run.duration.as_secs_f64()));
    table
}

fn tally<T: PartialEq>(items: &[T], kinds: &[T]) -> String {
    kinds
        .iter()
        .map(|kind| items.iter().filter(|item| *item == kind).count().to_string())
        .collect::<Vec<_>>()
        .join(", ")
}
