//! Cleaning up after this process, even if it is killed.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

/// A shell that runs a script once this process is gone. Dropping it calls that off.
///
/// The shell blocks reading a pipe. The write end is close-on-exec, so only this process holds it, and the kernel
/// closes it on any exit.
pub(crate) struct Watchdog(Child);

impl Watchdog {
    /// Arms `script`, which sees `argument` as `$1`.
    pub fn arm(script: &str, argument: impl AsRef<OsStr>) -> Result<Self> {
        Command::new("sh")
            .args(["-c", &format!("trap '' HUP INT TERM; read -r _; {script}"), "depgate-bed-watchdog"])
            .arg(argument)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            // Out of reach of a signal sent to the owner's whole group.
            .process_group(0)
            .spawn()
            .map(Self)
            .context("cannot start a watchdog shell")
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
