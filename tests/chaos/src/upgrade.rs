//! The previous release, and the upgrade from it.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use depgate_e2e::Run;
use depgate_e2e::deploy::{OWN_NAMESPACE, in_repository};
use depgate_e2e::manifests::object;
use depgate_testbed::{ControlPlane, locate};
use serde_json::{Value, json};

use crate::site::{Site, side_by_side};

const TEMPLATES: [&str; 3] = ["policy", "rbac", "flow-schemas"];

/// Installs the previous chart's policy and rights.
pub fn install_previous(plane: &ControlPlane, previous: &Path, config: &Value) -> Result<()> {
    ensure!(previous.join("depgate").is_file(), "{0} has no depgate; run `tests/previous.sh {0}`", previous.display());
    kubectl(plane, "create").objects(&[object("v1", "Namespace", OWN_NAMESPACE, json!({}))]).ok();
    apply(plane, &previous.join("chart"), config)
}

/// Replaces the chart, and then both replicas at once, as `--url` needs. `make test-upgrade` has the rolling one.
pub fn replace(site: &mut Site, binary: &Path) -> Result<()> {
    apply(&site.plane, &in_repository("deploy/chart"), &site.config)?;
    site.plane.run_gates_with(binary);
    site.replicas.iter_mut().for_each(|replica| replica.depgate.kill());
    site.balancer.start_over();
    side_by_side(&mut site.replicas, |replica| replica.depgate.replace_with(binary)).map(drop)
}

fn apply(plane: &ControlPlane, chart: &Path, config: &Value) -> Result<()> {
    let helm = Run::new(Command::new(locate("helm3")?), "template depgate --values - --namespace").arg(OWN_NAMESPACE);
    let helm = TEMPLATES.iter().fold(helm, |helm, name| helm.arg(format!("--show-only=templates/{name}.yaml")));
    let manifests = helm.arg(chart.display()).input(json!({"config": config})).ok().stdout;
    kubectl(plane, "apply --server-side -f -").input(manifests).ok();
    Ok(())
}

fn kubectl(plane: &ControlPlane, arguments: &str) -> Run {
    Run::new(plane.command("kubectl"), &format!("-n {OWN_NAMESPACE} {arguments} --validate=false"))
}
