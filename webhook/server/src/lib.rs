//! The webhook's server: HTTP routes, TLS, and its registration with the API server.

mod announcements;
mod canary;
mod conditions;
mod config_file;
mod definitions;
mod lease;
mod ops;
mod policy;
mod review;
mod routes;
mod serve;
mod tls;
mod webhooks;

#[doc(hidden)]
pub use canary::{Health, health};
#[doc(hidden)]
pub use conditions::{audited as audit_condition, rules as rule_conditions};
pub use definitions::{Site, definitions};
pub use depgate_certs::CertificateFiles;
#[doc(hidden)]
pub use policy::admission_policy;
pub use routes::router;
pub use serve::{Error, Options, serve};
