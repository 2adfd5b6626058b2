//! Projects with a rule or two.

use super::check;
use crate::state::verdict::State::{Failed, Ready, Waiting};

#[test]
fn a_cilium_pool_must_be_free_of_conflicts() {
    let kind = "CiliumLoadBalancerIPPool";
    let pool = |status: &str| format!("status: {{conditions: [{{type: cilium.io/PoolConflict, status: '{status}'}}]}}");
    check("cilium.io/v2", &[(kind, "", Waiting), (kind, &pool("False"), Ready), (kind, &pool("True"), Failed)]);
    let depends_on = "CiliumL2AnnouncementPolicy";
    check(
        "cilium.io/v2alpha1",
        &[(depends_on, "", Ready), (depends_on, "status: {conditions: <BadSelector=True>}", Failed)],
    );
}

#[test]
fn a_crunchy_cluster_goes_by_its_instances() {
    let cluster = |counts: &str| {
        format!("spec: {{instances: [{{name: a, replicas: 2}}]}}, status: {{instances: [{{name: a, {counts}}}]}}")
    };
    let cases = [
        ("PostgresCluster", &*cluster("readyReplicas: 2, updatedReplicas: 2"), Ready),
        ("PostgresCluster", &*cluster("readyReplicas: 2, updatedReplicas: 1"), Waiting),
        ("PostgresCluster", &*cluster("updatedReplicas: 2"), Waiting),
    ];
    check("postgres-operator.crunchydata.com/v1beta1", &cases);
}

#[test]
fn every_gatekeeper_pod_must_enforce_the_latest_generation() {
    let by = |pod: &str| format!("metadata: {{generation: 2}}, status: {{created: true, byPod: [{{{pod}}}]}}");
    let cases = [
        ("Any", &*by("observedGeneration: 2, enforced: true"), Ready),
        ("Any", &*by("observedGeneration: 1, enforced: true"), Waiting),
        ("Any", &*by("observedGeneration: 2, enforced: true, errors: [{message: bad}]"), Failed),
        ("Any", "", Waiting),
    ];
    for group in ["templates", "constraints", "mutations"] {
        check(&format!("{group}.gatekeeper.sh/v1"), &cases);
    }
}

#[test]
fn a_summary_that_lingers_is_checked_against_the_figures() {
    let cases = [
        ("RayCluster", "status: {state: ready, desiredWorkerReplicas: 2, readyWorkerReplicas: 2}", Ready),
        ("RayCluster", "status: {state: ready, desiredWorkerReplicas: 2}", Waiting),
        ("RayCluster", "status: {state: ready, conditions: <HeadPodReady=False>}", Waiting),
        ("RayCluster", "status: {state: failed}", Failed),
    ];
    check("ray.io/v1", &cases);
    let cases = [
        ("Tenant", "status: {currentState: Initialized, healthStatus: green, availableReplicas: 4}", Ready),
        ("Tenant", "status: {currentState: Initialized, healthStatus: green, availableReplicas: 0}", Waiting),
        ("Tenant", "status: {currentState: Initialized}", Waiting),
    ];
    check("minio.min.io/v2", &cases);
}

#[test]
fn a_longhorn_volume_that_no_pod_uses_is_ready() {
    let cases = [
        ("Volume", "status: {state: detached, robustness: unknown, conditions: <Scheduled=True>}", Ready),
        ("Volume", "status: {state: attached, robustness: healthy, conditions: <Scheduled=True>}", Ready),
        ("Volume", "status: {state: attached, robustness: degraded, conditions: <Scheduled=True>}", Waiting),
        ("Volume", "status: {state: detached, robustness: faulted}", Failed),
    ];
    check("longhorn.io/v1beta2", &cases);
}

#[test]
fn a_volsync_replication_is_ready_after_its_first_run() {
    let cases = [
        ("ReplicationSource", "status: {conditions: <Synchronizing=True>}", Waiting),
        ("ReplicationSource", "status: {lastSyncTime: noon, conditions: <Synchronizing=True>}", Ready),
        ("ReplicationSource", "spec: {trigger: {manual: b}}, status: {lastSyncTime: noon, lastManualSync: a}", Waiting),
        ("ReplicationSource", "status: {lastSyncTime: noon, latestMoverStatus: {result: Failed}}", Failed),
        ("ReplicationDestination", "status: {rsync: {address: here}}", Ready),
    ];
    check("volsync.backube/v1alpha1", &cases);
}

#[test]
fn a_flagger_canary_is_ready_between_rollouts() {
    let cases = [
        ("Canary", "status: {phase: Initialized}", Ready),
        ("Canary", "status: {phase: Promoting}", Waiting),
        ("Canary", "status: {phase: Failed}", Failed),
        ("MetricTemplate", "", Ready),
    ];
    check("flagger.app/v1beta1", &cases);
}

#[test]
fn a_kserve_service_must_have_loaded_its_latest_model() {
    let service = |state: &str| {
        format!(
            "metadata: {{generation: 3}}, status: {{observedGeneration: 1, conditions: <Ready=True>, \
             modelStatus: {{transitionStatus: {state}}}}}"
        )
    };
    for (state, expected) in [("UpToDate", Ready), ("InProgress", Waiting), ("BlockedByFailedLoad", Failed)] {
        check("serving.kserve.io/v1beta1", &[("InferenceService", &service(state), expected)]);
    }
}

#[test]
fn every_gloo_installation_must_accept() {
    let cases = [
        ("Upstream", "status: {statuses: {a: {state: Accepted}}}", Ready),
        ("Upstream", "status: {statuses: {a: {state: Accepted}, b: {}}}", Waiting),
        ("Upstream", "status: {statuses: {a: {state: Rejected}}}", Failed),
        ("Upstream", "status: {reportedBy: gloo, state: 1}", Ready),
        ("Upstream", "status: {reportedBy: gloo, state: 3}", Waiting),
    ];
    check("gloo.solo.io/v1", &cases);
}
