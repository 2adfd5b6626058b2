use super::check;
use crate::state::verdict::State::{Failed, Ready, Waiting};

#[test]
fn managed_resources_must_be_ready_and_synced() {
    let cases = [
        ("Bucket", "", Waiting),
        ("Bucket", "status: {conditions: <Ready=True Synced=True>}", Ready),
        ("Bucket", "status: {conditions: <Ready=False/Creating Synced=True>}", Waiting),
        ("Bucket", "status: {conditions: <Ready=True Synced=False/ReconcileError>}", Failed),
        ("Bucket", "status: {conditions: <Ready=True Synced=False/ReconcilePaused>}", Waiting),
        ("Bucket", "status: {conditions: <Ready=True Synced=True LastAsyncOperation=False>}", Failed),
        ("Bucket", "metadata: {generation: 2}, status: {conditions: <Ready=True@1 Synced=True@1>}", Waiting),
        ("Bucket", "metadata: {generation: 2}, status: {conditions: <Ready=True@1 Synced=True@2>}", Ready),
        (
            "Bucket",
            "metadata: {annotations: {crossplane.io/paused: 'true'}}, status: {conditions: <Ready=True>}",
            Waiting,
        ),
        ("ProviderConfig", "", Ready),
        ("ProviderConfig", "status: {conditions: <Ready=False>}", Waiting),
    ];
    check("s3.aws.upbound.io/v1beta1", &cases);
    check("sql.crossplane.io/v1alpha1", &cases);
}

#[test]
fn packages_must_be_installed_and_healthy() {
    let cases = [
        ("Provider", "", Waiting),
        ("Provider", "status: {conditions: <Installed=True Healthy=True>}", Ready),
        ("Provider", "metadata: {generation: 2}, status: {conditions: <Installed=True@1 Healthy=True@1>}", Waiting),
        ("Function", "status: {conditions: <Installed=True Healthy=False>}", Waiting),
        ("ProviderRevision", "status: {conditions: <Healthy=True>}", Ready),
        ("ProviderRevision", "spec: {desiredState: Inactive}, status: {conditions: <Healthy=True>}", Waiting),
        ("ProviderRevision", "status: {conditions: <RevisionHealthy=True>}", Waiting),
        ("ProviderRevision", "status: {conditions: <RevisionHealthy=True RuntimeHealthy=True>}", Ready),
        ("ConfigurationRevision", "status: {conditions: <RevisionHealthy=True>}", Ready),
        ("DeploymentRuntimeConfig", "", Ready),
    ];
    check("pkg.crossplane.io/v1", &cases);
}

#[test]
fn definitions_must_be_served() {
    let cases = [
        ("CompositeResourceDefinition", "status: {conditions: <Established=True>}", Ready),
        (
            "CompositeResourceDefinition",
            "spec: {claimNames: {kind: A}}, status: {conditions: <Established=True>}",
            Waiting,
        ),
        ("Composition", "", Ready),
        ("CompositionRevision", "status: {conditions: <ValidPipeline=False>}", Waiting),
    ];
    check("apiextensions.crossplane.io/v1", &cases);
}
