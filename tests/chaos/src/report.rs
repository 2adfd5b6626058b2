//! What a run found, and its table.

use std::collections::BTreeMap;
use std::ops::RangeBounds;
use std::time::Duration;

use clap::ValueEnum;

use crate::check::{Census, Counts, Rule, Syncs, Violation};
use crate::faults::Fault;
use crate::model::{Kind, Revision};
use crate::settings::{Consistency, Settings};

/// The outcome of one run.
#[derive(Debug)]
pub struct Report {
    /// Its seed.
    pub seed: u64,
    /// Its replicas' consistency.
    pub consistency: Consistency,
    /// Empty if it passed.
    pub violations: Vec<Violation>,
    /// The kind of each object.
    pub objects: Vec<Kind>,
    /// The faults, in order.
    pub faults: Vec<Fault>,
    /// What the first rule had to check.
    pub counts: Counts,
    /// What happened to the workloads, the sidecar gates and the dependents of Helm releases.
    pub census: Census,
    /// The objects whose delete had to wait for a dependent.
    pub held_deletes: usize,
    /// The commits that Flux was given.
    pub commits: usize,
    /// What became of them.
    pub syncs: Syncs,
    /// The upgrades that Helm was asked for.
    pub helm_upgrades: usize,
    /// The versions of their dependents that had a pod.
    pub helm_versions: usize,
    /// The waits that began under the previous release and ended later. None without an upgrade.
    pub waits_across_the_upgrade: Option<usize>,
    /// The most writes of one purpose that depgate made to one object.
    pub most_writes: usize,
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
    pub(crate) fn new(settings: &Settings) -> Self {
        Self {
            seed: settings.seed,
            consistency: settings.consistency,
            violations: Vec::new(),
            objects: Vec::new(),
            faults: Vec::new(),
            counts: Counts::default(),
            census: Census::default(),
            held_deletes: 0,
            commits: 0,
            helm_upgrades: 0,
            helm_versions: 0,
            syncs: Syncs::default(),
            waits_across_the_upgrade: None,
            most_writes: 0,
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

/// The report as a Markdown table.
pub fn table(report: &Report) -> String {
    let mut table = String::new();
    let mut row = |title: &str, cell: &dyn Fn(&Report) -> String| table += &format!("| {title} | {} |\n", cell(report));
    row("Run", &|run| format!("seed {}", run.seed));
    row("---", &|_| "---".into());
    row("Consistency", &|run| format!("{:?}", run.consistency).to_lowercase());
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
    row("of those, let through by a deadline", &|run| run.counts.by_deadline.to_string());
    row("of those, let through by a cache that lagged", &|run| run.counts.on_stale_knowledge.to_string());
    row("of those, behind a sidecar gate first", &|run| run.census.sidecar_waits.to_string());
    row("of those, waiting for a Helm release first", &|run| run.census.helm_waits.to_string());
    row("Upgrades of Deployments, StatefulSets, DaemonSets", &|run| tally(&run.census.upgrades, &Kind::ROLLING));
    row("of those, parked first", &|run| tally(&run.census.parked_upgrades, &Kind::ROLLING));
    row("Rollbacks of the same", &|run| tally(&run.census.rollbacks, &Kind::ROLLING));
    let sized = [Kind::Deployment, Kind::StatefulSet, Kind::Job];
    row("Scalings of Deployments, StatefulSets, Jobs", &|run| tally(&run.census.scalings, &sized));
    row("of those, while parked", &|run| tally(&run.census.parked_scalings, &sized));
    row("Deletes that waited for a dependent", &|run| run.held_deletes.to_string());
    row("Commits under Flux, syncs of dependents, syncs parked", &|run| {
        format!("{}, {}, {}", run.commits, run.syncs.applied, run.syncs.parked)
    });
    row("Upgrades under Helm, and versions of dependents that started", &|run| {
        format!("{}, {}", run.helm_upgrades, run.helm_versions)
    });
    row("Waits that outlasted the upgrade of depgate", &|run| {
        run.waits_across_the_upgrade.map_or("no upgrade".into(), |count| count.to_string())
    });
    row("Most writes of one purpose to one object", &|run| run.most_writes.to_string());
    row("Waits during which a fault struck", &|run| run.counts.waited_across_a_fault.to_string());
    row("Waits that ended while faults went on", &|run| run.released_amid_faults.to_string());
    row("Submitted when all that was unmet had held before", &|run| run.counts.after_a_relapse.to_string());
    row("Rightly still waiting in the end", &|run| run.still_waiting.to_string());
    row("Pods of templates whose entry never holds", &|run| run.counts.gated_pods.to_string());
    row("Pods of workloads that started", &|run| run.counts.workload_pods.to_string());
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
