//! Turns certificates into a TLS server's settings.

use std::sync::Arc;

use rustls::client::danger::HandshakeSignatureValid;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, RootCertStore, ServerConfig, SignatureScheme,
};
use x509_parser::parse_x509_certificate;

use crate::trust::certificates;
use crate::{Bundle, Error};

/// Settings that serve `bundle`, to everyone or only to the clients that pass a check.
pub fn server_config(bundle: &Bundle, clients: Option<Arc<ClientCheck>>) -> Result<ServerConfig, Error> {
    let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(bundle.cert_pem.as_bytes()).collect();
    let chain = chain.ok().filter(|chain| !chain.is_empty());
    let chain = chain.ok_or_else(|| Error::Unusable("there is no certificate in PEM".into()))?;
    // The parser's own words may quote the key.
    let key = PrivateKeyDer::from_pem_slice(bundle.key_pem.as_bytes())
        .map_err(|_| Error::Unusable("its key is not an unencrypted private key in PEM".into()))?;
    #[allow(deprecated, reason = "naming the ring provider is deprecated too, and it is the only one enabled")]
    let builder = ServerConfig::builder();
    let builder = match clients {
        Some(check) => builder.with_client_cert_verifier(check),
        None => builder.with_no_client_auth(),
    };
    let mut config = builder
        .with_single_cert(chain, key)
        .map_err(|cause| Error::Unusable(format!("the certificate and its key do not go together: {cause}")))?;
    // The API server offers HTTP/2 only on loopback, and loses answers when such a connection closes under load.
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(config)
}

/// Demands a client certificate from certain CAs, and perhaps with a certain common name.
#[derive(Debug)]
pub struct ClientCheck {
    signed: Arc<dyn ClientCertVerifier>,
    name: Option<String>,
}

impl ClientCheck {
    /// Fails if `ca_pem` holds no certificate.
    pub fn new(ca_pem: &str, name: Option<String>) -> Result<Self, Error> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates(ca_pem.as_bytes()).into_iter().map(CertificateDer::from));
        #[allow(deprecated, reason = "naming the ring provider is deprecated too, and it is the only one enabled")]
        let signed = WebPkiClientVerifier::builder(roots.into()).build();
        Ok(Self { signed: signed.map_err(|_| Error::Unusable("there is no CA certificate in PEM".into()))?, name })
    }
}

fn has_common_name(cert: &[u8], wanted: &str) -> bool {
    parse_x509_certificate(cert).is_ok_and(|(_, cert)| {
        cert.subject().iter_common_name().any(|name| name.as_str().is_ok_and(|name| name == wanted))
    })
}

impl ClientCertVerifier for ClientCheck {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        self.signed.root_hint_subjects()
    }

    fn verify_client_cert(
        &self,
        cert: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        let verified = self.signed.verify_client_cert(cert, intermediates, now)?;
        match &self.name {
            Some(name) if !has_common_name(cert, name) => Err(CertificateError::ApplicationVerificationFailure.into()),
            _ => Ok(verified),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.signed.verify_tls12_signature(message, cert, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.signed.verify_tls13_signature(message, cert, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.signed.supported_verify_schemes()
    }
}
