//! Certificates from someone other than depgate.

use anyhow::Result;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

/// A CA.
pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    /// A new one with this common name.
    pub fn new(name: &str) -> Result<Self> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Ok(Self(CertifiedIssuer::self_signed(params, KeyPair::generate()?)?))
    }

    /// Its certificate.
    pub fn pem(&self) -> String {
        self.0.pem().trim().to_owned()
    }

    /// A certificate with `name` as host and common name, and its key, in PEM.
    pub fn issue(&self, name: &str) -> Result<(String, String)> {
        let (mut params, key) = (CertificateParams::new([name.to_owned()])?, KeyPair::generate()?);
        params.distinguished_name.push(DnType::CommonName, name);
        Ok((params.signed_by(&key, &self.0)?.pem(), key.serialize_pem()))
    }
}
