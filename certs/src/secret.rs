//! Keeps the certificates in a Secret.

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::api::{Api, ObjectMeta, PostParams};
use time::OffsetDateTime;

use crate::issue::{self, Chain, Pair};
use crate::{Bundle, Error};

/// Every lost race is another replica's progress, so a few attempts are enough.
const MAX_ATTEMPTS: u32 = 16;
/// Asks for a new CA. The write that brings it takes the annotation off, so only one replica acts.
const ROTATE: &str = "depends-on/rotate";

/// The `kubernetes.io/tls` Secret through which replicas agree on one certificate.
pub struct SharedSecret {
    pub(crate) api: Api<Secret>,
    pub(crate) name: String,
    path: String,
    hosts: Vec<String>,
    /// What the Secret last held.
    known: Chain,
}

impl SharedSecret {
    /// For a certificate that names `hosts`: DNS names or IP addresses.
    pub fn new(client: kube::Client, namespace: &str, name: &str, hosts: Vec<String>) -> Self {
        let (api, path) = (Api::namespaced(client, namespace), format!("{namespace}/{name}"));
        Self { api, name: name.to_owned(), path, hosts, known: Chain::default() }
    }

    /// Returns what the Secret holds, after creating, repairing or renewing it if need be.
    ///
    /// A serving certificate that lacks a host, is in the last third of its life or is unreadable is reissued under
    /// the same CA, and keeps the names it had. A CA in its last year is replaced. A Secret that is gone or has lost
    /// its CA gets back what it last held. Concurrent callers agree on the CA.
    pub async fn ensure(&mut self) -> Result<Bundle, Error> {
        let mut attempts = 0;
        loop {
            attempts += 1;
            let found = self.api.get_opt(&self.name).await;
            let found = found.map_err(|error| Error::Read { secret: self.path.clone(), source: error.into() })?;
            let existed = found.is_some();
            let mut secret = found.unwrap_or_else(|| empty_secret(&self.name));

            let stored = read_chain(&secret);
            let is_rotation = secret.annotations_mut().remove(ROTATE).is_some();
            let wanted = self.wanted(&stored, is_rotation)?;
            if wanted != stored {
                write_chain(&mut secret, &wanted);
                let written = if existed {
                    self.api.replace(&self.name, &PostParams::default(), &secret).await
                } else {
                    self.api.create(&PostParams::default(), &secret).await
                };
                match written {
                    Ok(_) if wanted == self.known => tracing::info!(secret = self.path, "restored the certificates"),
                    Ok(_) => {
                        let new_ca = wanted.ca != stored.ca;
                        tracing::info!(secret = self.path, hosts = ?self.hosts, new_ca, "issued a serving certificate");
                    }
                    Err(error) if lost_race(&error, existed) && attempts < MAX_ATTEMPTS => continue,
                    Err(error) => return Err(Error::Write { secret: self.path.clone(), source: error.into() }),
                }
            }
            self.known = wanted.clone();
            return Ok(into_bundle(wanted));
        }
    }

    /// Whether time alone has made a renewal due.
    pub(crate) fn is_due(&self) -> bool {
        !matches!(issue::renew(&self.known, &self.hosts, OffsetDateTime::now_utc()), Ok(None))
    }

    fn wanted(&self, stored: &Chain, is_rotation: bool) -> Result<Chain, Error> {
        let mut base = if stored.has_sound_ca() { stored } else { &self.known }.clone();
        if is_rotation {
            base.ca = Pair::default();
        }
        Ok(issue::renew(&base, &self.hosts, OffsetDateTime::now_utc())?.unwrap_or(base))
    }
}

/// Whether someone else created, changed or deleted the Secret since it was read.
fn lost_race(error: &kube::Error, existed: bool) -> bool {
    let kube::Error::Api(status) = error else { return false };
    if existed { status.is_conflict() || status.is_not_found() } else { status.is_already_exists() }
}

fn empty_secret(name: &str) -> Secret {
    Secret {
        metadata: ObjectMeta { name: Some(name.to_owned()), ..ObjectMeta::default() },
        type_: Some("kubernetes.io/tls".to_owned()),
        ..Secret::default()
    }
}

fn read_chain(secret: &Secret) -> Chain {
    let text = |key: &str| {
        let value = secret.data.as_ref().and_then(|data| data.get(key));
        value.and_then(|bytes| String::from_utf8(bytes.0.clone()).ok()).unwrap_or_default()
    };
    Chain {
        ca: Pair { cert_pem: text("ca.crt"), key_pem: text("ca.key") },
        serving: Pair { cert_pem: text("tls.crt"), key_pem: text("tls.key") },
    }
}

fn write_chain(secret: &mut Secret, Chain { ca, serving }: &Chain) {
    let entries = [
        ("ca.crt", &ca.cert_pem),
        ("ca.key", &ca.key_pem),
        ("tls.crt", &serving.cert_pem),
        ("tls.key", &serving.key_pem),
    ];
    let data = secret.data.get_or_insert_default();
    data.extend(entries.map(|(key, pem)| (key.to_owned(), ByteString(pem.clone().into_bytes()))));
}

fn into_bundle(Chain { ca, serving }: Chain) -> Bundle {
    Bundle { ca_pem: ca.cert_pem, cert_pem: serving.cert_pem, key_pem: serving.key_pem }
}
