//! Argo CD's application controller and repo server, with their Redis.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{Server, address, built, install_crds, run};
use crate::{ControlPlane, free_port, locate};

/// What `flux push artifact` writes, which the tests use for Argo CD's OCI sources too.
const OCI_LAYER: &str = "application/vnd.cncf.flux.content.v1.tar+gzip";

/// Argo CD in the namespace `argocd`, as the administrator, with the project `default`.
pub struct ArgoCd {
    controller: Server,
    _repo_server: Server,
    _redis: Server,
}

impl ArgoCd {
    /// Installs and starts it, from the `folder` that `make controllers` fills. `settings` go into `argocd-cm`.
    pub fn start(plane: &ControlPlane, folder: &Path, settings: &Value) -> Result<Self> {
        install_crds(plane, folder, "-crd.yaml")?;
        let manifests = plane.dir().join("argocd.json");
        fs::write(&manifests, installation(settings).to_string())?;
        run(plane.command("kubectl").args(["apply", "-f"]).arg(manifests))?;

        let [redis_port, repo_port, metrics_port] = [(); 3].map(|()| free_port());
        let mut redis = Command::new(locate("redis-server")?);
        redis.args(["--bind", "127.0.0.1", "--save", "", "--port", &redis_port.to_string()]);
        let argo = |name: &str| -> Result<Command> {
            let mut command = built(plane, folder, "gitops-servers")?;
            command.args([name, "--redis", &address(redis_port)]);
            command.env("ARGOCD_FAKE_IN_CLUSTER", "true").env("ARGOCD_GPG_ENABLED", "false");
            Ok(command)
        };
        let mut repo_server = argo("repo-server")?;
        repo_server.args(["--address=127.0.0.1", "--metrics-address=127.0.0.1", "--disable-tls", "--client-ca-path="]);
        repo_server.args([format!("--port={repo_port}"), format!("--metrics-port={}", free_port())]);
        repo_server.arg(format!("--oci-layer-media-types={OCI_LAYER}"));
        let helm = locate("helm4")?;
        let helm = helm.parent().context("Helm has no folder")?;
        let path = format!("{}:{}:{}", helm.display(), std::path::absolute(folder)?.display(), std::env::var("PATH")?);
        repo_server.env("PATH", path).env("ARGOCD_ASK_PASS_SOCK", plane.dir().join("ask.sock"));
        let mut controller = argo("application-controller")?;
        controller.args(["--repo-server", &address(repo_port), "--metrics-address", &address(metrics_port)]);
        Ok(Self {
            _redis: Server::start(plane, "redis", redis, redis_port)?,
            _repo_server: Server::start(plane, "repo-server", repo_server, repo_port)?,
            controller: Server::start(plane, "application-controller", controller, metrics_port)?,
        })
    }

    /// Kills the application controller, and starts it again.
    pub fn restart(&mut self) -> Result<()> {
        self.controller.restart()
    }
}

fn installation(settings: &Value) -> Value {
    let named =
        |name: &str| json!({"name": name, "namespace": "argocd", "labels": {"app.kubernetes.io/part-of": "argocd"}});
    let project = json!({
        "sourceRepos": ["*"],
        "destinations": [{"server": "*", "namespace": "*"}],
        "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
    });
    json!({"apiVersion": "v1", "kind": "List", "items": [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "argocd"}},
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": named("argocd-cm"), "data": settings},
        {"apiVersion": "v1", "kind": "Secret", "metadata": named("argocd-secret"), "stringData": {"server.secretkey": "test"}},
        {"apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject", "metadata": named("default"), "spec": project},
    ]})
}
