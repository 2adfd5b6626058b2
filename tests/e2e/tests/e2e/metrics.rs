//! `/metrics`.

use depgate_e2e::manifests::*;
use depgate_e2e::*;

#[test]
fn metrics_follow_what_is_held_parked_and_watched_and_name_no_object() {
    let cluster = Cluster::start(Some("{}"), &[]);
    let ns = cluster.namespace("measured");
    let scrape = || cluster.depgate().ops_get("/metrics").1;
    let value = |series: &str| {
        let prefix = format!("depgate_{series} ");
        scrape().lines().find_map(|line| line.strip_prefix(&prefix)?.parse::<f64>().ok())
    };
    let reaches = |series: &str, expected: f64| eventually(series, || value(series) == Some(expected));

    ns.apply(&[widget("db", false), pod("app").after("widget/db")]).ok();
    ns.apply(&[question("denied", "widget/db"), question("refused", "a b")]).fails(&["Forbidden"]);
    let held = ns.apply(&[config_map("held").after("widget/db")]).start();
    reaches("held_requests", 1.0);
    reaches(r#"parked_objects{state="waiting"}"#, 1.0);
    eventually("the wait to show", || value("parked_oldest_seconds") >= Some(1.0));
    for labels in
        [r#"step="mutate",decision="parked""#, r#"step="hold",decision="refused""#, r#"step="hold",decision="denied""#]
    {
        reaches(&format!("admission_decisions_total{{{labels}}}"), 1.0);
    }

    ns.apply(&[widget("db", true)]).ok();
    held.finish().ok();
    reaches("held_requests", 0.0);
    reaches("parked_duration_seconds_count", 1.0);
    reaches(r#"parked_objects{state="waiting"}"#, 0.0);
    reaches("leader", 1.0);
    assert!(value(r#"admission_duration_seconds_count{step="hold"}"#) >= Some(3.0));
    assert!(value("certificate_expiry_timestamp_seconds") > Some(1.7e9));
    cluster.reconfigure("nonsense: 1");
    reaches("config_valid", 0.0);

    reaches(r#"watches{health="broken"}"#, 0.0);
    cluster.proxy.cut();
    reaches(r#"watches{health="live"}"#, 0.0);
    let text = scrape();
    let may_name_a_namespace = |line: &str| line.starts_with("depgate_parked_namespace_");
    assert!(text.lines().all(|line| may_name_a_namespace(line) || !line.contains("measured")), "{text}");
    assert!(!text.contains("idget"), "{text}");
}
