//! Deadlines, bypasses that lapse, and a workload's word on its pods.

use std::time::Duration;

use serde_json::{Value, json};

use super::reconcile::owned_by;
use super::{at, create, dependent, dry_run, new_image, update, world};
use crate::decide::answer::Reason;
use crate::decide::hold::Action;
use crate::decide::reconcile::reconcile;
use crate::decide::step::Memory;
use crate::decide::{submission, validate};
use crate::sidecar::Sidecar;
use crate::spec::depends_on::DependsOn;
use crate::state::wait::Wait;
use crate::testing::{merged, parked, record};

fn created(object: Value) -> Value {
    merged(object, json!({"metadata": {"creationTimestamp": at(0).to_string()}}))
}

#[test]
fn a_parked_object_outlasts_its_deadline_unless_told_otherwise() {
    let until = format!("bypass=outage bypass-until={}", at(60_000));
    for (settings, seconds, is_released, timed_out, recheck) in [
        ("timeout=1m", 31, false, "", Some(30)),
        ("timeout=1m", 61, false, "timed out after 1m; still waiting for ConfigMap/n/gone: not found", None),
        ("timeout=1m on-timeout=release", 60, false, "", Some(1)),
        (
            "timeout=1m on-timeout=Release",
            61,
            true,
            "timed out after 1m; released without waiting for ConfigMap/n/gone: not found",
            None,
        ),
        (&until, 59, true, "", None),
        (&until, 60, false, "", None),
    ] {
        let reason = json!({"metadata": {"annotations": {"depends-on/waiting-for": "ConfigMap/n/gone: not found"}}});
        let object = merged(created(parked(dependent("Deployment", "cm/gone", settings))), reason);
        let decision = reconcile(&world(&[]), &record(&object), &Memory::default(), at(seconds * 1000));
        let step = decision.outcome;
        let found = (
            super::written(&step).is_some(),
            step.effects
                .iter()
                .flat_map(|it| &it.event)
                .find(|it| it.0 == Reason::TimedOut)
                .map(|it| it.1.clone())
                .unwrap_or_default(),
            decision.recheck_after,
        );
        assert_eq!(found, (is_released, timed_out.into(), recheck.map(Duration::from_secs)), "{settings} at {seconds}");
    }
}

#[test]
fn a_write_that_is_turned_away_has_a_deadline_too() {
    for (settings, seconds, action, event) in [
        ("timeout=1m on-timeout=release", 59, Action::Hold, "Held"),
        ("timeout=1m on-timeout=release", 60, Action::Admit, "TimedOut"),
        ("timeout=1m", 60, Action::Hold, "TimedOut"),
        ("timeout=1m mode=deny", 60, Action::Deny, "TimedOut"),
    ] {
        let world = world(&[]);
        let request = create(dependent("ConfigMap", "cm/gone", settings));
        let mut write = submission::read(&world, &request, &request.object).outcome.unwrap();
        write.wait = Some(Wait::renewed(None, at(-1000 * seconds)));
        let verdict = validate::validate(&world, &write).outcome;
        assert_eq!((verdict.action, format!("{:?}", verdict.event.unwrap().0)), (action, event.into()), "{settings}");
    }
}

#[test]
fn a_workload_lets_its_gated_and_probing_pods_go() {
    let gated = owned_by(parked(dependent("Pod", "cm/gone", "")), "StatefulSet");
    let mut probing = owned_by(dependent("Pod", "tcp://db:1", "signal=ready"), "StatefulSet");
    Sidecar::asked_for([DependsOn::of(&probing).unwrap()].iter()).unwrap().inject(&mut probing, "gate");
    for (settings, goes) in [
        ("", false),
        ("bypass=now", true),
        ("mode=warn", true),
        ("bypass=then bypass-until=2001-01-01T00:00:00Z", false),
    ] {
        let world = world(&[dependent("StatefulSet", "cm/here", settings)]);
        let marks = |pod| super::written(&reconcile(&world, &record(pod), &Memory::default(), at(0)).outcome).cloned();
        assert_eq!(marks(&gated).is_some_and(|marks| marks.parking.is_none()), goes, "{settings}");
        assert_eq!(marks(&probing).map(|marks| marks.signal), goes.then(|| "ready\nmet 0".into()), "{settings}");
    }
}

#[test]
fn each_warning_and_refusal_ends_with_the_way_through() {
    let waiting = |kind, settings| dependent(kind, "cm/gone", settings);
    let many = Vec::from_iter((0..20).map(|number| format!("cm/{}{number} || cm/{0}", "a".repeat(200)))).join(",");
    let (release, local) =
        ("depgate release deployment/x -n n", "depends-on/bypass=REASON -o yaml | kubectl apply -f -");
    let lapsed = "bypass=then bypass-until=2001-01-01T00:00:00Z";
    for (request, end) in [
        (create(parked(waiting("Deployment", ""))), release),
        (create(parked(dependent("Deployment", &many, ""))), release),
        (create(waiting("ConfigMap", "")), local),
        (dry_run(create(waiting("Deployment", ""))), local),
        (create(waiting("ConfigMap", lapsed)), "depends-on/bypass-until- --overwrite -o yaml | kubectl apply -f -"),
        (update(waiting("Widget", "mode=deny"), new_image()), "depgate release widget.example.com/x -n n --for 10m"),
    ] {
        let world = world(&[]);
        let write = submission::read(&world, &request, &request.object).outcome.unwrap();
        let said = match validate::answer(&world, &write, &validate::validate(&world, &write).outcome, None) {
            Ok(admitted) => admitted.warnings,
            Err(refusal) => vec![format!("{refusal:?}").trim_end_matches("\")").to_owned()],
        };
        assert!(!said.is_empty() && said.iter().all(|line| line.ends_with(end)), "{said:#?}");
        assert!(said.concat().len() <= 4096);
    }
}
