//! The registration of the webhook configurations and the admission policy, with `--url`.
//!
//! It happens at the start and when the settings change, and at no other time: deleting the configurations takes
//! depgate out of the way, and replicas whose settings differ do not fight. The caBundle is written apart from this.

use std::sync::Arc;
use std::time::Duration;

use depgate_cluster::api::{self, Api};
use depgate_cluster::cache::{Cache, View};
use depgate_core::decide::Confirm;
use depgate_core::spec::config::Config;
use depgate_core::spec::keys;
use depgate_core::state::world::World;
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding,
    ValidatingWebhookConfiguration,
};
use kube::api::{Patch, PatchParams};
use tokio::sync::watch::Receiver;

use crate::definitions::{NAME, Site, definitions};
use crate::policy::admission_policy;

const RETRY: Duration = Duration::from_secs(2);

/// The API server loads a policy about once a second.
const POLICY_CHECKS: [Duration; 40] = [Duration::from_millis(250); 40];

/// Applies the policy and waits until it is in force. An account that may not write policies does without.
pub async fn install_policy(cache: &Cache) -> Result<(), api::Error> {
    let (api, [policy, binding]) = (cache.api(), admission_policy());
    let options = PatchParams::apply(keys::FIELD_MANAGER).force();
    let apply = async {
        kube::Api::<ValidatingAdmissionPolicy>::all(api.client()).patch(NAME, &options, &Patch::Apply(policy)).await?;
        kube::Api::<ValidatingAdmissionPolicyBinding>::all(api.client())
            .patch(NAME, &options, &Patch::Apply(binding))
            .await
    };
    match api.in_time(apply).await {
        Err(error) if error.is(403) => tracing::info!("this account may not install the admission policy"),
        Err(error) => return Err(error),
        Ok(_) => {
            for pause in POLICY_CHECKS {
                tokio::time::sleep(pause).await;
                if cache.view().settle(|view: &View<'_>| view.has_policy(), |_| Confirm::Nothing).await == Ok(true) {
                    break;
                }
            }
        }
    }
    Ok(())
}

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
