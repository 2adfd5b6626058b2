//! What a server needs to speak TLS, and what its clients need to trust it.

use std::fmt;

use crate::issue;

#[derive(Clone, PartialEq, Eq)]
pub struct Bundle {
    /// The CA certificates, for a webhook's `caBundle`. Empty if someone else writes that.
    pub ca_pem: String,
    /// The serving certificate, signed by the CA.
    pub cert_pem: String,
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn debug_output_leaves_out_the_key() {
        let bundle = Bundle { ca_pem: "ca".into(), cert_pem: "cert".into(), key_pem: "private".into() };
        assert_eq!(format!("{bundle:?}"), r#"Bundle { ca_pem: "ca", cert_pem: "cert", .. }"#);
    }
}
