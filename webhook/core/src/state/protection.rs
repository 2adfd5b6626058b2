//! Which deletes the delete webhook sees. That is kept on the webhook configuration, where every replica finds it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::kube::object::{GroupKind, annotation, text};
use crate::spec::keys;

/// The name of depgate's webhook configurations.
pub const CONFIGURATION: &str = "depgate";

/// The webhook that sees the deletes of protected kinds.
pub const WEBHOOK: &str = "deletes.depends-on.depgate";

/// What is protected now, and by what.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Protection {
    /// The kinds of the dependents.
    pub protectors: BTreeSet<GroupKind>,
    /// The group and plural of each kind whose deletes the webhook sees.
    pub resources: BTreeSet<(String, String)>,
}

impl Protection {
    /// Reads a webhook configuration that has the webhook.
    pub fn of(configuration: &Value) -> Option<Self> {
        let webhook = configuration["webhooks"].as_array()?.iter().find(|webhook| webhook["name"] == WEBHOOK)?;
        let resource = |rule: &Value| (text(&rule["apiGroups"][0]).to_owned(), text(&rule["resources"][0]).to_owned());
        let kinds = annotation(configuration, keys::PROTECTOR_KINDS).and_then(|json| serde_json::from_str(json).ok());
        Some(Self {
            protectors: kinds.unwrap_or_default(),
            resources: webhook["rules"].as_array().into_iter().flatten().map(resource).collect(),
        })
    }

    /// Both together.
    #[must_use]
    pub fn union(&self, other: &Self) -> Self {
        Self { protectors: &self.protectors | &other.protectors, resources: &self.resources | &other.resources }
    }

    /// The strategic merge patch that stores it.
    pub fn patch(&self) -> Value {
        let rule = |(group, plural): &(String, String)| json!({"apiGroups": [group], "apiVersions": ["*"], "resources": [plural], "operations": ["DELETE"]});
        let kinds = (!self.protectors.is_empty()).then(|| json!(self.protectors).to_string());
        let rules = (!self.resources.is_empty()).then(|| self.resources.iter().map(rule).collect::<Vec<_>>());
        json!({"metadata": {"annotations": {keys::PROTECTOR_KINDS: kinds}}, "webhooks": [{"name": WEBHOOK, "rules": rules}]})
    }
}
