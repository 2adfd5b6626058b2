//! What depgate tells the gate, through the pod's annotations.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use depgate_core::text::plain;

const REASON_LIMIT: usize = 2048;

/// The downward-API files at one moment.
pub(crate) struct Signals {
    signal: String,
    bypass: String,
}

impl Signals {
    /// Opens each file by its path, because the kubelet swaps a symlink and never writes in place.
    pub fn read(folder: &Path) -> Self {
        let signal = match fs::read_to_string(folder.join("signal")) {
            Err(error) if error.kind() != ErrorKind::NotFound => format!("a signal that can be read: {error}"),
            text => text.unwrap_or_default(),
        };
        Self { signal, bypass: fs::read_to_string(folder.join("bypass")).unwrap_or_default() }
    }

    /// The reason given for not waiting.
    pub fn bypass(&self) -> Option<String> {
        Some(self.bypass.trim()).filter(|reason| !reason.is_empty()).map(|reason| plain(reason, REASON_LIMIT))
    }

    /// What the pod's cluster dependencies lack.
    pub fn unmet(&self) -> Option<String> {
        match self.signal.lines().next().unwrap_or_default() {
            "ready" => None,
            "" => Some("depgate's signal".to_owned()),
            reason => Some(plain(reason.strip_prefix("waiting for ").unwrap_or(reason), REASON_LIMIT)),
        }
    }

    /// Whether a cluster alternative of the gate's entry at `index` holds.
    pub fn is_met(&self, index: usize) -> bool {
        self.signal.lines().skip(1).any(|line| line.strip_prefix("met ").is_some_and(|met| met.parse() == Ok(index)))
    }
}
