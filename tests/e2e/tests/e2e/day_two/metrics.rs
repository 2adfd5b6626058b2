//! The gauges that let an alert name the namespace.

use std::collections::BTreeSet;

use depgate_e2e::manifests::*;
use depgate_e2e::*;
use serde_json::json;

const NAMED: usize = 20;

#[test]
fn gauges_name_a_limited_number_of_namespaces_and_still_count_everything() {
    let cluster = Cluster::start(None, &[]);
    let metric = |name: &str, label: &str| cluster.depgate().metric(name, label).unwrap();
    let namespaces_of = |name: &str| -> BTreeSet<String> {
        let (text, prefix) = (cluster.depgate().ops_get("/metrics").1, format!("depgate_{name}{{"));
        let namespace = |line: &str| Some(line.split_once("namespace=\"")?.1.split_once('"')?.0.to_owned());
        text.lines().filter(|line| line.starts_with(&prefix)).filter_map(namespace).collect()
    };
    let ns = cluster.namespace("first");
    ns.apply(&[deployment("app").after("cm/go").annotated("depends-on/timeout", "1s")]).ok();
    eventually("the deadline to show", || {
        metric("parked_namespace_objects", r#"namespace="first",state="timed_out""#) == 1.0
    });
    eventually("the wait to show", || metric("parked_namespace_oldest_seconds", r#"namespace="first""#) >= 1.0);
    assert_eq!(metric("timeouts_total", r#"action="wait""#), 1.0);
    ns.apply(&[config_map("go")]).ok();
    eventually("the namespace to be dropped", || metric("parked_namespace_objects", r#"namespace="first""#) == 0.0);

    let tenant = |number: usize| {
        let name = format!("tenant-{number}");
        let app = deployment("app").after("gone").with(json!({"metadata": {"namespace": name}}));
        [object("v1", "Namespace", &name, json!({})), app]
    };
    cluster.kubectl("create").objects(&(0..NAMED + 3).flat_map(tenant).collect::<Vec<_>>()).ok();
    eventually("all to be counted", || metric("parked_namespace_objects", r#"state="waiting""#) == (NAMED + 3) as f64);
    assert_eq!(metric("parked_namespace_objects", r#"namespace="(other)""#), 3.0);
    for name in ["parked_namespace_objects", "parked_namespace_oldest_seconds"] {
        let namespaces = namespaces_of(name);
        assert!(namespaces.len() == NAMED + 1 && namespaces.contains("(other)"), "{name}: {namespaces:?}");
    }
}
