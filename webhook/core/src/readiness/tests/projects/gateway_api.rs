use super::check;
use crate::state::verdict::State::{Failed, Ready, Waiting};

#[test]
#[rustfmt::skip]
fn every_listener_and_parent_counts() {
    check("gateway.networking.k8s.io/v1", &[
        ("GatewayClass", "status: {conditions: <Accepted=True>}", Ready),
        ("GatewayClass", "status: {conditions: <Accepted=False/InvalidParameters>}", Failed),
        ("Gateway", "status: {conditions: <Accepted=True>}", Waiting),
        ("Gateway", "status: {conditions: <Programmed=True>, listeners: [{name: a, conditions: <Conflicted=False>}]}", Ready),
        ("Gateway", "status: {conditions: <Programmed=True>, listeners: [{name: a, conditions: <ResolvedRefs=False>}]}", Waiting),
        ("HTTPRoute", "spec: {parentRefs: [{name: a}]}, status: {parents: [{parentRef: {name: a}, conditions: <Accepted=True>}]}", Ready),
        ("HTTPRoute", "spec: {parentRefs: [{name: a}, {name: b}]}, status: {parents: [{parentRef: {name: a}, conditions: <Accepted=True>}]}", Waiting),
        ("HTTPRoute", "metadata: {generation: 2}, spec: {parentRefs: [{name: a}]}, status: {parents: [{parentRef: {name: a}, conditions: <Accepted=True@1>}]}", Waiting),
        ("HTTPRoute", "metadata: {generation: 2}, spec: {parentRefs: [{name: a}]}, status: {parents: [{parentRef: {name: a}, conditions: <Accepted=True@2>}, {parentRef: {name: b}, conditions: <Accepted=False@1>}]}", Ready),
        ("HTTPRoute", "spec: {parentRefs: [{name: a, sectionName: b}, {name: a, sectionName: c}]}, status: {parents: [{parentRef: {name: a, sectionName: b}, conditions: <Accepted=True>}, {parentRef: {name: a, sectionName: c}, conditions: <Accepted=False>}]}", Waiting),
        ("GRPCRoute", "spec: {parentRefs: [{name: a}]}, status: {parents: [{parentRef: {name: a}, conditions: <Accepted=True ResolvedRefs=False>}]}", Waiting),
        ("BackendTLSPolicy", "status: {ancestors: [{conditions: <Accepted=True>}]}", Ready),
        ("BackendTLSPolicy", "status: {ancestors: []}", Waiting),
        ("ReferenceGrant", "spec: {}", Ready),
    ]);
}
