# Workflow runs once, so its rule is in `run_once.rs`. A CronWorkflow has no status until its first run.
- apiVersion: argoproj.io/v1alpha1
  kind: CronWorkflow
  inProgress: spec.?suspend.orValue(false) || status.?phase.orValue('') == 'Stopped'
  failed: status.?conditions.orValue([]).exists(c, c.type in ['SpecError', 'SubmissionError'] && c.status == 'True')
  current: 'true'
  reason: "spec.?suspend.orValue(false) ? 'suspended' : ''"

- apiVersion: argoproj.io/v1alpha1
  kinds: [WorkflowTemplate, ClusterWorkflowTemplate, WorkflowEventBinding]
  current: 'true'
