use super::check;
use crate::state::verdict::State::{Failed, Ready, Waiting};

#[test]
fn a_kind_whose_status_nobody_writes_is_ready_by_existing() {
    check("networking.istio.io/v1", &[("VirtualService", "", Ready), ("Gateway", "status: {}", Ready)]);
    check("security.istio.io/v1beta1", &[("AuthorizationPolicy", "", Ready)]);
    check("metallb.io/v1beta1", &[("IPAddressPool", "status: {assignedIPv4: 0}", Ready)]);
    check("tekton.dev/v1", &[("Task", "", Ready), ("TaskRun", "", Waiting)]);
}

#[test]
fn a_complaint_about_one_still_counts() {
    check("networking.istio.io/v1", &[("VirtualService", "status: {conditions: <Reconciled=False>}", Waiting)]);
    check("metallb.io/v1beta1", &[("BGPPeer", "status: {conditions: <Ready=False/Invalid>}", Failed)]);
}

#[test]
fn a_generation_that_was_dealt_with_may_be_all_that_is_written() {
    let cases = [
        ("DNSEndpoint", "metadata: {generation: 2}", Waiting),
        ("DNSEndpoint", "metadata: {generation: 2}, status: {observedGeneration: 1}", Waiting),
        ("DNSEndpoint", "metadata: {generation: 2}, status: {observedGeneration: 2}", Ready),
    ];
    check("externaldns.k8s.io/v1alpha1", &cases);
}
