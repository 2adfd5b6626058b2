//! Readiness rules from the configuration file.

use depgate_e2e::manifests::*;
use depgate_e2e::*;
use serde_json::json;

fn rule(current: &str) -> String {
    format!(
        "readiness:\n- apiVersion: example.com/v1\n  kind: Widget\n  current: {current}\n  failed: status.color == 'red'\n"
    )
}

#[test]
fn rules_are_reloaded_and_a_bad_file_leaves_the_old_ones() {
    let cluster = Cluster::start(Some(&rule("status.color == 'green'")), &[]);
    let ns = cluster.namespace("rules");
    let colored = |name: &str| widget(name, true).with(json!({"status": {"color": name}}));
    ns.apply(&[colored("green"), colored("blue"), colored("red"), widget("blank", true)]).ok();
    ns.apply(&[question("a", "widget/green"), pod("app").after("widget/blue")]).ok();
    ns.apply(&[question("b", "widget/red")]).fails(&["Widget/rules/red: failed: "]);
    ns.apply(&[question("b", "widget/blank")]).fails(&["status.color"]);

    let refusal = cluster.reconfigure(&rule("status.color =="));
    assert!(refusal.contains("configuration refused") && refusal.contains("line 4"), "{refusal}");
    ns.apply(&[question("c", "widget/green")]).ok();

    assert_has(&cluster.reconfigure(&rule("1 / size(status.conditions.filter(c, false)) == 1")), "reloaded");
    ns.apply(&[question("d", "widget/green")]).fails(&["TooManyRequests", "rule", "zero"]);
    ns.apply(&[question("d", "configmap/a")]).ok();
    assert!(is_parked(&ns.get("pod/app")));

    cluster.reconfigure(&rule("status.color == 'blue'"));
    ns.wait_released("pod/app");

    cluster.reconfigure("excludeNamespaces: [rules]");
    eventually("the webhooks to follow", || ns.apply(&[question("e", "gone")]).finish().code == Some(0));
}
