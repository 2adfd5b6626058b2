use super::check;
use crate::state::verdict::State::{Failed, Ready, Waiting};

#[test]
fn not_ready_is_a_failure_after_creation() {
    let cases = [
        ("Kafka", "", Waiting),
        ("Kafka", "status: {conditions: <Warning=True Ready=True>}", Ready),
        ("Kafka", "status: {conditions: <NotReady=True/Creating>}", Waiting),
        ("KafkaUser", "status: {conditions: <NotReady=True/InvalidResourceException>}", Failed),
        ("KafkaTopic", "status: {conditions: <ReconciliationPaused=True>}", Waiting),
        ("KafkaRebalance", "status: {conditions: <ProposalReady=True>}", Waiting),
        ("KafkaConnector", "status: {conditions: <Ready=True>, connectorStatus: {tasks: [{state: RUNNING}]}}", Ready),
        (
            "KafkaConnector",
            "status: {conditions: <Ready=True>, connectorStatus: {connector: {state: PAUSED}}}",
            Waiting,
        ),
        ("KafkaNodePool", "spec: {replicas: 3}, status: {clusterId: a, replicas: 3}", Ready),
        ("KafkaNodePool", "spec: {replicas: 3}, status: {replicas: 3}", Waiting),
    ];
    check("kafka.strimzi.io/v1beta2", &cases);
}

#[test]
fn a_pod_set_counts_its_pods() {
    let cases = [
        ("StrimziPodSet", "status: {pods: 2, readyPods: 2, currentPods: 2}", Ready),
        ("StrimziPodSet", "status: {pods: 2, readyPods: 2, currentPods: 1}", Waiting),
    ];
    check("core.strimzi.io/v1beta2", &cases);
}
