//! The webhook configurations: the one source for `--url` mode and for the chart.

use depgate_core::kube::object::well_known::{APPLICATION, FLUX_SOURCES, HELM_RELEASE, KUSTOMIZATION, LEASE};
use depgate_core::spec::config::Config;
use depgate_core::spec::keys;
use depgate_core::state::protection;
use serde_json::{Value, json};
use url::Url;

use crate::routes::Step;
use crate::{announcements, conditions};

/// The name of both configurations, and of the Service.
pub const NAME: &str = protection::CONFIGURATION;
const SOURCES: &str = "sync-sources.depends-on.depgate";

/// Where and as whom depgate runs.
#[derive(Clone, Debug)]
pub struct Site {
    /// depgate's own namespace.
    pub namespace: String,
    /// Who depgate's own writes come from.
    pub own_user: String,
    /// Where the API server finds depgate, if not at its Service.
    pub url: Option<Url>,
    /// How long the API server waits for a held request.
    pub timeout_seconds: u8,
}

/// The mutating and the validating configuration, without a CA bundle.
pub fn definitions(config: &Config, site: &Site) -> [Value; 2] {
    [Step::Mutate, Step::Validate].map(|step| site.configuration(config, step))
}

impl Site {
    fn configuration(&self, config: &Config, step: Step) -> Value {
        let (kind, verb, pods) = match step {
            Step::Mutate => ("MutatingWebhookConfiguration", "park", conditions::stamped_or_templated_pods(config)),
            _ => ("ValidatingWebhookConfiguration", "hold", conditions::templated_pods(config)),
        };
        let mut objects = self.webhook(
            config,
            step,
            &format!("{verb}.depends-on.depgate"),
            &conditions::objects(config, &self.own_user),
        );
        objects["failurePolicy"] = "Fail".into();
        objects["rules"] = creates_and_updates(config);
        let mut pods = self.webhook(config, step, &format!("{verb}-pods.depends-on.depgate"), &pods);
        pods["failurePolicy"] = json!(config.pod_webhook_failure_policy);
        pods["rules"] = json!([{"apiGroups": ["", "batch"], "apiVersions": ["v1"], "resources": ["pods", "jobs"], "operations": ["CREATE"]}]);
        let mut webhooks = vec![objects, pods];
        if step == Step::Validate {
            webhooks.extend(self.status_guards(config));
            webhooks.extend(self.delete_webhooks(config));
            webhooks.extend(self.sync_webhooks(config));
        } else {
            webhooks.push(self.observed_generation(config));
        }
        if let Some(audited) = conditions::audited(config) {
            webhooks.iter_mut().for_each(|webhook| add_condition(webhook, "enforced", &format!("!({audited})")));
            webhooks.extend((step == Step::Validate).then(|| self.audit(config, &audited)));
        }
        // These two see dependencies, which may be in any namespace.
        let sees_dependents =
            |webhook: &&mut Value| webhook["name"] != protection::WEBHOOK && webhook["name"] != SOURCES;
        for webhook in webhooks.iter_mut().filter(sees_dependents).filter(|_| !config.namespace_labels.is_empty()) {
            webhook["namespaceSelector"]["matchLabels"] = json!(config.namespace_labels);
        }
        webhooks.push(self.canary(config, step, verb));
        // Server-side apply compares a list of rules whole, so a rule without its default scope would conflict once stored.
        for rules in webhooks.iter_mut().filter_map(|webhook| webhook.get_mut("rules")?.as_array_mut()) {
            rules.iter_mut().for_each(|rule| rule["scope"] = "*".into());
        }
        json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": kind,
            "metadata": {"name": NAME},
            "webhooks": webhooks,
        })
    }

    /// Stands in for all the others where `audit` is on. It fails open, and holds nothing.
    fn audit(&self, config: &Config, audited: &str) -> Value {
        let is_gated =
            conditions::any([conditions::objects(config, &self.own_user), conditions::templated_pods(config)]);
        let condition = conditions::all(["has(object.metadata)".into(), is_gated]);
        let mut webhook = self.webhook(config, Step::Audit, "audit.depends-on.depgate", &condition);
        add_condition(&mut webhook, "audited", audited);
        webhook["failurePolicy"] = "Ignore".into();
        webhook["timeoutSeconds"] = 5.into();
        webhook["rules"] = creates_and_updates(config);
        webhook
    }

    /// Gets only the dry run by which depgate and its commands check that a call arrives, in any namespace.
    fn canary(&self, config: &Config, step: Step, verb: &str) -> Value {
        let mut webhook = self.webhook(config, step, &format!("{verb}-canary.depends-on.depgate"), "request.dryRun");
        webhook["failurePolicy"] = "Fail".into();
        webhook["timeoutSeconds"] = 10.into();
        webhook["namespaceSelector"] = json!({});
        webhook["objectSelector"] = json!({"matchLabels": {keys::CANARY: "true"}});
        webhook["rules"] = json!([{"apiGroups": [LEASE.group], "apiVersions": ["v1"], "resources": ["leases"], "operations": ["CREATE"]}]);
        webhook
    }

    /// Keeps the status of a parked update behind. It fails open, so that status writes work with depgate down.
    fn observed_generation(&self, config: &Config) -> Value {
        let mut webhook =
            self.webhook(config, Step::Mutate, "observed.depends-on.depgate", &conditions::parked_updates());
        webhook["failurePolicy"] = "Ignore".into();
        webhook["timeoutSeconds"] = 3.into();
        webhook["objectSelector"] = json!({"matchLabels": {keys::PARKED: "true"}});
        webhook["rules"] = json!([{"apiGroups": config.api_groups, "apiVersions": ["*"], "resources": ["*/status"], "operations": ["UPDATE"]}]);
        webhook
    }

    /// A status write to a built-in kind can change annotations too, which would get entries past the tenancy check.
    fn status_guards(&self, config: &Config) -> [Value; 3] {
        let guard = |name: &str, groups: Value, resources: Value| {
            let mut guard = self.webhook(config, Step::Validate, name, &conditions::status_writes_to_keys(config));
            guard["failurePolicy"] = "Fail".into();
            guard["rules"] =
                json!([{"apiGroups": groups, "apiVersions": ["*"], "resources": resources, "operations": ["UPDATE"]}]);
            guard
        };
        let workloads =
            ["deployments", "statefulsets", "daemonsets", "replicasets", "jobs", "cronjobs", "replicationcontrollers"];
        let workloads = json!(workloads.map(|plural| format!("{plural}/status")));
        // The label spares every other pod's status writes the match condition.
        let pods = |name: &str, label: &str| {
            let mut pods = guard(name, json!([""]), json!(["pods/status"]));
            pods["objectSelector"] = json!({"matchExpressions": [{"key": label, "operator": "Exists"}]});
            pods
        };
        [
            guard("status.depends-on.depgate", json!(["", "apps", "batch"]), workloads),
            pods("parked-status.depends-on.depgate", keys::PARKED),
            pods("followed-status.depends-on.depgate", keys::FOLLOWED),
        ]
    }

    /// Both fail open, so that deletes work with depgate down.
    fn delete_webhooks(&self, config: &Config) -> [Value; 2] {
        // Its rules are the kinds protected now, which are written apart from this definition.
        let mut ordered = self.webhook(config, Step::Validate, protection::WEBHOOK, &conditions::deletes());
        ordered["failurePolicy"] = "Ignore".into();
        let mut parked = self.webhook(
            config,
            Step::Validate,
            "parked-deletes.depends-on.depgate",
            &conditions::deletes_of_parked_updates(),
        );
        parked["failurePolicy"] = "Ignore".into();
        parked["objectSelector"] = json!({"matchExpressions": [{"key": keys::PARKED, "operator": "Exists"}]});
        parked["rules"] = json!([{"apiGroups": config.api_groups, "apiVersions": ["*"], "resources": ["*"], "operations": ["DELETE"]}]);
        [ordered, parked]
    }

    /// One for each kind that syncs, and they fail closed. The one for Flux's sources only spares alerts, and fails open.
    fn sync_webhooks(&self, config: &Config) -> [Value; 4] {
        let webhook = |name: &str, group: &str, resources: &[&str], condition: String| {
            let mut webhook = self.webhook(config, Step::Sync, &format!("sync-{name}.depends-on.depgate"), &condition);
            webhook["failurePolicy"] = "Fail".into();
            webhook["rules"] =
                json!([{"apiGroups": [group], "apiVersions": ["*"], "resources": resources, "operations": ["UPDATE"]}]);
            webhook
        };
        let mut sources = webhook("sources", FLUX_SOURCES, &["*/status"], announcements::sources());
        sources["failurePolicy"] = "Ignore".into();
        sources["objectSelector"] = json!({"matchLabels": {keys::SYNC_SOURCE: "true"}});
        [
            webhook(
                "kustomizations",
                &KUSTOMIZATION.group,
                &["kustomizations/status"],
                announcements::kustomizations(),
            ),
            webhook("helmreleases", &HELM_RELEASE.group, &["helmreleases/status"], announcements::helm_releases()),
            webhook("applications", &APPLICATION.group, &["applications"], announcements::applications()),
            sources,
        ]
    }

    /// The reinvocation policy stays `Never`: a second call would take depgate's own pause for the user's.
    fn webhook(&self, config: &Config, step: Step, name: &str, condition: &str) -> Value {
        let excluded: Vec<&str> =
            config.exclude_namespaces.iter().map(String::as_str).chain([self.namespace.as_str()]).collect();
        let client = match &self.url {
            Some(url) => json!({"url": format!("{}{}", url.as_str().trim_end_matches('/'), step.path())}),
            None => json!({"service": {"namespace": self.namespace, "name": NAME, "path": step.path()}}),
        };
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

fn creates_and_updates(config: &Config) -> Value {
    json!([{"apiGroups": config.api_groups, "apiVersions": ["*"], "resources": ["*"], "operations": ["CREATE", "UPDATE"]}])
}

fn add_condition(webhook: &mut Value, name: &str, expression: &str) {
    webhook["matchConditions"]
        .as_array_mut()
        .into_iter()
        .for_each(|all| all.push(json!({"name": name, "expression": expression})));
}
