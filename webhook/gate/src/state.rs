//! The gate's verdict, in a folder that outlives a restart of the gate.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot write {}; --state must name a folder that can be written", .0.display())]
    WriteState(PathBuf, #[source] io::Error),
    #[error("cannot read {}; --state must name the gate's own folder", .0.display())]
    ReadState(PathBuf, #[source] io::Error),
}

/// Exists once the gate has passed.
const STARTED: &str = "started";
/// What is waited for now; empty if nothing is.
const UNMET: &str = "unmet";

/// A question of the kubelet's.
#[derive(Clone, Copy, Debug, Eq, PartialEq, clap::ValueEnum)]
pub enum Check {
    /// It has passed at some time
    Started,
    /// It passes now
    Ready,
}

/// What the gate that writes to `folder` waits for, or `None` if the check passes.
pub fn check(folder: &Path, check: Check) -> Result<Option<String>, Error> {
    if check == Check::Started && has_started(folder) {
        return Ok(None);
    }
    let path = folder.join(UNMET);
    match fs::read_to_string(&path) {
        Ok(unmet) => Ok(Some(unmet).filter(|unmet| !unmet.is_empty())),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Some("the gate to start".to_owned())),
        Err(error) => Err(Error::ReadState(path, error)),
    }
}

pub(crate) fn has_started(folder: &Path) -> bool {
    folder.join(STARTED).exists()
}

/// Records what is waited for. Nothing means that the gate passes.
pub(crate) fn record(folder: &Path, unmet: &str) -> Result<(), Error> {
    if unmet.is_empty() {
        replace(&folder.join(STARTED), "")?;
    }
    replace(&folder.join(UNMET), unmet)
}

/// By renaming, since a check that met a half-written, empty file would pass.
fn replace(path: &Path, text: &str) -> Result<(), Error> {
    let draft = path.with_extension("new");
    fs::write(&draft, text)
        .and_then(|()| fs::rename(&draft, path))
        .map_err(|cause| Error::WriteState(path.into(), cause))
}
