//! Issues the webhook's serving certificate and keeps it, with its CA, in a Secret that all replicas share.

mod issue;
mod secret;

use std::fmt;

pub use secret::ensure;

/// What a server needs to speak TLS, and what its clients need to trust it.
#[derive(Clone, PartialEq, Eq)]
pub struct Bundle {
    /// The CA certificate, for a webhook's `caBundle`.
    pub ca_pem: String,
    /// The serving certificate, signed by the CA.
    pub cert_pem: String,
    /// The serving certificate's private key, as PKCS #8.
    pub key_pem: String,
}

impl fmt::Debug for Bundle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bundle").field("ca_pem", &self.ca_pem).field("cert_pem", &self.cert_pem).finish_non_exhaustive()
    }
}

/// Why no [`Bundle`] could be had.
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
