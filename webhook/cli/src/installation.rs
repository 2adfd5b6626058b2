//! What the cluster tells of the depgate that is installed in it.

use std::path::Path;

use depgate_cluster::api::Api;
use depgate_core::spec::config::Config;
use depgate_core::spec::keys::CONFIGURATION;
use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration;
use k8s_openapi::api::core::v1::ConfigMap;

use crate::manifests;

const USUAL_NAMESPACE: &str = "depgate-system";

/// The namespace of the Service that the webhooks call, or else the usual one.
pub async fn namespace(api: &Api) -> String {
    let all = kube::Api::<ValidatingWebhookConfiguration>::all(api.client());
    let webhooks = api.in_time(all.get(CONFIGURATION)).await.ok().and_then(|it| it.webhooks).unwrap_or_default();
    let service = webhooks.into_iter().find_map(|webhook| webhook.client_config.service);
    service.map_or_else(|| USUAL_NAMESPACE.into(), |service| service.namespace)
}

/// The text of the chart's configuration file, if this user may read it.
pub async fn config_text(api: &Api, namespace: &str) -> Option<String> {
    let all = kube::Api::<ConfigMap>::namespaced(api.client(), namespace);
    api.in_time(all.get(CONFIGURATION)).await.ok()?.data?.remove("config.yaml")
}

/// The configuration in `file`, or else the chart's, or else the default.
pub async fn config(api: &Api, file: Option<&Path>) -> anyhow::Result<Config> {
    if let Some(file) = file {
        return manifests::read_config(file);
    }
    let text = config_text(api, &namespace(api).await).await;
    Ok(text.and_then(|text| Config::parse(&text).ok()).unwrap_or_default())
}
