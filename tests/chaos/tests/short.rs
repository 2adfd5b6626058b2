//! A short run with each fault once.

use std::path::Path;

use clap::ValueEnum;
use depgate_chaos::model::Kind;
use depgate_chaos::{Consistency, Fault, Settings, run, table};

#[test]
fn under_faults_nothing_is_lost_changed_or_early() {
    let settings = Settings {
        seed: 1,
        objects: 180,
        faults: Fault::value_variants().len(),
        wave: 180,
        only: Vec::new(),
        patience: 180,
        depgate: depgate_e2e::depgate_binary(),
        consistency: Consistency::Confirmed,
        previous: None,
        controllers: None,
        logs: Path::new(env!("CARGO_TARGET_TMPDIR")).join("chaos-logs"),
    };
    let report = run(&settings).unwrap();
    println!("{}", table(&report));
    assert_eq!(report.violations.iter().map(ToString::to_string).collect::<Vec<_>>(), Vec::<String>::new());

    // A run in which nothing had to wait would pass too.
    assert!(Fault::value_variants().iter().all(|fault| report.faults.contains(fault)));
    assert!(report.counts.parked >= 30 && report.counts.held >= 3 && report.counts.waited_across_a_fault >= 30);
    assert!(report.counts.workload_pods > 0 && report.still_waiting > 0 && report.expired_watches > 0);
    assert!(report.counts.pods_replaced_in_outages > 0 && report.counts.gated_pods > 2);
    assert_eq!(report.counts.early_pods_in_outages, 0);
    let census = &report.census;
    for kind in Kind::ROLLING {
        assert!(census.parked_upgrades.contains(&kind) && census.rollbacks.contains(&kind), "{kind:?}: {census:?}");
    }
    for kind in [Kind::Deployment, Kind::StatefulSet, Kind::Job] {
        assert!(census.parked_scalings.contains(&kind), "{kind:?}: {census:?}");
    }
    assert!(census.sidecar_waits > 0 && census.helm_waits > 0, "{census:?}");
    assert!(report.counts.by_deadline > 0 && report.held_deletes > 0 && report.most_writes >= 5);
}
