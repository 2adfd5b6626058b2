//! The gates that run on the stand-in node.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use super::container::{Sandbox, gate_of};
use super::instructions::PodState;
use super::sidecar::{GateStatus, Sidecar};
use super::volumes;

/// Shared by the node, which runs the gates, and the control plane, which shows them to tests.
pub(crate) struct Gates {
    folder: PathBuf,
    binary: Mutex<Option<PathBuf>>,
    running: Mutex<HashMap<PodKey, Sidecar>>,
}

#[derive(Eq, Hash, PartialEq)]
struct PodKey {
    namespace: String,
    name: String,
    uid: String,
}

impl PodKey {
    fn of(pod: &Pod) -> Self {
        Self {
            namespace: pod.namespace().unwrap_or_default(),
            name: pod.name_any(),
            uid: pod.uid().unwrap_or_default(),
        }
    }
}

impl Gates {
    /// `folder` takes the volumes and the logs.
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, binary: Mutex::default(), running: Mutex::default() }
    }

    pub fn run_with(&self, binary: &Path) {
        *lock(&self.binary) = Some(binary.to_owned());
    }

    pub fn status(&self, namespace: &str, name: &str) -> Option<GateStatus> {
        let running = lock(&self.running);
        let (_, sidecar) = running.iter().find(|(key, _)| key.namespace == namespace && key.name == name)?;
        Some(sidecar.status.borrow().clone())
    }

    pub fn log_path(&self, namespace: &str, name: &str) -> PathBuf {
        self.folder.join(format!("{namespace}_{name}.log"))
    }

    /// Starts, feeds or stops the pod's gate if it has one, and gives the state that it lets the pod be in.
    pub(super) fn tend(&self, pod: &Pod, wanted: PodState, is_deleted: bool) -> Result<(PodState, Option<GateStatus>)> {
        let Some(container) = gate_of(pod) else { return Ok((wanted, None)) };
        let key = PodKey::of(pod);
        let root = self.folder.join(&key.uid);
        std::fs::create_dir_all(&root)?;
        volumes::sync(&root, pod)?;

        let mut running = lock(&self.running);
        let sidecar = match running.entry(key) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let binary = lock(&self.binary).clone().context("no depgate executable is known to run its gate")?;
                let log_path = self.log_path(&new.key().namespace, &new.key().name);
                new.insert(Sidecar::start(&Sandbox::new(pod, container, &binary, &root)?, log_path)?)
            }
        };
        let status = sidecar.status.borrow().clone();
        let ends = is_deleted || (status.has_ever_started && matches!(wanted, PodState::Succeeded | PodState::Failed));
        if ends {
            sidecar.stop();
        }
        let state = match (ends, status.exit_code) {
            (true, Some(_)) => wanted,
            _ if !status.has_ever_started => PodState::Initializing,
            // A pod has not ended while its sidecar runs.
            (true, None) => PodState::Running,
            (false, _) => wanted,
        };
        Ok((state, Some(status)))
    }

    /// Whether the pod's gate has changed since this was last asked.
    pub(super) fn take_news(&self, pod: &Pod) -> bool {
        let mut running = lock(&self.running);
        running.get_mut(&PodKey::of(pod)).is_some_and(|sidecar| sidecar.status.borrow_and_update().has_changed())
    }

    /// Stops the gates of all other pods.
    pub(super) fn keep_only(&self, pods: &[Arc<Pod>]) {
        lock(&self.running).retain(|key, _| pods.iter().any(|pod| pod.metadata.uid.as_ref() == Some(&key.uid)));
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
