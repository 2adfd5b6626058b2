//! Keeps the certificates in a Secret.

use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::api::{Api, ObjectMeta, PostParams};
use time::OffsetDateTime;

use crate::{
    Bundle, Error,
    issue::{self, Chain, Pair},
};

/// Every lost race is another replica's progress, so a few attempts are enough.
const MAX_ATTEMPTS: u32 = 16;

/// Returns a serving certificate for `hosts` (DNS names or IP addresses) from the named `kubernetes.io/tls` Secret,
/// creating or repairing the Secret first if need be.
///
/// A serving certificate that lacks a host, is in the last third of its life or is unreadable is reissued under the
/// same CA, and keeps the names it had. An unreadable or expired CA is replaced. Concurrent callers agree on the CA.
pub async fn ensure(
    client: kube::Client,
    namespace: &str,
    secret_name: &str,
    hosts: &[String],
) -> Result<Bundle, Error> {
    let secrets = Api::<Secret>::namespaced(client, namespace);
    let path = || format!("{namespace}/{secret_name}");
    let mut attempts = 0;
    loop {
        attempts += 1;
        let found = secrets.get_opt(secret_name).await.map_err(|e| Error::Read { secret: path(), source: e.into() })?;
        let existed = found.is_some();
        let mut secret = found.unwrap_or_else(|| empty_secret(secret_name));

        let stored = read_chain(&secret);
        let Some(renewed) = issue::renew(&stored, hosts, OffsetDateTime::now_utc())? else {
            return Ok(into_bundle(stored));
        };
        write_chain(&mut secret, &renewed);
        let written = if existed {
            secrets.replace(secret_name, &PostParams::default(), &secret).await
        } else {
            secrets.create(&PostParams::default(), &secret).await
        };
        match written {
            Ok(_) => {
                let new_ca = renewed.ca != stored.ca;
                tracing::info!(secret = path(), ?hosts, new_ca, "issued a serving certificate");
                return Ok(into_bundle(renewed));
            }
            Err(error) if lost_race(&error, existed) && attempts < MAX_ATTEMPTS => {}
            Err(error) => return Err(Error::Write { secret: path(), source: error.into() }),
        }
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
