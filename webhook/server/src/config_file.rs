//! Reads the configuration file, and again whenever it changes.

use std::path::PathBuf;
use std::sync::Arc;

use depgate_certs::{Error, WatchedFiles};
use depgate_cluster::cache::Cache;
use depgate_cluster::metrics::METRICS;
use depgate_core::spec::config::Config;

pub struct ConfigFile(PathBuf, WatchedFiles);

impl ConfigFile {
    pub fn open(path: PathBuf) -> Result<(Self, Config), Error> {
        let file = Self(path.clone(), WatchedFiles::open(vec![path]));
        file.parse().map(|config| (file, config))
    }

    fn parse(&self) -> Result<Config, Error> {
        Config::parse(&self.1.texts()?.concat()).map_err(|cause| Error::File { path: self.0.clone(), problem: cause.0 })
    }

    /// A bad file is refused, and the settings in force stay.
    pub async fn reload_into(mut self, cache: Arc<Cache>) {
        loop {
            self.1.changed().await;
            let loaded = self.parse().map(|config| cache.set_config(config));
            METRICS.config_valid.set(loaded.is_ok().into());
            match loaded {
                Ok(()) => tracing::info!(path = %self.0.display(), "configuration reloaded"),
                Err(error) => tracing::error!(%error, "configuration refused; the previous one stays"),
            }
        }
    }
}
