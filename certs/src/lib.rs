//! The webhook's serving certificate: where it comes from, and how it is replaced without dropping a request.
//!
//! A [`Source`] gives the latest [`Bundle`], from a Secret that all replicas share or from mounted files. Each replica's
//! [`Keeper`] makes the webhook configurations trust it, and only then hands it on to be served.

mod files;
mod issue;
mod keeper;
mod secret;
mod tls;
mod trust;

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

pub use files::{CertificateFiles, WatchedFiles};
pub use keeper::{Keeper, Source};
pub use secret::SharedSecret;
pub use tls::{ClientCheck, server_config};

/// kube's client has no deadline of its own.
const DEADLINE: Duration = Duration::from_secs(30);

/// What a server needs to speak TLS, and what its clients need to trust it.
#[derive(Clone, PartialEq, Eq)]
pub struct Bundle {
    /// The CA certificates, for a webhook's `caBundle`. Empty if someone else writes that.
    pub ca_pem: String,
    /// The serving certificate, signed by the CA.
    pub cert_pem: String,
    /// The serving certificate's private key.
    pub key_pem: String,
}

impl Bundle {
    /// When the serving certificate expires, in Unix seconds.
    pub fn expires_at(&self) -> Option<i64> {
        issue::inspect(&self.cert_pem, |cert| cert.validity().not_after.timestamp())
    }
}

impl fmt::Debug for Bundle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bundle").field("ca_pem", &self.ca_pem).field("cert_pem", &self.cert_pem).finish_non_exhaustive()
    }
}

/// Why a certificate cannot be had, trusted or served.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The list of hosts was empty.
    #[error("a serving certificate needs at least one host")]
    NoHosts,
    /// A host cannot be put in a certificate.
    #[error("{0:?} is neither a DNS name nor an IP address")]
    InvalidHost(String),
    /// Making a key or signing failed.
    #[error("cannot issue a certificate")]
    Issue(#[from] rcgen::Error),
    /// The API server did not give the Secret.
    #[error("cannot read Secret {secret}")]
    Read {
        /// The Secret, as `namespace/name`.
        secret: String,
        /// The API server's answer.
        source: Box<kube::Error>,
    },
    /// The API server did not take the Secret.
    #[error("cannot write Secret {secret}")]
    Write {
        /// The Secret, as `namespace/name`.
        secret: String,
        /// The API server's answer.
        source: Box<kube::Error>,
    },
    /// A webhook configuration cannot be read or patched.
    #[error("cannot keep the caBundle of {configuration}")]
    Trust {
        /// The configuration, as `Kind/name`.
        configuration: String,
        /// The API server's answer.
        source: Box<kube::Error>,
    },
    /// The deadline passed.
    #[error("the API server does not answer")]
    TimedOut,
    /// A file is missing, or holds the wrong thing.
    #[error("{}: {problem}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong.
        problem: String,
    },
    /// TLS cannot be spoken with these certificates.
    #[error("{0}")]
    Unusable(String),
}

impl Error {
    /// The message with its cause, for a log.
    pub fn with_cause(&self) -> String {
        std::error::Error::source(self).map_or_else(|| self.to_string(), |cause| format!("{self}: {cause}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn debug_output_leaves_out_the_key() {
        let bundle = Bundle { ca_pem: "ca".into(), cert_pem: "cert".into(), key_pem: "private".into() };
        assert_eq!(format!("{bundle:?}"), r#"Bundle { ca_pem: "ca", cert_pem: "cert", .. }"#);
    }
}
