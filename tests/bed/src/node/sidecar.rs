//! Runs one gate as the kubelet runs a native sidecar: probed, restarted, and stopped by SIGTERM.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::Result;
use k8s_openapi::api::core::v1::Probe;
use tokio::sync::watch;

use super::container::Sandbox;
use crate::Daemon;

const PAUSE: Duration = Duration::from_millis(25);
const RESTART_PAUSE: Duration = Duration::from_secs(1);

/// What the stand-in node knows of a pod's gate.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GateStatus {
    /// The process, while one runs.
    pub pid: Option<u32>,
    /// The startup probe has passed for this process.
    pub is_started: bool,
    /// It has passed for some process, so the pod's other containers have been started.
    pub has_ever_started: bool,
    /// Started, and the readiness probe passes if there is one.
    pub is_ready: bool,
    /// How often the process was started again.
    pub restarts: i32,
    /// What the latest probe printed.
    pub probe_output: String,
    /// How the gate ended, once it will not be started again.
    pub exit_code: Option<i32>,
}

/// The thread that looks after a gate. It stops the gate on drop.
pub(super) struct Sidecar {
    pub status: watch::Receiver<GateStatus>,
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Sidecar {
    pub fn start(sandbox: &Sandbox, log_path: PathBuf) -> Result<Self> {
        let prober = |probe: &Option<Probe>| probe.as_ref().map(|probe| Prober::new(sandbox, probe)).transpose();
        let (report, status) = watch::channel(GateStatus::default());
        let stop = Arc::<AtomicBool>::default();
        let mut command = sandbox.main_command()?;
        let (startup, readiness) = (prober(&sandbox.spec.startup_probe)?, prober(&sandbox.spec.readiness_probe)?);
        let daemon = Daemon::spawn(&mut command, &log_path)?;
        let supervisor = Supervisor { command, log_path, startup, readiness, report, stop: stop.clone() };
        Ok(Self { status, stop, thread: Some(thread::spawn(move || supervisor.run(daemon))) })
    }

    /// Has the gate sent SIGTERM. The status tells when it has ended.
    pub fn stop(&self) {
        self.stop.store(true, Ordering::Relaxed);
    }
}

impl Drop for Sidecar {
    fn drop(&mut self) {
        self.stop();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

struct Supervisor {
    command: Command,
    log_path: PathBuf,
    startup: Option<Prober>,
    readiness: Option<Prober>,
    report: watch::Sender<GateStatus>,
    stop: Arc<AtomicBool>,
}

impl Supervisor {
    fn run(mut self, mut daemon: Daemon) {
        let mut status = GateStatus::default();
        loop {
            status.pid = Some(daemon.pid());
            self.probe_while_running(&mut daemon, &mut status);
            let exit_code = daemon.terminate().map_or(137, exit_code);
            daemon.kill();
            status = GateStatus { pid: None, is_started: false, is_ready: false, ..status };
            if !self.is_stopped() {
                self.publish(&status);
                thread::sleep(RESTART_PAUSE);
            }
            match (!self.is_stopped()).then(|| Daemon::spawn(&mut self.command, &self.log_path)) {
                Some(Ok(next)) => daemon = next,
                _ => return self.publish(&GateStatus { exit_code: Some(exit_code), ..status }),
            }
            status.restarts += 1;
        }
    }

    /// Returns when the process has ended or has to: on a stop, or when the startup probe gives up.
    fn probe_while_running(&mut self, daemon: &mut Daemon, status: &mut GateStatus) {
        self.startup.iter_mut().chain(&mut self.readiness).for_each(Prober::reset);
        while daemon.is_running() && !self.is_stopped() {
            let prober = if status.is_started { &mut self.readiness } else { &mut self.startup };
            match prober.as_mut().map_or(Some(true), |prober| prober.verdict(&mut status.probe_output)) {
                Some(passes) if status.is_started => status.is_ready = passes,
                Some(true) => (status.is_started, status.has_ever_started) = (true, true),
                Some(false) => return,
                None => {}
            }
            self.publish(status);
            thread::sleep(PAUSE);
        }
    }

    fn is_stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    fn publish(&self, status: &GateStatus) {
        if *self.report.borrow() != *status {
            self.report.send_replace(status.clone());
        }
    }
}

fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default())
}

/// An exec probe. The API server has filled in the defaults of its spec.
struct Prober {
    spec: Probe,
    command: Command,
    due: Instant,
    /// The latest result, and how often in a row it came.
    streak: (bool, i32),
}

impl Prober {
    fn new(sandbox: &Sandbox, spec: &Probe) -> Result<Self> {
        Ok(Self { spec: spec.clone(), command: sandbox.probe_command(spec)?, due: Instant::now(), streak: (false, 0) })
    }

    fn reset(&mut self) {
        (self.due, self.streak) = (Instant::now() + seconds(self.spec.initial_delay_seconds), (false, 0));
    }

    /// Runs the probe if it is due. Gives a result only once that has reached its threshold.
    fn verdict(&mut self, output: &mut String) -> Option<bool> {
        if Instant::now() < self.due {
            return None;
        }
        self.due = Instant::now() + seconds(self.spec.period_seconds);
        let passes;
        (passes, *output) = self.execute().unwrap_or_else(|error| (false, format!("{error:#}")));
        self.streak = (passes, if self.streak.0 == passes { self.streak.1 + 1 } else { 1 });
        let threshold = if passes { self.spec.success_threshold } else { self.spec.failure_threshold };
        (Some(self.streak.1) >= threshold).then_some(passes)
    }

    fn execute(&mut self) -> Result<(bool, String)> {
        let deadline = Instant::now() + seconds(self.spec.timeout_seconds);
        let mut child = self.command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        while child.try_wait()?.is_none() && Instant::now() < deadline {
            thread::sleep(PAUSE);
        }
        child.kill()?;
        let output = child.wait_with_output()?;
        Ok((output.status.success(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()))
    }
}

fn seconds(count: Option<i32>) -> Duration {
    Duration::from_secs(count.unwrap_or_default().unsigned_abs().into())
}
