//! What holds for every kind, and the functions around `assess`.

use std::borrow::Cow;

use serde_json::json;

use super::{UNOBSERVED, WIDGET, check, object};
use crate::kube::catalog::{declares_status, is_built_in_group};
use crate::readiness::{assess, conditions, needs_only_metadata};
use crate::state::verdict::State::{Ready, Waiting};

#[test]
#[rustfmt::skip]
fn guards_come_before_any_rule() {
    check(WIDGET, &[
        ("deleted", "metadata: {deletionTimestamp: now, labels: {depends-on/parked: 'true'}}",
            Waiting, "being deleted"),
        ("parked, not ready",
            "metadata: {labels: {depends-on/parked: 'true'}}, status: {conditions: [{type: Ready, \
             status: 'True'}]}",
            Waiting, "parked"),
        ("parked, not failed", "metadata: {labels: {depends-on/parked: 'true'}}, status: {phase: Failed}",
            Waiting, "parked"),
        ("stale", "metadata: {generation: 2}, status: {observedGeneration: 1, phase: Failed}", Waiting, UNOBSERVED),
        ("stale as a string", "metadata: {generation: 2}, status: {observedGeneration: '1', phase: Ready}",
            Waiting, UNOBSERVED),
        ("never observed", "metadata: {generation: 2}, status: {observedGeneration: -1, phase: Ready}",
            Waiting, UNOBSERVED),
        ("current", "metadata: {generation: 2}, status: {observedGeneration: 2, phase: Ready}",
            Ready, "its phase is Ready"),
        ("a hash", "metadata: {generation: 2}, status: {observedGeneration: 1f6c, phase: Ready}",
            Ready, "its phase is Ready"),
    ]);
    check("v1/ConfigMap", &[
        ("exists", "metadata: {deletionTimestamp: null}", Ready, "exists"),
        ("deleted", "metadata: {deletionTimestamp: now}", Waiting, "being deleted"),
    ]);
}

#[test]
fn kind_that_declares_no_status_is_ready_unless_it_has_one() {
    for (fields, if_declared, if_not) in [
        ("", Waiting, Ready),
        ("status: {}", Waiting, Ready),
        ("status: {observedGeneration: 1}", Waiting, Ready),
        ("status: {conditions: []}", Waiting, Ready),
        ("status: {phase: Pending}", Waiting, Waiting),
    ] {
        let state = |declared| assess(&object(WIDGET, fields), declared).state;
        assert_eq!((state(true), state(false)), (if_declared, if_not), "{fields}");
    }
}

#[test]
fn crd_version_declares_status_by_subresource_or_schema() {
    assert!(declares_status(&json!({"subresources": {"status": {}}})));
    assert!(declares_status(&json!({"schema": {"openAPIV3Schema": {"properties": {"status": {}}}}})));
    assert!(!declares_status(&json!({"subresources": {"scale": {}}, "schema": {"openAPIV3Schema": {}}})));
}

#[test]
fn stale_conditions_are_left_out() {
    let mut widget = json!({"metadata": {"generation": 2}, "status": {"conditions": [
        {"type": "Old", "status": "True", "observedGeneration": 1},
        {"type": "New", "status": "False", "observedGeneration": 2},
        {"type": "Undated", "status": true},
        {"status": "True"},
    ]}});
    assert_eq!(conditions(&widget), [("New".into(), "False".into()), ("Undated".into(), "True".into())]);
    widget["status"]["observedGeneration"] = 1.into();
    assert_eq!(conditions(&widget), [("New".into(), "False".into())]);
}

#[test]
fn metadata_is_enough_only_where_existing_is() {
    for (group, kind, built_in, metadata_only) in [
        ("", "Secret", true, true),
        ("rbac.authorization.k8s.io", "Role", true, true),
        ("", "Endpoints", true, false),
        ("discovery.k8s.io", "EndpointSlice", true, false),
        ("storage.k8s.io", "StorageClass", true, false),
        ("admissionregistration.k8s.io", "MutatingWebhookConfiguration", true, false),
        ("gateway.networking.k8s.io", "Gateway", false, false),
        ("snapshot.storage.k8s.io", "VolumeSnapshot", false, false),
        ("example.com", "Secret", false, false),
    ] {
        assert_eq!((is_built_in_group(group), needs_only_metadata(group, kind)), (built_in, metadata_only), "{kind}");
    }
}

#[test]
fn quoted_message_is_cut_to_one_short_line() {
    let mut widget = object(WIDGET, "status: {phase: Failed}");
    widget["status"]["message"] = "é\n\u{1b}".repeat(500).into();
    let reason = assess(&widget, true).reason;
    assert!(reason.starts_with("its phase is Failed: é é") && reason.ends_with('…'), "{reason}");
    assert_eq!(reason.chars().count(), 200);
}

#[test]
fn fixed_reason_takes_no_memory() {
    for type_name in ["v1/Secret", "v1/Node", "v1/Service", WIDGET] {
        assert!(matches!(assess(&object(type_name, ""), true).reason, Cow::Borrowed(_)), "{type_name}");
    }
}

#[test]
fn object_without_a_type_is_not_taken_for_a_core_kind() {
    assert_eq!(assess(&json!({"kind": "Widget"}), false).state, Waiting);
}
