//! depgate's own chart, and the account that it gives depgate.

use std::path::{Path, PathBuf};
use std::process::Command;

use depgate_testbed::ControlPlane;
pub use depgate_testbed::{OWN_NAMESPACE, OWN_USER};
use serde_json::json;

use crate::Run;
use crate::manifests::object;

/// A path in the repository.
pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().join(path)
}

/// `helm template` of the chart with `values`, which needs no cluster.
pub fn render(namespace: &str, values: impl ToString) -> Run {
    let helm = Command::new(depgate_testbed::locate("helm3").unwrap());
    let template = Run::new(helm, "template depgate --values - --namespace").arg(namespace);
    template.arg(in_repository("deploy/chart").display()).input(values)
}

/// A kubeconfig with a token of a ServiceAccount in depgate's namespace.
pub fn kubeconfig_of(plane: &ControlPlane, account: &str) -> PathBuf {
    let token = kubectl(plane, "create token --duration=24h").arg(account).ok().stdout;
    plane.kubeconfig_for_token(account, &token)
}

/// Creates the chart's ServiceAccount, RBAC, FlowSchemas and admission policy for a configuration file's text.
pub fn grant_rights(plane: &ControlPlane, config: Option<&str>) {
    // The ServiceAccount may not write the policy. It comes first, since it takes a moment to be in force.
    let policy = render(OWN_NAMESPACE, "").arg("--show-only=templates/policy.yaml").ok().stdout;
    kubectl(plane, "create --validate=false -f -").input(policy).ok();
    // RBAC has no suffix match, so a Crossplane provider's group is listed, as a user would.
    let mut values = "rbac: {patch: [{apiGroups: [s3.aws.upbound.io], resources: ['*']}]}\n".to_owned();
    if let Some(config) = config {
        values += &format!("config:\n  {}", config.replace('\n', "\n  "));
    }
    let chart = render(OWN_NAMESPACE, values).arg("--show-only=templates/rbac.yaml");
    let rights = chart.arg("--show-only=templates/flow-schemas.yaml").ok().stdout;
    let namespace = object("v1", "Namespace", OWN_NAMESPACE, json!({}));
    kubectl(plane, "create --validate=false -f -").input(format!("---\n{namespace}\n{rights}")).ok();
}

/// Makes the webhook configurations exist, empty, for `--url` mode to fill: depgate may patch but not create them.
pub fn empty_webhook_configurations(plane: &ControlPlane) {
    let empty = [("Mutating", "0-depgate"), ("Mutating", "depgate"), ("Validating", "depgate")].map(|(kind, name)| {
        object("admissionregistration.k8s.io/v1", &format!("{kind}WebhookConfiguration"), name, json!({}))
    });
    kubectl(plane, "replace --force --validate=false").objects(&empty).ok();
}

fn kubectl(plane: &ControlPlane, arguments: &str) -> Run {
    Run::new(plane.command("kubectl"), &format!("-n {OWN_NAMESPACE} {arguments}"))
}
