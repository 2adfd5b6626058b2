use super::check;
use crate::state::verdict::State::{Failed, Ready, Waiting};

#[test]
fn a_cluster_needs_its_phase_and_every_instance() {
    let cases = [
        ("Cluster", "", Waiting),
        ("Cluster", "spec: {instances: 2}, status: {phase: Cluster in healthy state, readyInstances: 2}", Ready),
        ("Cluster", "spec: {instances: 3}, status: {phase: Cluster in healthy state, readyInstances: 2}", Waiting),
        (
            "Cluster",
            "metadata: {annotations: {cnpg.io/hibernation: 'on'}}, status: {phase: Cluster in healthy state}",
            Waiting,
        ),
        ("Cluster", "status: {phase: Failing over, readyInstances: 1}", Waiting),
        ("Cluster", "status: {phase: Unable to create required cluster objects}", Failed),
    ];
    check("postgresql.cnpg.io/v1", &cases);
}

#[test]
fn other_kinds_have_a_field_each() {
    let cases = [
        ("Database", "status: {applied: true}", Ready),
        ("Database", "status: {applied: false}", Waiting),
        ("Backup", "status: {phase: completed}", Ready),
        ("Backup", "status: {phase: running}", Waiting),
        ("Backup", "status: {phase: failed}", Failed),
        ("ScheduledBackup", "status: {lastCheckTime: now}", Ready),
        ("ScheduledBackup", "spec: {suspend: true}, status: {lastCheckTime: now}", Waiting),
        ("Pooler", "spec: {instances: 2}, status: {instances: 2}", Ready),
        ("Pooler", "spec: {instances: 2}, status: {instances: 1}", Waiting),
        ("ImageCatalog", "", Ready),
    ];
    check("postgresql.cnpg.io/v1", &cases);
}
