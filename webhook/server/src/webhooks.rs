//! The registration of the webhook configurations and the admission policy, with `--url`.
//!
//! It happens at the start and when the settings change, and at no other time: deleting the configurations takes
//! depgate out of the way, and replicas whose settings differ do not fight. The caBundle is written apart from this.

use std::sync::Arc;
use std::time::Duration;

use depgate_certs::Paths;
use depgate_cluster::api;
use depgate_cluster::cache::Cache;
use depgate_core::kube::object::ObjectKey;
use depgate_core::spec::config::Config;
use serde_json::Value;
use tokio::sync::watch::Receiver;

use crate::definitions::{Site, definitions};
use crate::policy::{admission_policy, is_policy_in_force};

const RETRY: Duration = Duration::from_secs(2);

/// The API server loads a policy about once a second.
const POLICY_CHECKS: [Duration; 40] = [Duration::from_millis(250); 40];

async fn apply_all(cache: &Cache, objects: &[Value]) -> Result<(), api::Error> {
    let catalog = cache.catalog();
    for (object, key) in objects.iter().map(|object| (object, ObjectKey::of(object))) {
        cache.api().apply(api::served(&catalog, &key.kind)?, &key, object, "&force=true").await?;
    }
    Ok(())
}

/// Applies the policy and waits until it is in force. An account that may not write policies does without.
pub async fn install_policy(cache: &Cache, namespace: &str) -> Result<(), api::Error> {
    match apply_all(cache, &admission_policy()).await {
        Err(error) if error.is(403) => tracing::info!("this account may not install the admission policy"),
        Err(error) => return Err(error),
        Ok(_) => {
            for pause in POLICY_CHECKS {
                tokio::time::sleep(pause).await;
                if matches!(is_policy_in_force(cache.api(), namespace).await, Ok(true)) {
                    break;
                }
            }
        }
    }
    Ok(())
}

pub struct Webhooks {
    pub site: Site,
    pub paths: Arc<Paths>,
}

impl Webhooks {
    pub async fn keep_current(self, cache: Arc<Cache>, mut configs: Receiver<Arc<Config>>) {
        while configs.changed().await.is_ok() {
            let config = configs.borrow_and_update().clone();
            if let Err(error) = self.register(&cache, &config).await {
                tracing::warn!(%error, "cannot update the webhooks");
                tokio::time::sleep(RETRY).await;
                configs.mark_changed();
            }
        }
    }

    pub async fn register(&self, cache: &Cache, config: &Config) -> Result<(), api::Error> {
        let mut site = self.site.clone();
        let secret = self.paths.issue().map_err(|error| api::Error::Unreachable(error.into()))?;
        site.url.iter_mut().for_each(|url| url.set_path(&secret));
        apply_all(cache, &definitions(config, &site)).await
    }
}
