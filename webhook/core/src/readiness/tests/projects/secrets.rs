use super::check;
use crate::state::verdict::State::{Failed, Ready, Waiting};

#[test]
#[rustfmt::skip]
fn an_external_secret_is_synced_at_its_generation() {
    check("external-secrets.io/v1", &[
        ("ExternalSecret", "metadata: {generation: 2}, status: {syncedResourceVersion: 2-ab, conditions: <Ready=True>}", Ready),
        ("ExternalSecret", "metadata: {generation: 2}, status: {syncedResourceVersion: 1-ab, conditions: <Ready=True>}", Waiting),
        ("ExternalSecret", "metadata: {generation: 2}, spec: {refreshPolicy: CreatedOnce}, status: {syncedResourceVersion: 1-ab, conditions: <Ready=True>}", Ready),
        ("ExternalSecret", "status: {conditions: <Ready=True/SecretDeleted>}", Waiting),
        ("SecretStore", "status: {conditions: <Ready=False/InvalidProviderConfig>}", Waiting),
        ("ClusterExternalSecret", "status: {conditions: <Ready=True>}", Ready),
        ("ClusterExternalSecret", "status: {failedNamespaces: [{namespace: a}], conditions: <Ready=True>}", Waiting),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_generator_is_ready_by_existing() {
    check("generators.external-secrets.io/v1alpha1", &[
        ("Password", "spec: {}", Ready),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_sealed_secret_is_unsealed() {
    check("bitnami.com/v1alpha1", &[
        ("SealedSecret", "status: {conditions: <Synced=True>}", Ready),
        ("SealedSecret", "status: {conditions: <Synced=False>}", Failed),
        ("SealedSecret", "spec: {}", Waiting),
    ]);
}
