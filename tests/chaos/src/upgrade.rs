//! The previous release, and the rolling upgrade from it.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use depgate_e2e::Run;
use depgate_e2e::deploy::{OWN_NAMESPACE, in_repository};
use depgate_e2e::manifests::object;
use depgate_testbed::{ControlPlane, locate, wait_for};
use serde_json::{Value, json};

use crate::site::Site;

const RIGHTS: [&str; 2] = ["rbac", "flow-schemas"];

/// Gives depgate's account what the previous chart gives it. That has no admission policy.
pub fn install_previous(plane: &ControlPlane, previous: &Path, config: &Value) -> Result<()> {
    ensure!(
        previous.join("depgate").is_file(),
        "{0} has no depgate; run `tests/chaos/previous.sh {0}`",
        previous.display()
    );
    kubectl(plane, "create").objects(&[object("v1", "Namespace", OWN_NAMESPACE, json!({}))]).ok();
    apply(plane, &previous.join("chart"), &RIGHTS, config)
}

/// Replaces one replica. As with Helm, the rest of the chart comes before the first.
pub fn replace(site: &mut Site, replica: usize, binary: &Path) -> Result<()> {
    if replica == 0 {
        apply(&site.plane, &in_repository("deploy/chart"), &[&["policy"][..], &RIGHTS].concat(), &site.config)?;
        site.plane.run_gates_with(binary);
        // A new pod takes longer to start than the policy does to be in force.
        let check = [object("coordination.k8s.io/v1", "Lease", "depgate-policy-check", json!({}))];
        let answer = || kubectl(&site.plane, "create --dry-run=server").objects(&check).finish().stderr;
        wait_for("the admission policy", || answer().contains("ValidatingAdmissionPolicy").then_some(()))?;
    }
    site.replicas[replica].depgate.replace_with(binary)
}

fn apply(plane: &ControlPlane, chart: &Path, templates: &[&str], config: &Value) -> Result<()> {
    let helm = Run::new(Command::new(locate("helm3")?), "template depgate --values - --namespace").arg(OWN_NAMESPACE);
    let helm = templates.iter().fold(helm, |helm, name| helm.arg(format!("--show-only=templates/{name}.yaml")));
    let manifests = helm.arg(chart.display()).input(json!({"config": config})).ok().stdout;
    kubectl(plane, "apply --server-side -f -").input(manifests).ok();
    Ok(())
}

fn kubectl(plane: &ControlPlane, arguments: &str) -> Run {
    Run::new(plane.command("kubectl"), &format!("-n {OWN_NAMESPACE} {arguments} --validate=false"))
}
