//! The caBundle of the webhook configurations, as sets of certificates.

use std::collections::BTreeSet;

use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration};
use kube::api::{Api, ApiResource, DynamicObject, Patch, PatchParams};
use pem::{EncodeConfig, LineEnding, Pem};
use serde_json::{Value, from_value, json};

use crate::Error;

const LABEL: &str = "CERTIFICATE";
const FIELD_MANAGER: &str = "depgate";

/// Certificates in DER. As a set, so that order and spacing are nothing to fight over.
pub(crate) type Certificates = BTreeSet<Vec<u8>>;

/// The certificates in a PEM text; none if it is damaged.
pub(crate) fn certificates(pem: &[u8]) -> Certificates {
    let blocks = pem::parse_many(pem).unwrap_or_default();
    blocks.into_iter().filter(|block| block.tag() == LABEL).map(Pem::into_contents).collect()
}

fn ca_bundle(certificates: &Certificates) -> ByteString {
    let format = EncodeConfig::new().set_line_ending(LineEnding::LF);
    let encode = |der: &Vec<u8>| pem::encode_config(&Pem::new(LABEL, der.clone()), format).into_bytes();
    ByteString(certificates.iter().flat_map(encode).collect())
}

/// One of the two webhook configurations.
pub(crate) struct Configuration {
    pub api: Api<DynamicObject>,
    pub name: String,
    kind: String,
}

/// What a configuration trusted when it was read.
#[derive(Default)]
pub(crate) struct Trusted {
    version: Option<String>,
    /// One set for each webhook, in order. None if the configuration is not there.
    pub by_webhook: Vec<Certificates>,
}

impl Configuration {
    pub fn both(client: &kube::Client, name: &str) -> [Self; 2] {
        [
            ApiResource::erase::<MutatingWebhookConfiguration>(&()),
            ApiResource::erase::<ValidatingWebhookConfiguration>(&()),
        ]
        .map(|resource| Self {
            api: Api::all_with(client.clone(), &resource),
            name: name.into(),
            kind: resource.kind,
        })
    }

    pub async fn read(&self) -> Result<Trusted, Error> {
        let Some(found) = self.api.get_opt(&self.name).await.map_err(|cause| self.error(cause))? else {
            return Ok(Trusted::default());
        };
        let trusted_by = |webhook: &Value| {
            certificates(&from_value::<ByteString>(webhook["clientConfig"]["caBundle"].clone()).unwrap_or_default().0)
        };
        let by_webhook = found.data["webhooks"].as_array().into_iter().flatten().map(trusted_by).collect();
        Ok(Trusted { version: found.metadata.resource_version, by_webhook })
    }

    /// Sets each webhook's caBundle, and nothing else. Returns false if the configuration has changed since `read`.
    pub async fn write(&self, read: &Trusted, wanted: &[Certificates]) -> Result<bool, Error> {
        let version = json!({"op": "replace", "path": "/metadata/resourceVersion", "value": read.version});
        let bundles = wanted.iter().enumerate().map(|(index, cas)| {
            json!({"op": "add", "path": format!("/webhooks/{index}/clientConfig/caBundle"), "value": ca_bundle(cas)})
        });
        let patch = from_value(std::iter::once(version).chain(bundles).collect());
        let patch = Patch::<()>::Json(patch.map_err(|cause| self.error(kube::Error::SerdeError(cause)))?);
        let options = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() };
        match self.api.patch(&self.name, &options, &patch).await {
            Ok(_) => {
                tracing::info!(kind = self.kind, "wrote the caBundle");
                Ok(true)
            }
            Err(kube::Error::Api(status)) if status.is_conflict() || status.is_not_found() => Ok(false),
            Err(cause) => Err(self.error(cause)),
        }
    }

    fn error(&self, cause: kube::Error) -> Error {
        Error::Trust { configuration: format!("{}/{}", self.kind, self.name), source: cause.into() }
    }
}
