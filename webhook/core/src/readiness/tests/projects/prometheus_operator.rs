use super::check;
use crate::state::verdict::State::{Failed, Ready, Waiting};

#[test]
fn workloads_must_be_available_and_settings_not_rejected() {
    let cases = [
        ("Prometheus", "", Waiting),
        ("Prometheus", "metadata: {generation: 2}, status: {conditions: <Available=True@2 Reconciled=True@2>}", Ready),
        (
            "Prometheus",
            "metadata: {generation: 2}, status: {conditions: <Available=True@1 Reconciled=True@1>}",
            Waiting,
        ),
        ("Alertmanager", "status: {conditions: <Available=Degraded Reconciled=True>}", Waiting),
        ("ThanosRuler", "status: {conditions: <Available=True Reconciled=False>}", Failed),
        ("PrometheusRule", "", Ready),
        ("ServiceMonitor", "status: {bindings: [{name: a, conditions: <Accepted=True>}]}", Ready),
        ("PodMonitor", "status: {bindings: [{name: a, conditions: <Accepted=False>}]}", Failed),
    ];
    check("monitoring.coreos.com/v1", &cases);
}
