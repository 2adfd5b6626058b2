//! Flux's source-controller and kustomize-controller.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::{Forge, Server, address, built, install_crds};
use crate::{ControlPlane, free_port};

/// Both controllers, for all namespaces, as the administrator.
pub struct Flux {
    _source: Server,
    kustomize: Server,
}

impl Flux {
    /// Installs their CRDs and starts them, from the `folder` that `make controllers` fills.
    pub fn start(plane: &ControlPlane, folder: &Path, forge: &Forge) -> Result<Self> {
        install_crds(plane, folder, "toolkit.fluxcd.io")?;
        let controller = |name: &str| -> Result<(Command, u16)> {
            let (mut command, port) = (built(plane, folder, name)?, free_port());
            command.env("RUNTIME_NAMESPACE", "flux-system").arg(format!("--health-addr={}", address(port)));
            command.arg("--metrics-addr=0").arg(format!("--events-addr=http://{}/events", forge.address()));
            Ok((command, port))
        };
        let ((mut source, _), storage) = (controller("source-controller")?, free_port());
        source.args(["--storage-addr", &address(storage), "--storage-adv-addr", &address(storage)]);
        source.arg("--storage-path").arg(plane.dir().join("source-controller/storage"));
        std::fs::create_dir_all(plane.dir().join("source-controller/storage"))?;
        let (kustomize, port) = controller("kustomize-controller")?;
        Ok(Self {
            _source: Server::start(plane, "source-controller", source, storage)?,
            kustomize: Server::start(plane, "kustomize-controller", kustomize, port)?,
        })
    }

    /// Kills kustomize-controller, and starts it again with these `flags` added for good.
    pub fn restart(&mut self, flags: &[&str]) -> Result<()> {
        self.kustomize.command.args(flags);
        self.kustomize.restart()
    }
}
