use super::*;

/// From the template and the replicas of each version.
fn workload(name: &str, versions: &[(usize, u32)]) -> Intent {
    let shapes = versions.iter().map(|&(template, size)| Shape { is_ready: true, template, size: Some(size) });
    let versions = shapes.enumerate().map(|(version, shape)| shaped(name, &on_a(), version, shape)).collect();
    Intent { versions, ..intent(name, &on_a(), 0) }
}

const UPGRADE: &[(usize, u32)] = &[(0, 2), (1, 2), (0, 2)];

#[test]
fn only_a_scaling_or_a_return_to_a_released_version_needs_no_entries() {
    for (versions, words, early) in [
        (&[(0, 1), (0, 3)][..], "+a send run -a next send run ^a", 0),
        (&[(0, 1), (0, 3)], "send park next send run", 1),
        (UPGRADE, "+a send run next send run -a next send run ^a", 0),
        (UPGRADE, "+a send run -a next send park next send run", 0),
        (UPGRADE, "send park next send park next send run", 1),
        (UPGRADE, "send park next send park +a run -a next send run", 1),
        (UPGRADE, "+a send run gone -a next next send run", 1),
    ] {
        let intent = workload("statefulset-x", versions);
        assert_eq!(never_early(&play(&intent, words).0, &[intent], &[], &[]).0.len(), early, "{words}");
    }
}

#[test]
fn no_pod_runs_of_a_version_that_was_not_released() {
    for (words, strays) in [
        ("send park +a run ^a", 0),
        ("send park +a half ^a", 0),
        ("send park gated +a run pod", 0),
        ("+a send run -a next send park heal", 0),
        ("+a send run next send run next send park ^a", 0),
        ("send park ^a", 1),
        // Its entries hold, which is all that the first rule asks.
        ("send park +a ^a run", 1),
        ("send park +a next send park run heal", 1),
        ("send park gated pod +a run", 1),
        // A StatefulSet's pod comes back under its name.
        ("+a send run ^a -a next send park ~a ^a", 1),
    ] {
        for name in ["deployment-x", "statefulset-x", "daemonset-x", "job-x"] {
            let intent = workload(name, UPGRADE);
            assert_eq!(only_released(&play(&intent, words).0, &[intent]).len(), strays, "{name}: {words}");
        }
    }
}

#[test]
fn a_released_workload_keeps_its_replicas() {
    let (shrinking, regrowing) = (&[(0, 2), (1, 2), (1, 1)][..], &[(0, 2), (0, 1), (0, 2)][..]);
    for (versions, words, losses) in [
        (UPGRADE, "next send park", 0),
        (UPGRADE, "next send park ~a", 1),
        (UPGRADE, "next send park ~a ~b", 2),
        (UPGRADE, "~a ^a", 1),
        (UPGRADE, "^c ~a", 0),
        (UPGRADE, "gone ~a ~b", 0),
        (UPGRADE, "next send run ~a ~b", 0),
        (UPGRADE, "next send run next send park ~a", 0),
        (UPGRADE, "next send run ~a ~b ^c ^d done wait next send park ~c", 1),
        (shrinking, "next send park next send park ~a", 0),
        (shrinking, "next send park next send park ~a ~b", 1),
        // The controller may act on the smaller size late, but not long after it has come to rest.
        (regrowing, "next send run next send run ~a", 0),
        (regrowing, "next send run next send run done ~a", 0),
        (regrowing, "next send run next send run done wait ~a", 1),
        (UPGRADE, "next send park ( ~a )", 0),
        (shrinking, "next send park next send park ( ~a ) ~b", 0),
        (UPGRADE, "next send park ( ~a ) ^a ~a", 0),
        (UPGRADE, "next send park ( ~a ) ~b", 1),
    ] {
        for name in ["deployment-x", "statefulset-x"] {
            let intent = workload(name, versions);
            let (history, outages) = play(&intent, &format!("+a send run ^a ^b done wait {words}"));
            let deleted: Vec<_> = outages.into_iter().map(|during| (key("pod-a"), during)).collect();
            assert_eq!(keeps_replicas(&history, &[intent], &deleted).len(), losses, "{name}: {words}");
        }
    }
}

#[test]
fn in_the_end_a_workload_has_its_size_and_a_return_is_released() {
    for (versions, words, complaint) in [
        (&[(0, 1), (0, 2)][..], "^a next send run", "fewer ready pods"),
        (&[(0, 1), (0, 0)], "^a next send run", "scaled to zero"),
        (&[(0, 1), (0, 0)], "^a next send run ~a", ""),
        (UPGRADE, "^a ^b done next send run -a next send park", "has served"),
        // It was released, but its rollout was never complete.
        (UPGRADE, "next send run -a next send park", ""),
    ] {
        let intent = workload("deployment-x", versions);
        let (violations, _) = released(&play(&intent, &format!("+a send run {words}")).0, &[intent]);
        assert_eq!(violations.len(), usize::from(!complaint.is_empty()), "{words}: {violations:?}");
        assert!(violations.iter().all(|violation| violation.detail.contains(complaint)), "{violations:?}");
    }
}

#[test]
fn the_census_counts_what_took_effect() {
    let intent = workload("deployment-x", &[(0, 1), (1, 1), (1, 2), (0, 2), (4, 2)]);
    let (history, _) = play(&intent, "+a send run next send park next send park run next send run next send park");
    let once = || vec![Kind::Deployment];
    let expected = Census {
        upgrades: once(),
        parked_upgrades: once(),
        rollbacks: once(),
        scalings: once(),
        parked_scalings: once(),
        ..Census::default()
    };
    assert_eq!(census(&history, &[intent]), expected);
}

#[test]
fn behind_a_parked_update_the_pods_are_all_there_and_counted() {
    for (size, words, broken) in [
        (1, "count", &[][..]),
        (1, "", &[Rule::TrueCounts]),
        (1, "count ~a", &[Rule::TrueCounts, Rule::Heals]),
        (2, "count", &[Rule::Heals]),
        (0, "count", &[Rule::Heals]),
        (0, "~a", &[]),
    ] {
        let intent = workload("deployment-x", &[(0, 1), (1, size)]);
        let (history, _) = play(&intent, format!("+a send run ^a -a next send park {words}").trim());
        assert_eq!(
            Vec::from_iter(while_parked(&history, &[intent]).iter().map(|it| it.rule)),
            broken,
            "{size} {words}"
        );
    }
}

#[test]
fn under_helm_the_dependency_is_ready_at_the_same_upgrade() {
    let intent = workload("deployment-x", UPGRADE);
    let chart = crate::model::Chart { workloads: vec![(intent.key.clone(), vec![key("widget-a")])] };
    // The dependency stays at the first version.
    for (words, early) in [("+a send run ^a", 0), ("-a send run ^a +a", 1), ("+a next send run ^a", 1)] {
        let (violations, started) = upgrades_in_order(&play(&intent, words).0, &chart);
        assert_eq!((violations.len(), started), (early, 1), "{words}");
    }
}
