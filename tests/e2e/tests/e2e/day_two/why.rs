//! `why` explains the waits that the tree of dependencies does not show.

use depgate_e2e::manifests::*;
use depgate_e2e::*;
use serde_json::json;

use super::{CHANGING, changing, serve_then_break_the_dependency, set_db};

#[test]
fn why_says_which_version_serves_and_which_waits() {
    let ns = shared().namespace("why-versions");
    serve_then_break_the_dependency(&ns);
    ns.apply(&changing("app:2")).ok();

    let says_both = |line: &str| ["serves", "app:1", "waits", "app:2"].iter().all(|part| line.contains(part));
    for reference in CHANGING {
        let told = ns.cli(&format!("why {reference}")).ok().stdout;
        assert!(told.contains("Warming") && told.lines().any(says_both), "{told}");
    }
    let notes = ns.cli("why deployment/web -o json").json()["notes"].take();
    assert!(notes.as_array().unwrap().iter().any(|note| says_both(&note.to_string())), "{notes:#}");
}

#[test]
fn why_explains_a_write_that_was_turned_away_a_waiting_delete_and_a_probe() {
    let (ns, port) = (shared().namespace("why-waits"), Port::closed());
    let why = |reference: &str| ns.cli(&format!("why {reference}"));
    set_db(&ns, true);
    ns.apply(&[question("map", "widget/db"), config_map("kept"), pod("probing").after(&port.entry())]).ok();
    set_db(&ns, false);

    ns.patch("configmap/map", json!({"data": {"key": "2"}})).fails(&["TooManyRequests"]);
    let held = ns.wait_event("map", "Held", "Warming");
    assert_has(&why("configmap/map").ok().stdout, &held);

    ns.apply(&[question("unborn", "widget/db")]).fails(&["TooManyRequests"]);
    ns.wait_event("unborn", "Held", "Warming");
    assert_eq!(why("configmap/unborn").fails(&["Warming"]).code, Some(1));

    ns.apply(&[question("tried", "a b")]).arg("--dry-run=server").fails(&["Forbidden"]);
    ns.apply(&[question("wrong", "a b")]).fails(&["Forbidden"]);
    ns.wait_event("wrong", "Refused", "unknown word");
    assert_eq!(why("configmap/wrong").fails(&["unknown word"]).code, Some(1));
    assert_eq!(ns.list("events --field-selector involvedObject.name=tried").len(), 0);

    ns.apply(&[question("keeper", "kept").annotated("depends-on/when", "delete")]).ok();
    eventually("the protection", || ns.kubectl("delete cm/kept --dry-run=server").ok().stderr.contains("keeper"));
    ns.kubectl("delete cm/kept").fails(&["TooManyRequests"]);
    let held = ns.wait_event("kept", "Held", "is to be deleted after");
    assert_has(&why("configmap/kept").ok().stdout, &held);

    ns.assert_gate_waits("probing", &[&port.refusal()]);
    let told = why("pod/probing").ok().stdout;
    assert!(told.lines().any(|line| line.contains("waits at its gate") && line.contains(&port.entry())), "{told}");
}
