use super::check;
use crate::state::verdict::State::{Failed, Ready, Waiting};

#[test]
#[rustfmt::skip]
fn a_valid_certificate_is_ready_while_it_renews() {
    check("cert-manager.io/v1", &[
        ("Certificate", "status: {conditions: <Ready=True Issuing=True/Renewing>}", Ready),
        ("Certificate", "status: {conditions: <Ready=True Issuing=False/Failed>}", Ready),
        ("Certificate", "status: {conditions: <Ready=False Issuing=False/Failed>}", Failed),
        ("Certificate", "metadata: {generation: 2}, status: {conditions: <Ready=True@1>}", Waiting),
        ("Issuer", "status: {conditions: <Ready=False/ErrGetKeyPair>}", Waiting),
        ("ClusterIssuer", "status: {conditions: <Ready=True>}", Ready),
        ("CertificateRequest", "status: {conditions: <Approved=True>}", Waiting),
        ("CertificateRequest", "status: {conditions: <Denied=True>}", Failed),
    ]);
}

#[test]
#[rustfmt::skip]
fn an_order_is_done_when_valid() {
    check("acme.cert-manager.io/v1", &[
        ("Order", "status: {state: ready}", Waiting),
        ("Order", "status: {state: valid}", Ready),
        ("Challenge", "status: {state: expired}", Failed),
    ]);
}
