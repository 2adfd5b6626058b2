//! The webhook's serving certificate: where it comes from, and how it is replaced without dropping a request.
//!
//! A [`Source`] gives the latest [`Bundle`], from a Secret that all replicas share or from mounted files. Each replica's
//! [`Keeper`] makes the webhook configurations trust it, and only then hands it on to be served. It also keeps a
//! secret in their [`Paths`], so that depgate in turn can trust its caller.

mod bundle;
mod error;
mod files;
mod issue;
mod keeper;
mod paths;
mod secret;
mod tls;
mod trust;

pub use bundle::Bundle;
pub use error::Error;
pub use files::{CertificateFiles, WatchedFiles};
pub use keeper::{Keeper, Source};
pub use paths::Paths;
pub use secret::SharedSecret;
pub use tls::{ClientCheck, server_config};
