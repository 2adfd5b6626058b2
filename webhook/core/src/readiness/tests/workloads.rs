//! Kinds that keep pods running.

use super::check;
use crate::state::verdict::State::{Failed, Ready, Waiting};

#[test]
#[rustfmt::skip]
fn deployment_is_ready_when_its_rollout_is_complete() {
    check("apps/v1/Deployment", &[
        ("complete",
            "spec: {replicas: 3}, status: {observedGeneration: 1, replicas: 3, updatedReplicas: 3, \
             availableReplicas: 3}",
            Ready, "rollout complete"),
        ("one replica by default",
            "status: {observedGeneration: 1, replicas: 1, updatedReplicas: 1, availableReplicas: 1}",
            Ready, "rollout complete"),
        ("new", "spec: {replicas: 3}, status: {}", Waiting, "no status yet"),
        ("short",
            "spec: {replicas: 3}, status: {observedGeneration: 1, replicas: 3, updatedReplicas: 3, \
             availableReplicas: 1}",
            Waiting, "1 of 3 replicas available"),
        ("zeros left out", "spec: {replicas: 3}, status: {observedGeneration: 1}",
            Waiting, "0 of 3 replicas available"),
        ("old version serves",
            "spec: {replicas: 3}, status: {observedGeneration: 1, replicas: 4, updatedReplicas: 1, \
             availableReplicas: 3}",
            Waiting, "1 of 3 replicas updated"),
        ("old pod remains",
            "spec: {replicas: 3}, status: {observedGeneration: 1, replicas: 4, updatedReplicas: 3, \
             availableReplicas: 3}",
            Waiting, "old replicas still running: 1"),
        ("scaling down",
            "spec: {replicas: 3}, status: {observedGeneration: 1, replicas: 5, updatedReplicas: 5, \
             availableReplicas: 4}",
            Waiting, "4 of 5 replicas available"),
        ("zero", "spec: {replicas: 0}, status: {observedGeneration: 1, replicas: 0}", Waiting, "scaled to zero"),
        ("paused in a rollout",
            "spec: {replicas: 3, paused: true}, status: {observedGeneration: 1, replicas: 3, updatedReplicas: 0, \
             availableReplicas: 3}",
            Waiting, "paused with 0 of 3 replicas updated"),
        ("paused and short",
            "spec: {replicas: 3, paused: true}, status: {observedGeneration: 1, replicas: 3, updatedReplicas: 3, \
             availableReplicas: 2}",
            Waiting, "2 of 3 replicas available"),
        ("paused and complete",
            "spec: {replicas: 3, paused: true}, status: {observedGeneration: 1, replicas: 3, updatedReplicas: 3, \
             availableReplicas: 3}",
            Ready, "rollout complete"),
        ("past its deadline",
            "spec: {replicas: 3}, status: {observedGeneration: 1, replicas: 3, updatedReplicas: 3, \
             availableReplicas: 1, conditions: [{type: Progressing, status: 'False', \
             reason: ProgressDeadlineExceeded}]}",
            Failed, "progress deadline exceeded: 1 of 3 replicas available"),
        ("past its deadline for a cause",
            "spec: {replicas: 3}, status: {observedGeneration: 1, conditions: [{type: Progressing, \
             status: 'False', reason: ProgressDeadlineExceeded}, {type: ReplicaFailure, status: 'True', \
             reason: FailedCreate, message: over quota}]}",
            Failed, "progress deadline exceeded: 0 of 3 replicas available: FailedCreate: over quota"),
        ("complete after its deadline",
            "spec: {replicas: 3}, status: {observedGeneration: 1, replicas: 3, updatedReplicas: 3, \
             availableReplicas: 3, conditions: [{type: Progressing, status: 'False', \
             reason: ProgressDeadlineExceeded}]}",
            Ready, "rollout complete"),
    ]);
}

#[test]
#[rustfmt::skip]
fn stateful_set_follows_its_update_strategy() {
    check("apps/v1/StatefulSet", &[
        ("complete",
            "spec: {replicas: 3}, status: {observedGeneration: 1, replicas: 3, updatedReplicas: 3, \
             readyReplicas: 3}",
            Ready, "rollout complete"),
        ("new", "status: {replicas: 0, availableReplicas: 0}", Waiting, "no status yet"),
        ("short",
            "spec: {replicas: 3}, status: {observedGeneration: 1, replicas: 3, updatedReplicas: 3, \
             readyReplicas: 2}",
            Waiting, "2 of 3 replicas ready"),
        ("scaling down",
            "spec: {replicas: 3}, status: {observedGeneration: 1, replicas: 5, updatedReplicas: 5, \
             readyReplicas: 3}",
            Waiting, "3 of 5 replicas ready"),
        ("zero", "spec: {replicas: 0}, status: {observedGeneration: 1, replicas: 0}", Waiting, "scaled to zero"),
        ("not ready for long enough",
            "spec: {replicas: 3, minReadySeconds: 9}, status: {observedGeneration: 1, replicas: 3, \
             updatedReplicas: 3, readyReplicas: 3, availableReplicas: 2}",
            Waiting, "2 of 3 replicas available"),
        ("rolling",
            "spec: {replicas: 3, updateStrategy: {rollingUpdate: {partition: 0}}}, \
             status: {observedGeneration: 1, replicas: 3, updatedReplicas: 1, readyReplicas: 3}",
            Waiting, "1 of 3 replicas updated"),
        ("revision not current",
            "spec: {replicas: 3}, status: {observedGeneration: 1, replicas: 3, updatedReplicas: 3, \
             readyReplicas: 3, currentRevision: a, updateRevision: b}",
            Waiting, "the new revision is not current yet"),
        ("before its partition",
            "spec: {replicas: 3, updateStrategy: {rollingUpdate: {partition: 1}}}, \
             status: {observedGeneration: 1, replicas: 3, updatedReplicas: 1, readyReplicas: 3}",
            Waiting, "1 of 2 replicas updated"),
        ("at its partition",
            "spec: {replicas: 3, updateStrategy: {rollingUpdate: {partition: 1}}}, \
             status: {observedGeneration: 1, replicas: 3, updatedReplicas: 2, readyReplicas: 3}",
            Ready, "rollout complete up to its partition"),
        ("partition above replicas",
            "spec: {replicas: 3, updateStrategy: {rollingUpdate: {partition: 7}}}, \
             status: {observedGeneration: 1, replicas: 3, updatedReplicas: 0, readyReplicas: 3}",
            Ready, "rollout complete up to its partition"),
        ("on delete",
            "spec: {replicas: 3, updateStrategy: {type: OnDelete}}, status: {observedGeneration: 1, replicas: 3, \
             updatedReplicas: 0, readyReplicas: 3}",
            Ready, "available, with old pods that update on delete"),
        ("on delete and short",
            "spec: {replicas: 3, updateStrategy: {type: OnDelete}}, status: {observedGeneration: 1, replicas: 3, \
             updatedReplicas: 0, readyReplicas: 2}",
            Waiting, "2 of 3 replicas ready"),
    ]);
}

#[test]
#[rustfmt::skip]
fn daemon_set_needs_a_pod_on_every_node() {
    check("apps/v1/DaemonSet", &[
        ("complete",
            "status: {observedGeneration: 1, desiredNumberScheduled: 2, updatedNumberScheduled: 2, \
             numberAvailable: 2}",
            Ready, "rollout complete"),
        ("new", "status: {desiredNumberScheduled: 0}", Waiting, "no status yet"),
        ("no nodes",
            "status: {observedGeneration: 1, desiredNumberScheduled: 0, updatedNumberScheduled: 0, \
             numberAvailable: 0}",
            Waiting, "no node to run on"),
        ("short",
            "status: {observedGeneration: 1, desiredNumberScheduled: 2, updatedNumberScheduled: 2, \
             numberAvailable: 1}",
            Waiting, "1 of 2 pods available"),
        ("rolling",
            "status: {observedGeneration: 1, desiredNumberScheduled: 2, updatedNumberScheduled: 1, \
             numberAvailable: 2}",
            Waiting, "1 of 2 pods updated"),
        ("on delete",
            "spec: {updateStrategy: {type: OnDelete}}, status: {observedGeneration: 1, \
             desiredNumberScheduled: 2, updatedNumberScheduled: 0, numberAvailable: 2}",
            Ready, "available, with old pods that update on delete"),
    ]);
}

#[test]
#[rustfmt::skip]
fn replica_set_needs_all_its_replicas() {
    check("apps/v1/ReplicaSet", &[
        ("available", "spec: {replicas: 3}, status: {observedGeneration: 1, availableReplicas: 3}",
            Ready, "all replicas available"),
        ("short", "spec: {replicas: 3}, status: {observedGeneration: 1, availableReplicas: 1}",
            Waiting, "1 of 3 replicas available"),
        ("refused pods",
            "spec: {replicas: 3}, status: {observedGeneration: 1, conditions: [{type: ReplicaFailure, \
             status: 'True', reason: FailedCreate, message: over quota}]}",
            Waiting, "0 of 3 replicas available: FailedCreate: over quota"),
        ("new", "status: {replicas: 0}", Waiting, "no status yet"),
        ("zero", "spec: {replicas: 0}, status: {observedGeneration: 1, replicas: 0}", Waiting, "scaled to zero"),
    ]);
    check("v1/ReplicationController", &[
        ("available", "spec: {replicas: 3}, status: {observedGeneration: 1, availableReplicas: 3}",
            Ready, "all replicas available"),
        ("zero", "spec: {replicas: 0}, status: {observedGeneration: 1, replicas: 0}", Waiting, "scaled to zero"),
    ]);
}
