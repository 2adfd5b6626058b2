//! What the kernel knows of a process.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::wait::until;

/// A process that uses less than a hundredth of this is idle.
const IDLE_WINDOW: Duration = Duration::from_millis(300);

/// A process, by its id.
#[derive(Clone, Copy)]
pub struct Process(pub u32);

impl Process {
    /// Starts counting its CPU time.
    pub fn cpu_timer(self) -> Result<CpuTimer> {
        Ok(CpuTimer { process: self, start: self.thread_times()? })
    }

    /// Resident memory, in bytes.
    pub fn resident(self) -> Result<f64> {
        self.memory("VmRSS:")
    }

    /// The most resident memory since [`Self::reset_peak`], in bytes.
    pub fn peak(self) -> Result<f64> {
        self.memory("VmHWM:")
    }

    pub fn reset_peak(self) -> Result<()> {
        fs::write(format!("/proc/{}/clear_refs", self.0), "5").context("cannot reset the peak of resident memory")
    }

    /// Waits until it has finished what it was doing.
    pub async fn idle(self) -> Result<()> {
        until("the server to be idle", async || {
            let cpu = self.cpu_timer()?;
            tokio::time::sleep(IDLE_WINDOW).await;
            Ok(cpu.seconds()? < IDLE_WINDOW.as_secs_f64() / 100.0)
        })
        .await
    }

    /// Each thread's time on a CPU, in nanoseconds. `/proc/PID/stat` would round to 10 ms.
    fn thread_times(self) -> Result<HashMap<PathBuf, u64>> {
        let mut times = HashMap::new();
        for thread in fs::read_dir(format!("/proc/{}/task", self.0))? {
            let path = thread?.path().join("schedstat");
            // A thread may have ended since the folder was read.
            if let Ok(counters) = fs::read_to_string(&path) {
                times.insert(path, counters.split(' ').next().unwrap_or_default().parse()?);
            }
        }
        ensure!(times.values().any(|time| *time > 0), "this kernel has no /proc/PID/schedstat, so no exact CPU time");
        Ok(times)
    }

    fn memory(self, field: &str) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0))?;
        let kib = status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"));
        Ok(kib.context("the server has ended")?.trim().parse::<f64>()? * 1024.0)
    }
}

/// Counts the user and system time of a process.
pub struct CpuTimer {
    process: Process,
    start: HashMap<PathBuf, u64>,
}

impl CpuTimer {
    /// Since the start, over the threads that are there now. tokio ends a thread only once it has been idle for 10 s.
    pub fn seconds(&self) -> Result<f64> {
        let since_start = |(thread, time): (PathBuf, u64)| time.saturating_sub(*self.start.get(&thread).unwrap_or(&0));
        Ok(Duration::from_nanos(self.process.thread_times()?.into_iter().map(since_start).sum()).as_secs_f64())
    }
}
