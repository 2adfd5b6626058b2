use super::check;
use crate::state::verdict::State::{Failed, Ready, Waiting};

#[test]
#[rustfmt::skip]
fn an_application_is_synced_and_healthy_at_its_spec() {
    check("argoproj.io/v1alpha1", &[
        ("Application", "spec: {source: {path: a}}, status: {health: {status: Healthy}, sync: {status: Synced, comparedTo: {source: {path: a}}}}", Ready),
        ("Application", "spec: {source: {path: a, directory: {recurse: false}}}, status: {health: {status: Healthy}, sync: {status: Synced, comparedTo: {source: {path: a, directory: {jsonnet: {}}}}}}", Ready),
        ("Application", "spec: {source: {path: b}}, status: {health: {status: Healthy}, sync: {status: Synced, comparedTo: {source: {path: a}}}}", Waiting),
        ("Application", "spec: {source: {path: b}}, status: {health: {status: Degraded}, sync: {status: Synced, comparedTo: {source: {path: a}}}}", Waiting),
        ("Application", "spec: {sources: [{path: a}]}, status: {health: {status: Healthy}, sync: {status: Synced, comparedTo: {source: {repoURL: ''}, sources: [{path: a}]}}}", Ready),
        ("Application", "spec: {sources: [{path: a}, {path: b}]}, status: {health: {status: Healthy}, sync: {status: Synced, comparedTo: {sources: [{path: a}]}}}", Waiting),
        ("Application", "spec: {destination: {namespace: a}}, status: {health: {status: Healthy}, sync: {status: Synced, comparedTo: {destination: {namespace: b}}}}", Waiting),
        ("Application", "operation: {sync: {}}, spec: {source: {path: a}}, status: {health: {status: Healthy}, sync: {status: Synced, comparedTo: {source: {path: a}}}}", Waiting),
        ("Application", "spec: {source: {path: a}}, status: {health: {status: Healthy}, sync: {status: Synced, comparedTo: {source: {path: a}}}, operationState: {phase: Running}}", Waiting),
        ("Application", "spec: {source: {path: a}}, status: {health: {status: Healthy}, sync: {status: OutOfSync, comparedTo: {source: {path: a}}}}", Waiting),
        ("Application", "spec: {source: {path: a}}, status: {health: {status: Healthy}, sync: {status: OutOfSync, comparedTo: {source: {path: a}}}, operationState: {phase: Failed}}", Failed),
        ("Application", "spec: {source: {path: a}}, status: {health: {status: Degraded}, sync: {status: Synced, comparedTo: {source: {path: a}}}}", Failed),
        ("Application", "spec: {source: {path: a}}", Waiting),
        ("ApplicationSet", "status: {conditions: <ErrorOccurred=False ResourcesUpToDate=True>}", Ready),
        ("ApplicationSet", "status: {conditions: <ResourcesUpToDate=True RolloutProgressing=True>}", Waiting),
        ("ApplicationSet", "status: {conditions: <ErrorOccurred=True RolloutProgressing=True>}", Failed),
        ("AppProject", "spec: {}", Ready),
    ]);
}

#[test]
#[rustfmt::skip]
fn rollouts_go_by_their_phase() {
    check("argoproj.io/v1alpha1", &[
        ("Rollout", "metadata: {generation: 2}, status: {observedGeneration: '2', phase: Healthy}", Ready),
        ("Rollout", "metadata: {generation: 2}, status: {observedGeneration: '1', phase: Healthy}", Waiting),
        ("Rollout", "metadata: {annotations: {rollout.argoproj.io/workload-generation: '3'}}, status: {workloadObservedGeneration: '2', phase: Healthy}", Waiting),
        ("Rollout", "spec: {replicas: 0}, status: {phase: Healthy}", Waiting),
        ("Rollout", "status: {phase: Paused}", Waiting),
        ("Rollout", "status: {phase: Degraded}", Failed),
        ("Rollout", "status: {replicas: 1, updatedReplicas: 1, availableReplicas: 1, currentPodHash: a, stableRS: a}", Ready),
        ("Rollout", "status: {replicas: 1, updatedReplicas: 1, availableReplicas: 1, currentPodHash: a, stableRS: b}", Waiting),
        ("AnalysisRun", "status: {phase: Successful}", Ready),
        ("AnalysisRun", "status: {phase: Inconclusive}", Failed),
        ("Experiment", "status: {phase: Running}", Waiting),
        ("AnalysisTemplate", "spec: {}", Ready),
    ]);
}

#[test]
#[rustfmt::skip]
fn schedules_and_templates_need_no_status() {
    check("argoproj.io/v1alpha1", &[
        ("CronWorkflow", "spec: {}", Ready),
        ("CronWorkflow", "spec: {suspend: true}", Waiting),
        ("CronWorkflow", "status: {conditions: <SpecError=True>}", Failed),
        ("WorkflowTemplate", "spec: {}", Ready),
    ]);
}
