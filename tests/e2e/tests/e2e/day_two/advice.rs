//! Each warning and refusal ends with a command that gets through.

use depgate_e2e::manifests::*;
use depgate_e2e::*;
use serde_json::{Value, json};

use super::set_db;

/// Asserts that what a client printed ends with `command`, and runs that.
#[track_caller]
fn follow(ns: &Namespace<'_>, told: &Finished, command: &str) {
    assert!(told.stderr.trim_end().trim_end_matches('`').ends_with(command), "expected {command:?} last in {told:#?}");
    let (program, arguments) = command.split_once(' ').unwrap();
    let run = if program == "kubectl" { ns.cluster.kubectl(arguments) } else { ns.cluster.cli(arguments) };
    run.ok();
}

#[test]
fn the_command_that_ends_a_warning_or_a_refusal_gets_through() {
    let ns = shared().namespace("follow");
    let parked = ns.apply(&[deployment("app").after("gone")]).ok();
    follow(&ns, &parked, "depgate release deployment/app -n follow");
    ns.wait_rolled_out("deployment/app");

    set_db(&ns, true);
    ns.apply(&[widget("custom", true).after("db").mode("deny"), config_map("a"), config_map("b").after("a")]).ok();
    set_db(&ns, false);
    let update = || ns.patch("widget/custom", json!({"spec": {"size": 2}}));
    follow(&ns, &update().fails(&["Warming"]), "depgate release widget.example.com/custom -n follow --for 10m");
    update().ok();

    let close_the_loop = || ns.patch("configmap/a", json!({"data": {"key": "2"}}).after("b"));
    follow(&ns, &close_the_loop().fails(&["dependency cycle"]), "depgate release configmap/a -n follow --for 10m");
    close_the_loop().ok();

    let created = deployment("denied").after("gone").mode("deny");
    let refusal = ns.apply(std::slice::from_ref(&created)).fails(&["depends-on/bypass"]).stderr;
    assert!(!refusal.contains("on the workload"), "{refusal}");
    let bypassed = ns.kubectl("annotate --local depends-on/bypass=REASON -o json").objects(&[created]).json();
    ns.apply(&[bypassed]).ok();

    ns.apply(&[config_map("kept"), question("keeper", "kept").annotated("depends-on/when", "delete")]).ok();
    eventually("the protection", || ns.kubectl("delete cm/kept --dry-run=server").ok().stderr.contains("keeper"));
    let refused = ns.kubectl("delete cm/kept").fails(&["TooManyRequests"]);
    follow(&ns, &refused, "kubectl annotate configmap/kept -n follow depends-on/bypass=REASON");
    ns.kubectl("delete cm/kept").ok();
}

#[test]
fn a_switch_that_stops_the_running_version_is_named_with_the_way_to_avoid_it() {
    const HOLD: &str = "depends-on/mode: hold";
    let ns = shared().namespace("stops");
    shared().install(&crd("argoproj.io", "CronWorkflow"));
    let cron = |schedule: &str| -> Value {
        object("argoproj.io/v1", "CronWorkflow", "cron", json!({"spec": {"schedule": schedule}})).after("widget/db")
    };
    set_db(&ns, true);
    ns.apply(&[cron("0 0 29 2 *")]).ok();
    ns.kubectl("delete widget/db").ok();

    assert_has(&ns.apply(&[cron("1 0 29 2 *")]).ok().stderr, HOLD);
    ns.wait_event("cron", "Parked", HOLD);
    let plan = ns.cli("plan").objects(&[widget("db", true), cron("1 0 29 2 *")]).ok();
    assert_has(&format!("{}{}", plan.stdout, plan.stderr), HOLD);
}
