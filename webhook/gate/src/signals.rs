//! What depgate tells the gate, through the pod's annotations.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use depgate_core::text::plain;
use jiff::Timestamp;

const REASON_LIMIT: usize = 2048;

pub(crate) struct Signals {
    signal: String,
    bypass: String,
    bypass_until: String,
}

impl Signals {
    /// Opens each file by its path, because the kubelet swaps a symlink and never writes in place.
    pub fn read(folder: &Path) -> Self {
        let signal = match fs::read_to_string(folder.join("signal")) {
            Err(error) if error.kind() != ErrorKind::NotFound => format!("a signal that can be read: {error}"),
            text => text.unwrap_or_default(),
        };
        let [bypass, bypass_until] =
            ["bypass", "bypass-until"].map(|name| fs::read_to_string(folder.join(name)).unwrap_or_default());
        Self { signal, bypass, bypass_until }
    }

    /// The reason given for not waiting, unless that has lapsed.
    pub fn bypass(&self) -> Option<String> {
        let (reason, until) = (self.bypass.trim(), self.bypass_until.trim());
        let is_current = until.is_empty() || until.parse().is_ok_and(|until: Timestamp| Timestamp::now() < until);
        (is_current && !reason.is_empty()).then(|| plain(reason, REASON_LIMIT))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bypass_counts_until_its_time() {
        for (until, counts) in
            [("", true), ("2201-01-01T00:00:00Z\n", true), ("2001-01-01T00:00:00Z", false), ("noon", false)]
        {
            let signals = Signals { signal: String::new(), bypass: "outage".into(), bypass_until: until.into() };
            assert_eq!(signals.bypass().is_some(), counts, "{until}");
        }
    }
}
