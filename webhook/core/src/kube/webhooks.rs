//! Webhook configurations, as far as they say which writes need a Service to answer.

use serde_json::Value;
use smol_str::SmolStr;

use super::catalog::Catalog;
use super::labels::Selector;
use super::object::{ObjectKey, text, well_known};
use super::request::Request;

#[derive(Clone, Debug, PartialEq)]
pub struct Webhooks {
    /// It grows with each change to a webhook.
    pub generation: u64,
    /// Those that fail closed, and are called at a Service.
    pub needed: Vec<Webhook>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Webhook {
    pub name: SmolStr,
    pub service: ObjectKey,
    pub has_ca_bundle: bool,
    pub namespaces: Selector,
    pub objects: Selector,
    pub conditions: Vec<String>,
    rules: Vec<Value>,
    /// If not, it gets the writes of any version, converted.
    is_exact: bool,
}

impl Webhooks {
    pub fn of(configuration: &Value) -> Self {
        Self {
            generation: configuration["metadata"]["generation"].as_u64().unwrap_or_default(),
            needed: items(&configuration["webhooks"]).filter_map(Webhook::of).collect(),
        }
    }
}

impl Webhook {
    fn of(webhook: &Value) -> Option<Self> {
        let (client, service) = (&webhook["clientConfig"], &webhook["clientConfig"]["service"]);
        (service.is_object() && webhook["failurePolicy"] != "Ignore").then(|| Self {
            name: text(&webhook["name"]).into(),
            service: ObjectKey::new(well_known::SERVICE, text(&service["namespace"]), text(&service["name"])),
            has_ca_bundle: !text(&client["caBundle"]).is_empty(),
            namespaces: Selector::from_json(&webhook["namespaceSelector"]),
            objects: Selector::from_json(&webhook["objectSelector"]),
            conditions: items(&webhook["matchConditions"]).map(|each| text(&each["expression"]).into()).collect(),
            rules: items(&webhook["rules"]).cloned().collect(),
            is_exact: webhook["matchPolicy"] == "Exact",
        })
    }

    pub fn has_rule_for(&self, catalog: &Catalog, request: &Request) -> bool {
        let Some(kind) = catalog.get(&request.key.kind) else { return false };
        let scope = if kind.namespaced { "Namespaced" } else { "Cluster" };
        self.rules.iter().any(|rule| {
            let lists = |key: &str, word: &str| items(&rule[key]).any(|each| each == word || each == "*");
            // `NAME/*` stands for the resource itself too.
            let is_resource = |each: &Value| ["*", &kind.plural].contains(&text(each).trim_end_matches("/*"));
            lists("apiGroups", &kind.id.group)
                && lists("operations", request.operation())
                && (!self.is_exact || lists("apiVersions", request.version()))
                && items(&rule["resources"]).any(is_resource)
                && ["", "*", scope].contains(&text(&rule["scope"]))
        })
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
