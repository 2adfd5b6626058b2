//! The scratch folder of a control plane.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::watchdog::Watchdog;

/// A private folder that goes when this value, or this process, does.
pub(crate) struct Scratch {
    dir: TempDir,
    _watchdog: Watchdog,
}

impl Scratch {
    pub fn create() -> Result<Self> {
        let dir = tempfile::Builder::new()
            .prefix("depgate-bed-")
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .tempdir()
            .context("cannot create a scratch folder")?;
        // Twice, since a daemon may write once more before its own watchdog has killed it.
        let watchdog = Watchdog::arm(r#"rm -rf -- "$1"; sleep 1; rm -rf -- "$1""#, dir.path())?;
        fs::create_dir(dir.path().join("log"))?;
        Ok(Self { dir, _watchdog: watchdog })
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }

    pub fn log_path(&self, name: &str) -> PathBuf {
        self.path().join(format!("log/{name}.log"))
    }
}
