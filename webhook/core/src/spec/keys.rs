//! The annotation and label keys that make up depgate's interface.

/// Annotation: the entries that an object waits for.
pub const DEPENDS_ON: &str = "depends-on";
/// What every other key starts with.
pub const PREFIX: &str = "depends-on/";
/// Annotation: how to wait.
pub const MODE: &str = "depends-on/mode";
/// Annotation: which operations wait.
pub const WHEN: &str = "depends-on/when";
/// Annotation: a reason not to wait.
pub const BYPASS: &str = "depends-on/bypass";
/// Annotation: when the bypass lapses, in RFC 3339.
pub const BYPASS_UNTIL: &str = "depends-on/bypass-until";
/// Annotation: how long a wait may last before it is reported.
pub const TIMEOUT: &str = "depends-on/timeout";
/// Annotation: whether the wait goes on after that.
pub const ON_TIMEOUT: &str = "depends-on/on-timeout";
/// Annotation: keep the pod unready whenever a dependency is.
pub const FOLLOW: &str = "depends-on/follow";
/// Namespace annotation: who may depend on objects here.
pub const ALLOW_FROM: &str = "depends-on/allow-from";

/// Label written by depgate: `"true"` while parked.
pub const PARKED: &str = "depends-on/parked";
/// Label written by depgate: `"true"` on a dependent that asks for deletion order.
pub const PROTECTS: &str = "depends-on/protects";
/// Annotation written by depgate: what it did to park the object, and so what a release undoes.
pub const PARKED_BY: &str = "depends-on/parked-by";
/// Annotation written by depgate: the unmet entries, each with its reason.
pub const WAITING_FOR: &str = "depends-on/waiting-for";
/// Annotation written by depgate: run-once entries already met.
pub const MET: &str = "depends-on/met";
/// Annotation written by depgate: whose rights decide what could not be checked at admission.
pub const REQUESTER: &str = "depends-on/requester";
/// Annotation written by depgate: what a pod's sidecar gate is told of the cluster.
pub const SIGNAL: &str = "depends-on/signal";
/// Annotation written by depgate: the one sync that a release has let through ahead of its entries.
pub const PASSED: &str = "depends-on/passed";
/// Label written by depgate: `"true"` on a Flux source that a Kustomization with `when: sync` reads.
pub const SYNC_SOURCE: &str = "depends-on/sync-source";
/// Label written by depgate: `"true"` on a pod whose signal is kept current after its release.
pub const FOLLOWED: &str = "depends-on/followed";
/// Pod template label written by depgate: sends the workload's new pods to the pod webhook.
pub const STAMP: &str = "depends-on/stamp";
/// Label written by depgate on a ReplicaSet or ControllerRevision that its controller may not replace or reuse yet.
/// Its value is the resource version of the workload that the parked update was written over.
pub const LOCKED: &str = "depends-on/locked";
/// The scheduling gate of a parked pod.
pub const GATE: &str = "depends-on/gate";

/// The annotations that users write, beside [`DEPENDS_ON`].
pub const SETTINGS: [&str; 8] = [MODE, WHEN, BYPASS, BYPASS_UNTIL, TIMEOUT, ON_TIMEOUT, FOLLOW, ALLOW_FROM];
/// The annotations that only depgate writes.
pub const MARK_ANNOTATIONS: [&str; 6] = [PARKED_BY, WAITING_FOR, MET, REQUESTER, SIGNAL, PASSED];
/// The labels that only depgate writes.
pub const MARK_LABELS: [&str; 3] = [PARKED, PROTECTS, FOLLOWED];

/// Annotation of depgate's validating webhook configuration: the kinds of the dependents that protect.
pub const PROTECTOR_KINDS: &str = "depends-on.depgate/protector-kinds";
/// kpt's annotation, read if the configuration says so.
pub const KPT_DEPENDS_ON: &str = "config.kubernetes.io/depends-on";
/// kubectl's copy of the manifest of a client-side apply.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// The field manager of depgate's own writes.
pub const FIELD_MANAGER: &str = "depgate";
/// The field manager of `depgate release` while depgate is down. The webhooks are not asked about a release of its.
pub const BREAK_GLASS_MANAGER: &str = "depgate-break-glass";
/// The admission policy refuses a Lease of this name, so a dry run of one tells whether the policy is in force.
pub const POLICY_CHECK: &str = "depgate-policy-check";
/// Label of the Lease whose dry run tells whether the API server can call depgate.
pub const CANARY: &str = "depends-on/canary";
/// What the policy says when it refuses that Lease.
pub const POLICY_IN_FORCE: &str = "the admission policy of depgate is in force";
