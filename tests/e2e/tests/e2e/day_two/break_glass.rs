//! `bypass`, `mode: warn` and `depgate release` cover all of a workload, and a bypass can lapse.

use depgate_e2e::manifests::*;
use depgate_e2e::*;
use serde_json::json;

use super::{assert_parked, set_db, uids, wait_serving};

#[test]
fn a_workloads_template_entries_probes_and_waiting_pods_are_let_go_with_it() {
    let (ns, port) = (shared().namespace("break-glass"), Port::closed());
    let names = |way: &str| ["template", "probe", "later"].map(|what| format!("{way}-{what}"));
    let both = |way: &str| names(way).map(|name| format!("deployment/{name}")).join(" ");
    let ways = ["bypass", "warn", "release"];
    ns.gate_the_pods_of(&ways.map(|way| deployment(&format!("{way}-later")).pods_after("configmap/gone")));
    for way in ways {
        let [template, probe, _] = names(way);
        ns.apply(&[deployment(&template).pods_after("gone"), deployment(&probe).after(&port.entry())]).ok();
        ns.assert_no_pods(&template);
        ns.assert_gate_waits(&ns.pod_of(&probe), &[&port.refusal()]);
    }
    let before = uids(&ns, "");

    ns.kubectl(&format!("annotate {} depends-on/bypass=incident", both("bypass"))).ok();
    ns.kubectl(&format!("annotate {} depends-on/mode=warn", both("warn"))).ok();
    let lasting = ["bypass-template", "bypass-probe", "bypass-later", "warn-template", "warn-probe", "warn-later"];
    wait_serving(&ns, &lasting, &["app:1"]);
    ns.assert_pods_gated("release-later");
    ns.cli(&format!("release {}", both("release"))).ok();
    wait_serving(&ns, &["release-template", "release-probe", "release-later"], &["app:1"]);
    let after = uids(&ns, "");
    assert!(before.iter().all(|uid| after.contains(uid)), "{before:?} {after:?}");
    eventually("depgate to stop following", || ns.list("pods -l depends-on/followed").is_empty());

    // The annotations stay, so they cover the next pods too. A release does not.
    ns.delete_pods("app");
    wait_serving(&ns, &lasting, &["app:1"]);
    ns.assert_pods_gated("release-template");
}

#[test]
fn a_bypass_counts_only_until_its_time() {
    let ns = shared().namespace("lapsing");
    let until = |name: &str, time: &str| {
        deployment(name)
            .after("gone")
            .annotated("depends-on/bypass", "outage")
            .annotated("depends-on/bypass-until", time)
    };
    ns.apply(&[until("lapsed", "2001-01-01T00:00:00Z"), until("current", "2201-01-01T00:00:00+02:00")]).ok();
    ns.assert_no_pods("lapsed");
    ns.wait_rolled_out("deployment/current");
}

#[test]
fn release_can_be_tried_explained_and_made_to_last() {
    let ns = shared().namespace("release-flags");
    set_db(&ns, true);
    ns.apply(&[question("map", "widget/db")]).ok();
    set_db(&ns, false);
    ns.apply(&["once", "lasting"].map(|name| deployment(name).after("widget/db"))).ok();
    ["once", "lasting"].into_iter().for_each(|name| ns.assert_no_pods(name));

    ns.assert_writes_nothing("deployments", ns.cli("release --all --dry-run"));
    let tried = ns.cli("release deployment/once --dry-run").ok().stdout;
    assert_eq!(tried, "Deployment/release-flags/once would be released\n");
    assert_parked(&ns, &["deployment/once", "deployment/lasting"], true);

    ns.cli("release deployment/once").arg("--reason").arg("ticket 42").ok();
    ns.wait_event("once", "Bypassed", "ticket 42");
    ns.cli("release deployment/lasting --for 1h").ok();
    wait_serving(&ns, &["once", "lasting"], &["app:1"]);
    let annotations = ns.get("deployment/lasting")["metadata"]["annotations"].take();
    assert!(annotations["depends-on/bypass"].is_string() && annotations["depends-on/bypass-until"].is_string());

    ns.apply(&["once", "lasting"].map(|name| deployment(name).after("widget/db").image("app:2"))).ok();
    assert_parked(&ns, &["deployment/once"], true);
    wait_serving(&ns, &["lasting"], &["app:2"]);

    // A ConfigMap is never parked, so a bypass that lasts is its only way through.
    let mut values = 2..;
    let mut update =
        || ns.patch("configmap/map", json!({"data": {"key": values.next().unwrap().to_string()}})).finish();
    update().fails(&["TooManyRequests"]);
    ns.cli("release configmap/map --for 1h").ok();
    update().ok();
    ns.cli("release configmap/map --for 1s").ok();
    eventually("the bypass to lapse", || update().stderr.contains("TooManyRequests"));
}
