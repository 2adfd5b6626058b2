//! The webhook's server: HTTP routes, TLS, and its registration with the API server.

mod canary;
mod conditions;
mod config_file;
mod definitions;
mod lease;
mod ops;
mod options;
mod policy;
mod review;
mod route;
mod routes;
mod serve;
mod tls;
mod webhooks;

pub use canary::{Health, health};
pub use conditions::{audited as audit_condition, rules as rule_conditions};
pub use definitions::{Site, definitions};
pub use options::Options;
pub use policy::{admission_policy, is_policy_in_force};
pub use routes::router;
pub use serve::{Error, serve};
