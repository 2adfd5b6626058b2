use super::check;
use crate::state::verdict::State::{Failed, Ready, Waiting};

#[test]
fn ready_alone_decides() {
    let cases = [
        ("Service", "", Waiting),
        ("Service", "status: {conditions: <Ready=Unknown RoutesReady=True>}", Waiting),
        ("Service", "status: {conditions: <Ready=False/RevisionMissing>}", Failed),
        ("Revision", "status: {conditions: <Ready=True Active=False/NoTraffic>}", Ready),
    ];
    check("serving.knative.dev/v1", &cases);
}

#[test]
fn the_operator_waits_for_its_deployments() {
    let cases = [
        ("KnativeServing", "status: {conditions: <Ready=True InstallSucceeded=True>}", Ready),
        ("KnativeServing", "status: {conditions: <Ready=False/NotReady InstallSucceeded=True>}", Waiting),
        ("KnativeEventing", "status: {conditions: <Ready=False/Error InstallSucceeded=False>}", Failed),
    ];
    check("operator.knative.dev/v1beta1", &cases);
}
