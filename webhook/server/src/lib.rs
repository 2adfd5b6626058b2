//! The webhook's server: HTTP routes, TLS, and its registration with the API server.

mod canary;
mod conditions;
mod config_file;
mod definitions;
mod ops;
mod review;
mod routes;
mod serve;
mod webhooks;

pub use definitions::{Site, definitions};
pub use serve::{Error, Options, serve};
