//! The commands that only edit manifests. They are a library so that a fuzz target can reach them, and are no API.

pub mod annotate;
pub mod import;
pub mod manifests;
pub mod offline;
pub mod output;
