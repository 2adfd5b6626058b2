//! Who waits for whom: one source of edges, one solver, and the picture that people look at.

pub mod cycle;
#[doc(hidden)]
pub mod edges;
mod picture;
mod render;
mod reverse;
mod solver;
#[cfg(test)]
mod tests;
mod waits;

pub use self::picture::{Extent, Graph, Node, Status};
#[doc(hidden)]
pub use self::reverse::RootCause;
#[doc(hidden)]
pub use self::solver::{Loop, Solution};
#[doc(hidden)]
pub use self::waits::Waits;
pub use crate::deprecated::graph::*;
