//! The sidecar gate, which keeps a pod's containers from starting, and its network probes.
//!
//! The gate talks through two folders. It reads what depgate knows of the cluster from a downward-API volume, and
//! writes its verdict to a volume of its own, where the kubelet's exec probes check it.

pub mod command;
mod gate;
mod probe;
mod signals;
mod state;
pub mod stop;

pub use probe::probe;
