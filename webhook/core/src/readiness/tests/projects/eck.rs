use super::check;
use crate::state::verdict::State::{Failed, Ready, Waiting};

#[test]
fn elasticsearch_is_green_unless_it_has_one_node() {
    let cases = [
        ("Elasticsearch", "", Waiting),
        ("Elasticsearch", "status: {phase: Ready, health: green}", Ready),
        ("Elasticsearch", "status: {phase: MigratingData, health: green}", Waiting),
        ("Elasticsearch", "spec: {nodeSets: [{count: 3}]}, status: {phase: Ready, health: yellow}", Waiting),
        ("Elasticsearch", "spec: {nodeSets: [{count: 1}]}, status: {phase: Ready, health: yellow}", Ready),
        ("Elasticsearch", "spec: {version: 9.1.0}, status: {phase: Ready, health: green, version: 9.0.0}", Waiting),
        ("Elasticsearch", "status: {phase: Invalid}", Failed),
    ];
    check("elasticsearch.k8s.elastic.co/v1", &cases);
}

#[test]
fn applications_are_green_with_every_node() {
    let cases = [
        ("Kibana", "spec: {count: 2}, status: {health: green, availableNodes: 2}", Ready),
        ("Kibana", "spec: {count: 2}, status: {health: green, availableNodes: 1}", Waiting),
        ("Kibana", "status: {health: red}", Waiting),
    ];
    check("kibana.k8s.elastic.co/v1", &cases);
}

#[test]
fn a_policy_has_a_phase() {
    let cases = [
        ("StackConfigPolicy", "status: {phase: Ready}", Ready),
        ("StackConfigPolicy", "status: {phase: Conflict}", Failed),
    ];
    check("stackconfigpolicy.k8s.elastic.co/v1alpha1", &cases);
}
