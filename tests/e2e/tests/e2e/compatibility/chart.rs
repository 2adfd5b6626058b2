//! The chart's values.

use depgate_e2e::deploy::{OWN_NAMESPACE, render};
use depgate_e2e::*;
use serde_json::Value;

use super::text;

/// The kinds that a value switches on or off.
const OPTIONAL: [&str; 6] =
    ["Certificate", "FlowSchema", "NetworkPolicy", "PodDisruptionBudget", "PrometheusRule", "ServiceMonitor"];

fn leaves(value: &Value) -> Vec<String> {
    match value {
        Value::Object(fields) => fields.values().flat_map(leaves).collect(),
        Value::Array(items) => items.iter().flat_map(leaves).collect(),
        Value::String(text) => vec![text.clone()],
        other => vec![other.to_string()],
    }
}

/// Renders a file, and asserts that each of its values shows and that exactly these optional kinds are there.
fn rendered(file: &str, kinds: &[&str]) -> Vec<Value> {
    let output = render(OWN_NAMESPACE, text(file)).ok().stdout;
    let values = leaves(&serde_saphyr::from_str(&text(file)).unwrap());
    assert!(!values.is_empty());
    values.iter().for_each(|value| assert_has(&output, value));
    let objects: Vec<Value> = serde_saphyr::from_multiple(&output).unwrap();
    let is_there = |kind: &&str| objects.iter().any(|object| object["kind"] == *kind);
    assert_eq!(OPTIONAL.into_iter().filter(is_there).collect::<Vec<_>>(), kinds);
    objects
}

#[test]
fn the_chart_renders_every_value() {
    rendered("values-other.yaml", &OPTIONAL[..1]);
    let objects = rendered("values.yaml", &OPTIONAL[1..]);
    let first = |pointer: &str| objects.iter().find_map(|object| object.pointer(pointer)).unwrap();
    // These numbers are short enough to be in the text by chance.
    assert_eq!(first("/spec/replicas"), 7);
    assert_has(&first("/spec/template/spec/containers/0/args").to_string(), "--webhook-timeout=17");
    let config = |text: &str| serde_saphyr::from_str::<Value>(text).unwrap();
    let mounted = config(first("/data/config.yaml").as_str().unwrap());
    super::output::assert_kept("config", &config(&text("config.yaml")), &mounted);
}
