use super::check;
use crate::state::verdict::State::{Failed, Ready, Waiting};

#[test]
#[rustfmt::skip]
fn clusters_and_machines_are_up() {
    check("cluster.x-k8s.io/v1beta2", &[
        ("Cluster", "status: {phase: Provisioned, conditions: <Available=True RollingOut=False Paused=False>}", Ready),
        ("Cluster", "status: {phase: Provisioned, conditions: <Available=False>}", Waiting),
        ("Cluster", "status: {phase: Failed}", Failed),
        ("Machine", "status: {phase: Running, conditions: <Ready=True>}", Ready),
        ("Machine", "status: {phase: Provisioned, conditions: <Ready=True>}", Waiting),
        ("MachineDeployment", "status: {phase: Running, observedGeneration: 1, replicas: 1, readyReplicas: 1, upToDateReplicas: 1}", Ready),
        ("MachineDeployment", "status: {phase: Running, observedGeneration: 1, replicas: 1, readyReplicas: 1, upToDateReplicas: 0}", Waiting),
        ("MachineSet", "spec: {replicas: 0}, status: {observedGeneration: 1}", Ready),
        ("MachinePool", "spec: {replicas: 2}, status: {phase: Running, observedGeneration: 1, replicas: 1, readyReplicas: 1}", Waiting),
        ("MachineHealthCheck", "status: {observedGeneration: 1, expectedMachines: 2, currentHealthy: 1}", Waiting),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_control_plane_has_all_its_machines() {
    check("controlplane.cluster.x-k8s.io/v1beta1", &[
        ("KubeadmControlPlane", "status: {observedGeneration: 1, replicas: 1, readyReplicas: 1, updatedReplicas: 1, conditions: <Ready=True Available=True>}", Ready),
        ("KubeadmControlPlane", "status: {observedGeneration: 1, replicas: 1, readyReplicas: 1, updatedReplicas: 1, conditions: <Ready=False Available=True>}", Waiting),
    ]);
}

#[test]
#[rustfmt::skip]
fn only_templates_are_ready_by_existing() {
    check("infrastructure.cluster.x-k8s.io/v1beta1", &[
        ("DockerMachineTemplate", "spec: {}", Ready),
        ("DockerMachine", "spec: {}", Waiting),
        ("DockerMachine", "status: {ready: true}", Ready),
    ]);
}
