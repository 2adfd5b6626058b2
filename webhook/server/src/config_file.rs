//! Reads the configuration file, and again whenever it changes.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use depgate_cluster::cache::Cache;
use depgate_cluster::metrics::METRICS;
use depgate_core::spec::config::Config;

use crate::Error;

/// Reading the file again sees an editor's rename and the kubelet's symlink swap alike.
const LOOK_EVERY: Duration = Duration::from_millis(500);

pub struct ConfigFile {
    path: PathBuf,
    /// The text last acted on, or why there was none.
    seen: Result<String, String>,
}

impl ConfigFile {
    pub fn open(path: PathBuf) -> Result<(Self, Config), Error> {
        let seen = std::fs::read_to_string(&path).map_err(|cause| cause.to_string());
        let file = Self { path, seen };
        file.parse().map(|config| (file, config))
    }

    fn parse(&self) -> Result<Config, Error> {
        let parsed = self.seen.clone().and_then(|yaml| Config::parse(&yaml).map_err(|cause| cause.0));
        parsed.map_err(|problem| Error::Config { path: self.path.clone(), problem })
    }

    /// A bad file is refused, and the settings in force stay.
    pub async fn reload_into(mut self, cache: Arc<Cache>) {
        let mut previous = self.seen.clone();
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let text = tokio::fs::read_to_string(&self.path).await.map_err(|cause| cause.to_string());
            // A file that is half written may be valid and mean less, so a text counts once it is seen twice.
            if std::mem::replace(&mut previous, text.clone()) != text || text == self.seen {
                continue;
            }
            self.seen = text;
            let parsed = self.parse();
            METRICS.config_valid.set(parsed.is_ok().into());
            match parsed {
                Ok(config) => {
                    cache.set_config(config);
                    tracing::info!(path = %self.path.display(), "configuration reloaded");
                }
                Err(error) => tracing::error!(%error, "configuration refused; the previous one stays"),
            }
        }
    }
}
