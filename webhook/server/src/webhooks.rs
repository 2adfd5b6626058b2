//! The webhook configurations, and their registration.

use depgate_cluster::api::{self, Api, within_deadline};
use depgate_core::config::Config;
use depgate_core::keys;
use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration};
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};
use url::Url;

use crate::conditions;
use crate::routes::Step;

/// The name of both configurations, and of the Service.
pub const NAME: &str = "depgate";

/// What the definitions depend on.
pub struct Webhooks<'a> {
    pub config: &'a Config,
    /// depgate's own namespace.
    pub namespace: &'a str,
    /// Who depgate's own writes come from.
    pub own_user: &'a str,
    /// Where the API server finds depgate, if not at its Service.
    pub url: Option<&'a Url>,
    pub ca_pem: &'a str,
    pub timeout_seconds: u8,
}

impl Webhooks<'_> {
    pub async fn register(&self, api: &Api) -> Result<(), api::Error> {
        let options = PatchParams::apply(keys::FIELD_MANAGER).force();
        let mutating = kube::Api::<MutatingWebhookConfiguration>::all(api.client());
        within_deadline(mutating.patch(NAME, &options, &Patch::Apply(self.configuration(Step::Mutate)))).await?;
        let validating = kube::Api::<ValidatingWebhookConfiguration>::all(api.client());
        within_deadline(validating.patch(NAME, &options, &Patch::Apply(self.configuration(Step::Validate)))).await?;
        Ok(())
    }

    fn configuration(&self, step: Step) -> Value {
        let (kind, verb, pods) = match step {
            Step::Mutate => ("MutatingWebhookConfiguration", "park", conditions::stamped_or_templated_pods()),
            Step::Validate => ("ValidatingWebhookConfiguration", "hold", conditions::templated_pods()),
        };
        let mut objects =
            self.webhook(step, &format!("{verb}.depends-on.depgate"), &conditions::objects(self.own_user));
        objects["failurePolicy"] = "Fail".into();
        objects["rules"] =
            json!([{"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"], "operations": ["CREATE", "UPDATE"]}]);
        let mut pods = self.webhook(step, &format!("{verb}-pods.depends-on.depgate"), &pods);
        pods["failurePolicy"] = json!(self.config.pod_webhook_failure_policy);
        pods["rules"] =
            json!([{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}]);
        json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": kind,
            "metadata": {"name": NAME},
            "webhooks": [objects, pods],
        })
    }

    /// The reinvocation policy stays `Never`: a second call would take depgate's own pause for the user's.
    fn webhook(&self, step: Step, name: &str, condition: &str) -> Value {
        let excluded: Vec<&str> =
            self.config.exclude_namespaces.iter().map(String::as_str).chain([self.namespace]).collect();
        let mut client = match self.url {
            Some(url) => json!({"url": format!("{}{}", url.as_str().trim_end_matches('/'), step.path())}),
            None => json!({"service": {"namespace": self.namespace, "name": NAME, "path": step.path()}}),
        };
        client["caBundle"] = json!(ByteString(self.ca_pem.into()));
        json!({
            "name": name,
            "admissionReviewVersions": ["v1"],
            "clientConfig": client,
            "sideEffects": "NoneOnDryRun",
            // Only the validating step holds. A pod is not kept long from its node if depgate hangs.
            "timeoutSeconds": if step == Step::Validate { self.timeout_seconds } else { 10 },
            "namespaceSelector": {
                "matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": excluded}],
            },
            "matchConditions": [{"name": "gated", "expression": condition}],
        })
    }
}
