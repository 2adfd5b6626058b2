//! The real controllers of Flux and Argo CD, and a server for their repositories. `make controllers` builds them.

mod argo;
mod flux;
mod forge;

use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

pub use self::argo::ArgoCd;
pub use self::flux::Flux;
pub use self::forge::{Forge, Repository};
use crate::{ControlPlane, Daemon, wait_for};

/// A program that can be started again.
struct Server {
    command: Command,
    log: PathBuf,
    port: u16,
    daemon: Option<Daemon>,
}

impl Server {
    /// Starts `command`, and waits until it listens on `port`.
    fn start(plane: &ControlPlane, name: &str, mut command: Command, port: u16) -> Result<Self> {
        let home = plane.dir().join(name);
        std::fs::create_dir_all(&home)?;
        // Whatever a controller fetches is on loopback, and Git would send that to a proxy too.
        command.env("HOME", &home).env("TMPDIR", &home).env("no_proxy", "127.0.0.1").env("NO_PROXY", "127.0.0.1");
        let mut server = Self { command, log: plane.dir().join(format!("log/{name}.log")), port, daemon: None };
        server.restart()?;
        Ok(server)
    }

    fn restart(&mut self) -> Result<()> {
        self.daemon = None;
        let daemon = self.daemon.insert(Daemon::spawn(&mut self.command, &self.log)?);
        daemon.wait_until("its port", || TcpStream::connect(address(self.port)).is_ok())
    }
}

fn address(port: u16) -> String {
    format!("127.0.0.1:{port}")
}

/// A command for one of the programs that `make controllers` puts in `folder`.
fn built(plane: &ControlPlane, folder: &Path, program: &str) -> Result<Command> {
    let path = folder.join(program);
    ensure!(path.is_file(), "{} is missing: run `make controllers`", path.display());
    Ok(plane.command(&path.to_string_lossy()))
}

/// Installs the CRDs in `folder` whose file names contain `part`.
fn install_crds(plane: &ControlPlane, folder: &Path, part: &str) -> Result<()> {
    let mut files = Vec::new();
    for file in std::fs::read_dir(folder.join("crds"))? {
        let file = file?;
        files
            .extend(file.file_name().to_string_lossy().contains(part).then(|| format!("-f={}", file.path().display())));
    }
    run(plane.command("kubectl").args(["apply", "--server-side"]).args(&files))?;
    // kubectl gives up at once on a CRD that has no conditions yet.
    wait_for("the CRDs to be established", || {
        run(plane.command("kubectl").args(["wait", "--for=condition=Established"]).args(&files)).ok().map(drop)
    })
}

fn run(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}
