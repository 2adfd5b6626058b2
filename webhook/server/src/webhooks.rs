//! The registration of the webhook configurations, with `--url`.
//!
//! It happens at the start and when the settings change, and at no other time: deleting the configurations takes
//! depgate out of the way, and replicas whose settings differ do not fight. The caBundle is written apart from this.

use std::sync::Arc;
use std::time::Duration;

use depgate_cluster::api::{self, Api};
use depgate_core::spec::config::Config;
use depgate_core::spec::keys;
use k8s_openapi::api::admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration};
use kube::api::{Patch, PatchParams};
use tokio::sync::watch::Receiver;

use crate::definitions::{NAME, Site, definitions};

const RETRY: Duration = Duration::from_secs(2);

/// What is registered.
pub struct Webhooks {
    pub site: Site,
}

impl Webhooks {
    /// Registers again whenever the settings change.
    pub async fn keep_current(self, api: Api, mut configs: Receiver<Arc<Config>>) {
        while configs.changed().await.is_ok() {
            let config = configs.borrow_and_update().clone();
            if let Err(error) = self.register(&api, &config).await {
                tracing::warn!(%error, "cannot update the webhooks");
                tokio::time::sleep(RETRY).await;
                configs.mark_changed();
            }
        }
    }

    pub async fn register(&self, api: &Api, config: &Config) -> Result<(), api::Error> {
        let [mutate, validate] = definitions(config, &self.site);
        let options = PatchParams::apply(keys::FIELD_MANAGER).force();
        let mutating = kube::Api::<MutatingWebhookConfiguration>::all(api.client());
        api.in_time(mutating.patch(NAME, &options, &Patch::Apply(mutate))).await?;
        let validating = kube::Api::<ValidatingWebhookConfiguration>::all(api.client());
        api.in_time(validating.patch(NAME, &options, &Patch::Apply(validate))).await?;
        Ok(())
    }
}
