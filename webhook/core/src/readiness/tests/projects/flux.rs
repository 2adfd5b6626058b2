use super::check;
use crate::state::verdict::State::{Failed, Ready, Waiting};

#[test]
#[rustfmt::skip]
fn sources_are_ready_by_a_fresh_condition() {
    check("source.toolkit.fluxcd.io/v1", &[
        ("GitRepository", "metadata: {generation: 2}, status: {conditions: <Ready=True@2>}", Ready),
        ("GitRepository", "metadata: {generation: 2}, status: {conditions: <Ready=True@1 Stalled=True@1>}", Waiting),
        ("GitRepository", "spec: {suspend: true}, status: {conditions: <Ready=True>}", Waiting),
        ("Bucket", "status: {conditions: <Ready=False/BucketOperationFailed Reconciling=True>}", Waiting),
        ("HelmChart", "status: {conditions: <Ready=False Stalled=True>}", Failed),
        ("HelmRepository", "spec: {type: oci}", Ready),
        ("HelmRepository", "spec: {type: default}", Waiting),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_release_fails_when_its_retries_run_out() {
    check("helm.toolkit.fluxcd.io/v2", &[
        ("HelmRelease", "status: {conditions: <Ready=True Released=True>}", Ready),
        ("HelmRelease", "status: {conditions: <Ready=False Stalled=True/RetriesExceeded>}", Failed),
    ]);
}

#[test]
#[rustfmt::skip]
fn new_alerts_are_ready_by_existing() {
    check("notification.toolkit.fluxcd.io/v1beta3", &[
        ("Alert", "spec: {}", Ready),
        ("Provider", "spec: {suspend: true}", Waiting),
    ]);
}

#[test]
#[rustfmt::skip]
fn old_alerts_have_a_status() {
    check("notification.toolkit.fluxcd.io/v1beta2", &[
        ("Alert", "spec: {}", Waiting),
        ("Provider", "status: {conditions: <Ready=True>}", Ready),
    ]);
}
