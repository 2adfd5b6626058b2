//! Child processes that cannot outlive their owner.

use std::borrow::BorrowMut;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use anyhow::{Context, Result, anyhow, ensure};

use crate::wait_for;
use crate::watchdog::Watchdog;

const LOG_LINES_IN_ERRORS: usize = 30;

/// A child process that is killed when this value is dropped or this process ends, even by SIGKILL.
pub struct Daemon {
    program: String,
    child: Child,
    log_path: Option<PathBuf>,
    /// Dropped as soon as the child is reaped, since its pid may then be given to a stranger.
    watchdog: Option<Watchdog>,
}

impl Daemon {
    /// Starts `command` (owned or `&mut`) in the background, with its output appended to `log_path`.
    pub fn spawn(mut command: impl BorrowMut<Command>, log_path: impl AsRef<Path>) -> Result<Self> {
        let log_path = log_path.as_ref();
        let log = File::options().create(true).append(true).open(log_path);
        let log = log.with_context(|| format!("cannot open {}", log_path.display()))?;
        let command = command.borrow_mut().stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        // In a group of its own, so that Ctrl-C reaches the owner alone, which stops things in order.
        let mut daemon = Self::spawn_attached(command.process_group(0))?;
        daemon.log_path = Some(log_path.to_owned());
        Ok(daemon)
    }

    /// Starts `command` with its input and output left as they are.
    pub fn spawn_attached(command: &mut Command) -> Result<Self> {
        let program = command.get_program().display().to_string();
        let child = command.spawn().with_context(|| format!("cannot start {program}"))?;
        let mut daemon = Self { program, child, log_path: None, watchdog: None };
        daemon.watchdog = Some(Watchdog::arm(r#"kill -KILL "$1""#, daemon.pid().to_string())?);
        Ok(daemon)
    }

    /// The process id.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// How the process ended, or `None` while it runs.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        let status = self.child.try_wait().ok()??;
        self.watchdog = None;
        Some(status)
    }

    /// Whether the process has yet to end.
    pub fn is_running(&mut self) -> bool {
        self.exit_status().is_none()
    }

    /// Sends SIGKILL and waits for the end. Does nothing if the process has ended.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        self.watchdog = None;
        let _ = self.child.wait();
    }

    /// Sends SIGTERM and waits for the end, for as long as [`wait_for`] does.
    pub fn terminate(&mut self) -> Result<ExitStatus> {
        if self.is_running() {
            let sent = Command::new("sh").args(["-c", &format!("kill -TERM {}", self.pid())]).status()?;
            ensure!(sent.success(), "cannot send SIGTERM to {}", self.program);
        }
        wait_for(&format!("{} to exit on SIGTERM", self.program), || self.exit_status())
    }

    /// Polls `is_ready`, and fails at once if the process exits. An error ends with the last lines of the log.
    pub(crate) fn wait_until(&mut self, what: &str, mut is_ready: impl FnMut() -> bool) -> Result<()> {
        let outcome = wait_for(what, || {
            let ready = is_ready();
            match self.exit_status() {
                Some(status) => Some(Err(anyhow!("{} ended ({status}) while waiting for {what}", self.program))),
                None => ready.then_some(Ok(())),
            }
        });
        outcome.flatten().map_err(|error| anyhow!("{error}; its log ends:\n{}", self.log_tail()))
    }

    fn log_tail(&self) -> String {
        let log = self.log_path.as_deref().map(read_log).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(LOG_LINES_IN_ERRORS)..].join("\n")
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Reads a log that may be missing, or cut off inside a character.
pub(crate) fn read_log(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}
