//! Makes an object inert, and undoes that. What a release needs is written on the object.

mod gate_resources;
mod hand_back;
mod intent;
mod method;
mod restore;
#[doc(hidden)]
pub mod rollout;
pub mod sidecar;
#[doc(hidden)]
pub mod sync;
#[cfg(test)]
mod tests;

pub use self::method::stamp;
pub use self::restore::with_true_marks;
pub use crate::deprecated::parking::*;
