//! Services and what leans on them, and the provisos.

use super::{check, check_conditions, object};
use crate::readiness::assess;
use crate::state::verdict::Proviso;
use crate::state::verdict::State::{Ready, Waiting};

#[test]
#[rustfmt::skip]
fn service_waits_for_an_endpoint() {
    check("v1/Service", &[
        ("external name", "spec: {type: ExternalName}", Ready, "exists"),
        ("selector", "spec: {selector: {app: db}}", Waiting, "no ready endpoint"),
        ("no selector", "spec: {}",
            Waiting, "no ready endpoint: it has no selector, so something else must write its endpoints"),
    ]);
}

#[test]
#[rustfmt::skip]
fn one_ready_endpoint_is_enough() {
    check("discovery.k8s.io/v1/EndpointSlice", &[
        ("none", "endpoints: null", Waiting, "no ready endpoint"),
        ("unready", "endpoints: [{addresses: [a], conditions: {ready: false, serving: true}}]",
            Waiting, "no ready endpoint"),
        ("no conditions", "endpoints: [{addresses: [a]}]", Ready, "has a ready endpoint"),
        ("one of two",
            "endpoints: [{addresses: [a], conditions: {ready: false}}, {addresses: [b], \
             conditions: {ready: true}}]",
            Ready, "has a ready endpoint"),
    ]);
    check("v1/Endpoints", &[
        ("ready", "subsets: [{addresses: [{ip: a}]}]", Ready, "has a ready endpoint"),
        ("unready", "subsets: [{notReadyAddresses: [{ip: a}]}]", Waiting, "no ready endpoint"),
    ]);
}

#[test]
#[rustfmt::skip]
fn ways_in_need_an_address() {
    check("networking.k8s.io/v1/Ingress", &[
        ("published", "status: {loadBalancer: {ingress: [{hostname: lb}]}}", Ready, "has an address"),
        ("new", "status: {loadBalancer: {}}",
            Waiting, "no address yet; if its controller publishes none, use for=exists"),
    ]);
    check_conditions("networking.k8s.io/v1/ServiceCIDR", &[
        ("ready", "Ready=True", Ready, "ready"),
        ("new", "", Waiting, "not ready"),
    ]);
}

#[test]
#[rustfmt::skip]
fn webhook_behind_a_service_needs_its_ca_bundle() {
    check("admissionregistration.k8s.io/v1/MutatingWebhookConfiguration", &[
        ("no webhooks", "", Ready, "exists"),
        ("url", "webhooks: [{clientConfig: {url: 'https://example.com'}}]", Ready, "exists"),
        ("no bundle", "webhooks: [{name: a.b.c, clientConfig: {service: {name: s}}}]",
            Waiting, "webhook a.b.c has no CA bundle"),
        ("bundle", "webhooks: [{clientConfig: {caBundle: eA, service: {name: s}}}]",
            Waiting, "its service has no ready endpoint"),
    ]);
}

#[test]
fn provisos_name_the_objects_that_decide() {
    let (claim, webhooks) =
        ("v1/PersistentVolumeClaim", "admissionregistration.k8s.io/v1/ValidatingWebhookConfiguration");
    let hook = |name| format!("{{clientConfig: {{caBundle: eA, service: {{namespace: ns, name: {name}}}}}}}");
    let three_hooks = format!("webhooks: [{}, {}, {}]", hook("a"), hook("b"), hook("a"));
    let one_unsigned = format!("webhooks: [{}, {{clientConfig: {{service: {{name: b}}}}}}]", hook("a"));
    let services = Proviso::Services(vec![("ns".into(), "a".into()), ("ns".into(), "b".into())]);
    let annotated = "metadata: {annotations: {volume.beta.kubernetes.io/storage-class: old}}";
    for (name, type_name, fields, expected) in [
        ("selector", "v1/Service", "spec: {selector: {app: db}}", Some(Proviso::Endpoints)),
        ("no selector", "v1/Service", "", Some(Proviso::Endpoints)),
        ("being deleted", "v1/Service", "metadata: {deletionTimestamp: now}", None),
        ("repeated service", webhooks, &three_hooks, Some(services)),
        ("a bundle is missing", webhooks, &one_unsigned, None),
        ("class", claim, "spec: {storageClassName: local}", Some(Proviso::LateBinding("local".into()))),
        ("class by annotation", claim, annotated, Some(Proviso::LateBinding("old".into()))),
        ("no class", claim, "spec: {storageClassName: ''}", None),
        ("names its volume", claim, "spec: {storageClassName: local, volumeName: pv}", None),
    ] {
        let verdict = assess(&object(type_name, fields), false);
        assert_eq!((verdict.state, verdict.proviso.map(|proviso| *proviso)), (Waiting, expected), "{name}");
    }
}
