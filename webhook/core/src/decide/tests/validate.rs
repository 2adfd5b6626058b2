use std::time::Duration;

use serde_json::{Value, json};

use super::{at, create, dependent, dry_run, new_image, update, world};
use crate::decide::answer::Reason;
use crate::decide::hold::{Action, Hold};
use crate::decide::validate::{answer, check_cycle, held, validate};
use crate::decide::{Confirm, submission};
use crate::testing::{depending, object, parked};

fn waiting(kind: &str, settings: &str) -> Value {
    dependent(kind, "cm/gone", settings)
}

#[test]
fn what_is_not_parked_waits_as_its_mode_says() {
    use Action::{Admit, Deny, Hold};
    use Confirm::{Everything, Nothing};
    let label = json!({"metadata": {"labels": {"a": "b"}}});
    for (request, action, confirm, event, words) in [
        (create(dependent("ConfigMap", "cm/here", "")), Admit, Everything, None, "warnings: []"),
        // The mutating step of another replica, or before another webhook, may have let this one through.
        (create(dependent("Deployment", "cm/here", "")), Admit, Everything, None, "warnings: []"),
        (
            create(waiting("Deployment", "")),
            Hold,
            Everything,
            Some(Reason::Held),
            "Retry(\"waiting for ConfigMap/n/gone",
        ),
        (create(parked(waiting("Deployment", ""))), Admit, Nothing, None, "is parked, waiting for"),
        (create(waiting("ConfigMap", "")), Hold, Everything, Some(Reason::Held), "Retry("),
        (create(waiting("ConfigMap", "mode=deny")), Deny, Everything, Some(Reason::Held), "Denied("),
        (create(waiting("ConfigMap", "mode=warn")), Admit, Everything, Some(Reason::NotReady), "in warn mode"),
        (create(waiting("ConfigMap", "bypass=now")), Admit, Everything, Some(Reason::Bypassed), "is bypassed: now"),
        (dry_run(create(waiting("ConfigMap", "mode=deny"))), Admit, Everything, None, "would be waiting for"),
        (update(waiting("ConfigMap", ""), label), Admit, Nothing, None, "warnings: []"),
        (update(waiting("ConfigMap", "when=create"), new_image()), Admit, Nothing, None, "warnings: []"),
    ] {
        let world = world(&[]);
        let write = submission::read(&world, &request, &request.object).outcome.unwrap();
        let decision = validate(&world, &write);
        let verdict = &decision.outcome;
        let said = format!("{:?}", answer(&world, &write, verdict, None));
        let found = (verdict.action, decision.confirm, verdict.event.as_ref().map(|event| event.0));
        assert!(found == (action, confirm, event) && said.contains(words), "{}: {found:?} {said}", request.object);
    }
}

#[test]
fn a_hold_is_short_if_time_alone_will_not_end_it() {
    let starting = [object("Deployment/n/starting", json!({}))];
    for (entries, stalled_since, now, action, millis) in [
        ("cm/here", None, 0, Action::Admit, 20_000),
        ("deploy/starting", None, 5000, Action::Hold, 15_000),
        ("deploy/starting", None, 21_000, Action::Hold, 0),
        ("cm/gone", None, 5000, Action::Hold, 1000),
        ("job/broken", Some(at(5000)), 5400, Action::Hold, 600),
    ] {
        let (world, request) = (world(&starting), create(dependent("ConfigMap", entries, "")));
        let write = submission::read(&world, &request, &request.object).outcome.unwrap();
        let decision =
            held(&world, &write, &Hold { since: at(0), limit: Duration::from_secs(20), stalled_since }, at(now));
        assert_eq!((decision.outcome.action, decision.recheck_after), (action, Some(Duration::from_millis(millis))));
        assert_eq!(decision.confirm == Confirm::Everything, action == Action::Admit, "{entries}");
    }
}

#[test]
fn a_write_that_closes_a_loop_is_refused() {
    let (running, inert) = (depending("Deployment/n/b", "x"), parked(depending("Deployment/n/b", "x")));
    let app = |settings| dependent("Deployment", "b", settings);
    for (row, request, other, is_refused) in [
        ("new entries, through a parked object", create(app("")), &inert, true),
        ("new entries, through a running object", create(app("")), &running, true),
        ("old entries, through a parked object", update(app(""), new_image()), &inert, true),
        ("old entries, through a running object", update(app(""), new_image()), &running, false),
        ("a scale", update(app(""), json!({"spec": {"replicas": 2}})), &inert, false),
        ("a bypass", create(app("bypass=now")), &inert, false),
    ] {
        let world = world(std::slice::from_ref(other));
        let write = submission::read(&world, &request, &request.object).outcome.unwrap();
        let said = format!("{:?}", check_cycle(&world, &write, false).outcome);
        let path = "dependency cycle: Deployment/n/x -> Deployment/n/b -> Deployment/n/x";
        assert_eq!(said.contains(path), is_refused, "{row}: {said}");
    }
}
