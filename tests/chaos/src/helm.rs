//! The real Helm, which upgrades a graph again and again while the faults strike.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use depgate_e2e::manifests::Manifest;
use fastrand::Rng;
use serde_json::{Value, json};

use crate::manifest::{Outline, Shape};
use crate::model::{Chart, Key, Kind, Reference, SENT_AT};
use crate::plan::namespace;
use crate::site::Site;

const WORKLOADS: usize = 5;
/// The label of a wave that is never cleared.
const NO_WAVE: usize = 9999;
const PAUSE: Duration = Duration::from_millis(500);
const LAST_TRIES: usize = 5;

/// One chart, and the number of its latest version.
pub struct Release {
    pub chart: Chart,
    pub latest: usize,
    name: String,
    folder: PathBuf,
    helm: Command,
}

/// Helm at work. Dropping it leaves that to end by itself.
pub struct Upgrades {
    is_over: Arc<AtomicBool>,
    thread: Option<JoinHandle<Result<Release>>>,
}

impl Release {
    /// Draws a graph whose dependents Helm mostly sends first, and installs it.
    pub fn install(site: &Site, rng: &mut Rng, number: usize) -> Result<Self> {
        let (name, mut chart) = (format!("chart{number}"), Chart::default());
        for index in 0..WORKLOADS {
            let kind = if rng.bool() { Kind::Deployment } else { Kind::StatefulSet };
            let key = Key { kind, namespace: namespace(0), name: format!("{name}-{}", WORKLOADS - index) };
            let earlier = chart.workloads.iter().enumerate().filter(|(other, _)| other + 1 == index || rng.f64() < 0.3);
            let needs = earlier.map(|(_, (key, _))| key.clone()).collect();
            chart.workloads.push((key, needs));
        }
        let folder = site.plane.dir().join(&name);
        fs::create_dir_all(folder.join("templates"))?;
        fs::write(folder.join("Chart.yaml"), format!("{{apiVersion: v2, name: {name}, version: 1.0.0}}"))?;
        let release = Self { chart, latest: 0, name, folder, helm: site.plane.command("helm3") };
        release.deploy("--timeout=120s")?;
        Ok(release)
    }

    /// Upgrades until it is told to stop, and then once more with success.
    pub fn keep_upgrading(mut self) -> Upgrades {
        let is_over = Arc::new(AtomicBool::new(false));
        let (is_told, mut tries) = (is_over.clone(), 0);
        let upgrade = move || loop {
            let is_last = is_told.load(Ordering::Relaxed);
            (self.latest, tries) = (self.latest + 1, tries + usize::from(is_last));
            match self.deploy(if is_last { "--timeout=60s" } else { "--timeout=10s" }) {
                Ok(()) if is_last => return Ok(self),
                Err(error) if tries >= LAST_TRIES => return Err(error),
                // A fault has kept Helm from recording its end, and its user would do the same.
                Err(error) if error.to_string().contains("is in progress") => drop(self.run(&["rollback", &self.name])),
                _ => {}
            }
            thread::sleep(PAUSE);
        };
        Upgrades { is_over, thread: Some(thread::spawn(upgrade)) }
    }

    fn deploy(&self, timeout: &str) -> Result<()> {
        let manifest = |(key, needs): &(Key, Vec<Key>)| -> Value {
            let entries = Vec::from_iter(needs.iter().map(|need| vec![Reference::Ready(need.clone())]));
            let outline = Outline { key, entries: &entries, group: &self.name, wave: NO_WAVE, extras: json!({}) };
            // The checker tells a client's write from depgate's by a change of this annotation.
            outline.manifest(self.latest, Shape::new(self.latest, true)).annotated(SENT_AT, &self.latest.to_string())
        };
        let documents = self.chart.workloads.iter().rev().map(|it| format!("---\n{:#}\n", manifest(it)));
        fs::write(self.folder.join("templates/all.yaml"), documents.collect::<String>())?;
        self.run(&["upgrade", "--install", "--wait", timeout, &self.name, &self.folder.to_string_lossy()])
    }

    fn run(&self, arguments: &[&str]) -> Result<()> {
        let mut helm = Command::new(self.helm.get_program());
        helm.envs(self.helm.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let output = helm.args(arguments).args(["--namespace", &namespace(0)]).output()?;
        ensure!(output.status.success(), "helm {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    }
}

impl Upgrades {
    pub fn finish(mut self) -> Result<Release> {
        self.is_over.store(true, Ordering::Relaxed);
        self.thread.take().and_then(|thread| thread.join().ok()).ok_or(anyhow!("Helm's thread panicked"))?
    }
}

impl Drop for Upgrades {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::Relaxed);
    }
}
