//! Git, Helm and OCI repositories on loopback, and a sink for Flux's alerts.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use super::{Server, address, built, run};
use crate::daemon::read_log;
use crate::{ControlPlane, free_port};

/// The server.
pub struct Forge {
    server: Server,
    root: PathBuf,
}

/// A Git repository on it, whose branch is `main`.
pub struct Repository {
    /// Where to clone it from.
    pub url: String,
    /// Its work tree.
    pub dir: PathBuf,
}

impl Forge {
    /// Starts it, from the `folder` that `make controllers` fills.
    pub fn start(plane: &ControlPlane, folder: &Path) -> Result<Self> {
        let (port, root) = (free_port(), plane.dir().join("forge"));
        let mut command = built(plane, folder, "gitops-servers")?;
        command.arg("forge").arg(address(port)).arg(&root);
        Ok(Self { server: Server::start(plane, "forge", command, port)?, root })
    }

    /// Its `127.0.0.1:PORT`, which is also an OCI registry.
    pub fn address(&self) -> String {
        address(self.server.port)
    }

    /// A new, empty repository. Its files are also served under `/files/NAME`.
    pub fn repository(&self, name: &str) -> Result<Repository> {
        let repository = Repository { url: format!("http://{}/git/{name}", self.address()), dir: self.root.join(name) };
        fs::create_dir_all(&repository.dir)?;
        repository.git(&["init", "--initial-branch=main"])?;
        Ok(repository)
    }

    /// The events that Flux has posted, as it would to its notification-controller.
    pub fn flux_events(&self) -> Vec<Value> {
        read_log(&self.server.log).lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }
}

impl Repository {
    /// Writes a file of the work tree.
    pub fn write(&self, path: &str, text: &str) -> Result<()> {
        let file = self.dir.join(path);
        fs::create_dir_all(file.parent().context("a file needs a folder")?)?;
        Ok(fs::write(file, text)?)
    }

    /// Commits the work tree, and returns the commit's hash.
    pub fn commit(&self) -> Result<String> {
        self.git(&["add", "--all"])?;
        self.git(&["commit", "--allow-empty", "--message=change"])?;
        self.git(&["rev-parse", "HEAD"])
    }

    /// Runs Git in it, without the user's own settings.
    pub fn git(&self, arguments: &[&str]) -> Result<String> {
        let mut git = Command::new("git");
        git.current_dir(&self.dir).env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        run(git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]).args(arguments))
    }
}
