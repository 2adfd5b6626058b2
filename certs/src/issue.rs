//! Inspects and issues certificates. No I/O, and the time is an argument.

use std::collections::BTreeSet;
use std::net::IpAddr;

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
    PKCS_ECDSA_P256_SHA256,
};
use time::{Duration, OffsetDateTime};
use x509_parser::certificate::X509Certificate;
use x509_parser::extensions::GeneralName;
use x509_parser::pem::parse_x509_pem;

use crate::Error;

const CA_LIFE: Duration = Duration::days(3650);
const SERVING_LIFE: Duration = Duration::days(365);
/// Certificates start this long ago, for an API server whose clock is behind.
const CLOCK_SKEW: Duration = Duration::hours(1);

/// A certificate and its key as stored: either may be empty or damaged.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Pair {
    pub cert_pem: String,
    pub key_pem: String,
}

/// A CA and the serving certificate that it should have signed.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Chain {
    pub ca: Pair,
    pub serving: Pair,
}

impl Chain {
    pub fn has_sound_ca(&self) -> bool {
        let is_sound = |cert: &X509Certificate| cert.is_ca() && matches_key(cert, &self.ca.key_pem);
        inspect(&self.ca.cert_pem, is_sound) == Some(true) && issuer(&self.ca).is_ok()
    }
}

/// Returns what must replace `stored` to serve `hosts` at `now`, or `None` if it will do.
pub(crate) fn renew(stored: &Chain, hosts: &[String], now: OffsetDateTime) -> Result<Option<Chain>, Error> {
    if hosts.is_empty() {
        return Err(Error::NoHosts);
    }
    let mut names = hosts.iter().map(|host| canonical_name(host)).collect::<Result<BTreeSet<_>, _>>()?;
    let stored_names = inspect(&stored.serving.cert_pem, subject_names).unwrap_or_default();

    let ca_is_usable = stored.has_sound_ca() && outlives_a_new_certificate(&stored.ca, now);
    if ca_is_usable && names.is_subset(&stored_names) && is_fit_to_serve(stored, now) {
        return Ok(None);
    }
    // Another replica may serve under the other names, and would reissue in turn if they went.
    names.extend(stored_names);
    let ca = if ca_is_usable { stored.ca.clone() } else { issue_ca(now)? };
    let serving = issue_serving(&ca, names, now)?;
    Ok(Some(Chain { ca, serving }))
}

/// Spells a host the way [`subject_names`] reads it back. An IPv6 address may have the brackets of a URL.
fn canonical_name(host: &str) -> Result<String, Error> {
    let unbracketed = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(host);
    if let Ok(address) = unbracketed.parse::<IpAddr>() {
        return Ok(address.to_string());
    }
    let is_label =
        |label: &str| !label.is_empty() && label.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_*".contains(&b));
    let name = host.strip_suffix('.').unwrap_or(host);
    if name.split('.').all(is_label) { Ok(name.to_ascii_lowercase()) } else { Err(Error::InvalidHost(host.to_owned())) }
}

/// Applies `read` to the certificate, if it is one.
pub(crate) fn inspect<T>(cert_pem: &str, read: impl FnOnce(&X509Certificate) -> T) -> Option<T> {
    let (_, pem) = parse_x509_pem(cert_pem.as_bytes()).ok()?;
    Some(read(&pem.parse_x509().ok()?))
}

fn subject_names(cert: &X509Certificate) -> BTreeSet<String> {
    let Ok(Some(extension)) = cert.subject_alternative_name() else { return BTreeSet::new() };
    let spell = |name: &GeneralName| match *name {
        GeneralName::DNSName(name) => canonical_name(name).ok(),
        GeneralName::IPAddress(octets) => {
            let v4 = <[u8; 4]>::try_from(octets).map(IpAddr::from);
            v4.or_else(|_| <[u8; 16]>::try_from(octets).map(IpAddr::from)).ok().map(|address| address.to_string())
        }
        _ => None,
    };
    extension.value.general_names.iter().filter_map(spell).collect()
}

fn matches_key(cert: &X509Certificate, key_pem: &str) -> bool {
    KeyPair::from_pem(key_pem).is_ok_and(|key| *key.public_key_raw() == *cert.public_key().subject_public_key.data)
}

fn outlives_a_new_certificate(ca: &Pair, now: OffsetDateTime) -> bool {
    inspect(&ca.cert_pem, |cert| now + SERVING_LIFE < cert.validity().not_after.to_datetime()) == Some(true)
}

fn is_fit_to_serve(Chain { ca, serving }: &Chain, now: OffsetDateTime) -> bool {
    let is_fit = |cert: &X509Certificate| {
        let (start, end) = (cert.validity().not_before.to_datetime(), cert.validity().not_after.to_datetime());
        let renew_at = end - (end - start) / 3;
        (start..renew_at).contains(&now)
            && matches_key(cert, &serving.key_pem)
            && inspect(&ca.cert_pem, |ca| cert.verify_signature(Some(ca.public_key())).is_ok()) == Some(true)
    };
    inspect(&serving.cert_pem, is_fit) == Some(true)
}

fn issuer(ca: &Pair) -> Result<Issuer<'static, KeyPair>, rcgen::Error> {
    Issuer::from_ca_cert_pem(&ca.cert_pem, KeyPair::from_pem(&ca.key_pem)?)
}

fn issue_ca(now: OffsetDateTime) -> Result<Pair, rcgen::Error> {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, "depgate CA");
    (params.not_before, params.not_after) = (now - CLOCK_SKEW, now + CA_LIFE);
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
    Ok(Pair { cert_pem: params.self_signed(&key)?.pem(), key_pem: key.serialize_pem() })
}

fn issue_serving(ca: &Pair, names: BTreeSet<String>, now: OffsetDateTime) -> Result<Pair, rcgen::Error> {
    let mut params = CertificateParams::new(Vec::from_iter(names))?;
    params.distinguished_name.push(DnType::CommonName, "depgate");
    (params.not_before, params.not_after) = (now - CLOCK_SKEW, now + SERVING_LIFE);
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    params.use_authority_key_identifier_extension = true;
    let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
    Ok(Pair { cert_pem: params.signed_by(&key, &issuer(ca)?)?.pem(), key_pem: key.serialize_pem() })
}

#[cfg(test)]
mod tests;
