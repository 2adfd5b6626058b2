//! `depends-on/timeout` and `depends-on/on-timeout`.

use depgate_e2e::manifests::*;
use depgate_e2e::*;
use serde_json::Value;

use super::wait_serving;

fn timed(object: Value) -> Value {
    object.annotated("depends-on/timeout", "2s")
}

fn impatient(object: Value) -> Value {
    timed(object).annotated("depends-on/on-timeout", "release")
}

#[test]
fn a_deadline_is_reported_once_and_releases_only_if_asked_to() {
    let (ns, port) = (shared().namespace("timed-out"), Port::closed());
    let objects = [
        timed(deployment("patient").after("widget/db")),
        impatient(deployment("impatient").after("widget/db")),
        impatient(pod("probing").after(&port.entry())),
    ];
    assert_has(&ns.apply(&objects).ok().stderr, "/impatient is parked");
    ns.wait_event("patient", "TimedOut", "");
    ns.wait_event("impatient", "TimedOut", "");
    wait_serving(&ns, &["impatient", "probing"], &["app:1"]);

    // A new reason shows that it was judged again after its deadline.
    ns.apply(&[widget("db", false)]).ok();
    ns.wait_parked("deployment/patient", "Warming");
    ns.assert_no_pods("patient");
    let events = ns.list("events --field-selector involvedObject.name=patient,reason=TimedOut");
    assert!(
        matches!(&events[..], [only] if only["type"] == "Warning" && only["count"].as_u64() <= Some(1)),
        "{events:#?}"
    );
    for action in [r#"action="wait""#, r#"action="release""#] {
        eventually(action, || ns.cluster.depgate().metric("timeouts_total", action).unwrap() >= 1.0);
    }

    ns.apply(&[widget("db", true)]).ok();
    ns.wait_rolled_out("deployment/patient");
}

#[test]
fn a_held_or_denied_write_is_admitted_after_its_deadline() {
    let ns = shared().namespace("timed-writes");
    let held = ns.apply(&[impatient(config_map("held").after("gone"))]).start();
    let denied = [impatient(question("denied", "gone"))];
    ns.apply(&denied).fails(&["TooManyRequests"]);
    eventually("a retry to be admitted", || ns.apply(&denied).finish().code == Some(0));
    held.finish().ok();
}

#[test]
fn bad_times_are_refused() {
    let ns = shared().namespace("bad-times");
    let app = || deployment("app").after("gone");
    for (object, key) in [
        (app().annotated("depends-on/timeout", "soon"), "depends-on/timeout"),
        (timed(app()).annotated("depends-on/on-timeout", "explode"), "depends-on/on-timeout"),
        (
            app().annotated("depends-on/bypass", "outage").annotated("depends-on/bypass-until", "noon"),
            "depends-on/bypass-until",
        ),
    ] {
        ns.apply(&[object]).fails(&["Forbidden", key]);
    }
    ns.wait_event("app", "Refused", "depends-on/timeout");
}
