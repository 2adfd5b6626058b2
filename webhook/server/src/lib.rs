//! The webhook's server: HTTP routes, TLS, and its registration with the API server.

mod canary;
mod conditions;
mod config_file;
mod definitions;
mod lease;
mod ops;
mod review;
mod routes;
mod serve;
mod tls;
mod webhooks;

pub use definitions::{Site, definitions};
pub use depgate_certs::CertificateFiles;
pub use routes::router;
pub use serve::{Error, Options, serve};
