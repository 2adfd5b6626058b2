//! The sidecar gate, which keeps a pod's containers from starting, and its network probes.
//!
//! The gate talks through two folders. It reads what depgate knows of the cluster from a downward-API volume, and
//! writes its verdict to a volume of its own, where the kubelet's exec probes [`check`] it.

#[doc(hidden)]
pub mod command;
mod gate;
mod probe;
mod signals;
mod state;
#[doc(hidden)]
pub mod stop;

use std::io;
use std::path::PathBuf;

pub use gate::{Options, run};
pub use probe::probe;
pub use state::{Check, check};

/// Why the gate cannot do its work.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The verdict cannot be recorded.
    #[error("cannot write {}; --state must name a folder that can be written", .0.display())]
    WriteState(PathBuf, #[source] io::Error),
    /// The verdict cannot be read.
    #[error("cannot read {}; --state must name the gate's own folder", .0.display())]
    ReadState(PathBuf, #[source] io::Error),
}
