//! Storage, control plane, policy and request kinds.

use super::{check, check_conditions, object};
use crate::readiness::binds_late;
use crate::state::verdict::State::{Failed, Ready, Waiting};

#[test]
#[rustfmt::skip]
fn storage_is_ready_once_usable() {
    check("v1/PersistentVolumeClaim", &[
        ("bound", "status: {phase: Bound}", Ready, "bound"),
        ("pending", "status: {phase: Pending}", Waiting, "not bound"),
        ("lost", "status: {phase: Lost}", Failed, "its volume is lost"),
    ]);
    check("v1/PersistentVolume", &[
        ("free", "status: {phase: Available}", Ready, "available"),
        ("bound", "status: {phase: Bound}", Ready, "bound"),
        ("new", "", Waiting, "pending"),
        ("released", "status: {phase: Released}", Waiting, "released by its claim and not reclaimed"),
        ("failed", "status: {phase: Failed, message: not recycled}", Failed, "failed: not recycled"),
    ]);
    check("storage.k8s.io/v1/StorageClass", &[
        ("any", "", Ready, "exists"),
    ]);
    check("storage.k8s.io/v1/VolumeAttachment", &[
        ("attached", "status: {attached: true}", Ready, "attached"),
        ("retrying", "status: {attached: false, attachError: {message: busy}}", Waiting, "not attached: busy"),
    ]);
}

#[test]
#[rustfmt::skip]
fn control_plane_kinds_follow_their_own_signal() {
    check("v1/Namespace", &[
        ("active", "status: {phase: Active}", Ready, "active"),
        ("terminating", "status: {phase: Terminating}", Waiting, "being deleted"),
    ]);
    check_conditions("v1/Node", &[
        ("ready", "MemoryPressure=False Ready=True", Ready, "ready"),
        ("silent", "Ready=Unknown/NodeStatusUnknown", Waiting, "not ready: NodeStatusUnknown"),
    ]);
    check_conditions("apiextensions.k8s.io/v1/CustomResourceDefinition", &[
        ("new", "", Waiting, "not established"),
        ("installing", "NamesAccepted=True Established=False/Installing", Waiting, "not established: Installing"),
        ("served", "NamesAccepted=True Established=True", Ready, "established"),
        ("name taken", "NamesAccepted=False/KindConflict Established=True", Failed, "names not accepted: KindConflict"),
    ]);
    check_conditions("apiregistration.k8s.io/v1/APIService", &[
        ("available", "Available=True", Ready, "available"),
        ("no backend", "Available=False/MissingEndpoints", Waiting, "not available: MissingEndpoints"),
    ]);
    check_conditions("internal.apiserver.k8s.io/v1alpha1/StorageVersion", &[
        ("equal", "AllEncodingVersionsEqual=True", Ready, "the API servers agree"),
        ("new", "", Waiting, "the API servers do not agree yet"),
    ]);
}

#[test]
#[rustfmt::skip]
fn policies_are_ready_once_in_force() {
    check("policy/v1/PodDisruptionBudget", &[
        ("new", "status: {currentHealthy: 0, desiredHealthy: 0}", Waiting, "no status yet"),
        ("no room to spare", "status: {observedGeneration: 1, currentHealthy: 2, desiredHealthy: 2}",
            Ready, "budget met"),
        ("short", "status: {observedGeneration: 1, currentHealthy: 1, desiredHealthy: 2}",
            Waiting, "1 of 2 required pods healthy"),
    ]);
    check_conditions("policy/v1/PodDisruptionBudget", &[
        ("not counted", "DisruptionAllowed=False/SyncFailed", Waiting, "cannot count its pods: SyncFailed"),
    ]);
    check_conditions("autoscaling/v2/HorizontalPodAutoscaler", &[
        ("new", "", Waiting, "no status yet"),
        ("at its limit", "AbleToScale=True ScalingActive=True ScalingLimited=True", Ready, "able to scale"),
        ("no target", "AbleToScale=False/FailedGetScale", Waiting, "cannot scale: FailedGetScale"),
        ("no metrics", "AbleToScale=True ScalingActive=False/InvalidSelector", Waiting, "not scaling: InvalidSelector"),
        ("target at zero", "AbleToScale=True ScalingActive=False/ScalingDisabled",
            Ready, "idle while its target is scaled to zero"),
    ]);
    check("v1/ResourceQuota", &[
        ("counted", "spec: {hard: {pods: '2'}}, status: {hard: {pods: '2'}, used: {pods: '0'}}", Ready, "in force"),
        ("not counted", "spec: {hard: {pods: '2'}}, status: {hard: {pods: '2'}}",
            Waiting, "the limit on pods is not in force yet"),
        ("raised", "spec: {hard: {pods: '3'}}, status: {hard: {pods: '2'}, used: {pods: '0'}}",
            Waiting, "the limit on pods is not in force yet"),
    ]);
    check("admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy", &[
        ("new", "status: {}", Waiting, "no status yet"),
        ("checked", "status: {observedGeneration: 1, typeChecking: {}}", Ready, "type-checked"),
        ("warned", "status: {observedGeneration: 1, typeChecking: {expressionWarnings: [{fieldRef: spec.x}]}}",
            Ready, "type-checked, with a warning: spec.x"),
    ]);
    check_conditions("flowcontrol.apiserver.k8s.io/v1/FlowSchema", &[
        ("new", "", Waiting, "no status yet"),
        ("linked", "Dangling=False", Ready, "in force"),
        ("dangling", "Dangling=True/NotFound", Waiting, "its priority level is missing: NotFound"),
    ]);
}

#[test]
#[rustfmt::skip]
fn requests_are_ready_once_done() {
    check_conditions("certificates.k8s.io/v1/CertificateSigningRequest", &[
        ("new", "", Waiting, "not approved"),
        ("approved", "Approved=True", Waiting, "not issued"),
        ("denied", "Denied=True/Policy", Failed, "denied: Policy"),
        ("signer failed", "Approved=True Failed=True", Failed, "failed"),
    ]);
    check("certificates.k8s.io/v1/CertificateSigningRequest", &[
        ("issued", "status: {certificate: eA}", Ready, "issued"),
    ]);
    check("certificates.k8s.io/v1/PodCertificateRequest", &[
        ("new", "", Waiting, "not issued"),
        ("issued", "status: {certificateChain: pem}", Ready, "issued"),
    ]);
    check_conditions("storagemigration.k8s.io/v1/StorageVersionMigration", &[
        ("running", "Running=True", Waiting, "not completed"),
        ("done", "Running=False Succeeded=True", Ready, "completed"),
        ("failed", "Failed=True", Failed, "failed"),
    ]);
    check_conditions("lifecycle.k8s.io/v1alpha1/EvictionRequest", &[
        ("done", "TargetEvicted=True", Ready, "completed"),
    ]);
    check_conditions("resource.k8s.io/v1alpha3/ResourcePoolStatusRequest", &[
        ("done", "Complete=True", Ready, "completed"),
    ]);
}

#[test]
fn first_version_autoscaler_has_its_conditions_in_an_annotation() {
    let fields = r#"metadata: {annotations: {
        autoscaling.alpha.kubernetes.io/conditions: '[{"type": "AbleToScale", "status": "True"}]'}}"#;
    check("autoscaling/v1/HorizontalPodAutoscaler", &[("able", fields, Ready, "able to scale")]);
}

#[test]
fn only_first_consumer_classes_bind_late() {
    let class = |fields| object("storage.k8s.io/v1/StorageClass", fields);
    assert!(binds_late(&class("volumeBindingMode: WaitForFirstConsumer")));
    assert!(!binds_late(&class("volumeBindingMode: Immediate")));
    assert!(!binds_late(&class("")));
}
