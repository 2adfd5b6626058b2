//! What depgate keeps of a cluster: records of objects, its marks on them, and the world that decisions ask.

pub mod marks;
pub mod packed;
pub mod parking;
pub mod protection;
#[doc(hidden)]
pub mod question;
pub mod record;
#[doc(hidden)]
pub mod rollout;
#[doc(hidden)]
pub mod snapshot;
#[doc(hidden)]
pub mod sync;
pub mod verdict;
pub mod world;
