//! The configuration file.

use serde::Deserialize;

use super::rules::Rules;
use super::switches::Table;
use crate::BadInput;
use crate::kube::labels::is_namespace_name;
use crate::text::quoted;

/// What lets an entry reach into another namespace.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum CrossNamespace {
    /// The requester's own rights, or that namespace's `allow-from`.
    #[default]
    Rbac,
    /// `allow-from` alone: where one account applies for every tenant, its rights prove nothing.
    Grant,
    /// Nothing is needed.
    Allow,
    /// Nothing will do.
    Deny,
}

/// What the API server does with a pod when depgate does not answer.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, serde::Serialize)]
pub enum FailurePolicy {
    /// Make it, ungated.
    #[default]
    #[serde(alias = "ignore")]
    Ignore,
    /// Refuse it.
    #[serde(alias = "fail")]
    Fail,
}

/// The operator's settings.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Config {
    /// What lets an entry reach into another namespace.
    pub cross_namespace: CrossNamespace,
    /// Namespaces whose objects are never gated. They can still be depended on.
    #[serde(deserialize_with = "namespaces")]
    pub exclude_namespaces: Vec<String>,
    /// For the pods of workloads.
    pub pod_webhook_failure_policy: FailurePolicy,
    /// How many requests one replica keeps open at once.
    pub max_held: usize,
    /// How many custom kinds one replica watches for dependencies.
    pub max_watched_kinds: usize,
    /// The operator's readiness rules, which outrank the built-in ones.
    pub readiness: Rules,
    /// How each kind is parked.
    pub parking: Table,
    /// The image of the sidecar gate.
    pub gate_image: String,
    /// Whether `config.kubernetes.io/depends-on` counts too.
    pub read_kpt_annotation: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            cross_namespace: CrossNamespace::Rbac,
            exclude_namespaces: vec!["kube-system".into()],
            pod_webhook_failure_policy: FailurePolicy::Ignore,
            max_held: 100,
            max_watched_kinds: 200,
            readiness: Rules::default(),
            parking: Table::default(),
            gate_image: concat!("depgate:", env!("CARGO_PKG_VERSION")).into(),
            read_kpt_annotation: false,
        }
    }
}

impl Config {
    /// Reads the file's text. An error gives the line.
    pub fn parse(yaml: &str) -> Result<Self, BadInput> {
        let config: Option<Self> = serde_saphyr::from_str(yaml).map_err(|error| BadInput(error.to_string()))?;
        Ok(config.unwrap_or_default())
    }
}

fn namespaces<'de, Reader: serde::Deserializer<'de>>(reader: Reader) -> Result<Vec<String>, Reader::Error> {
    let names = Vec::<String>::deserialize(reader)?;
    match names.iter().find(|name| !is_namespace_name(name)) {
        Some(bad) => Err(serde::de::Error::custom(format!("{} is not a namespace; list each by name", quoted(bad)))),
        None => Ok(names),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_is_optional() {
        for empty in ["", "# nothing\n", "---\n", "{}"] {
            assert_eq!(Config::parse(empty).unwrap().exclude_namespaces, ["kube-system"], "{empty:?}");
        }
        let config =
            Config::parse("\u{feff}maxHeld: 3\r\npodWebhookFailurePolicy: Fail\r\nexcludeNamespaces: []\r\n").unwrap();
        assert_eq!((config.max_held, config.pod_webhook_failure_policy), (3, FailurePolicy::Fail));
        assert!(config.exclude_namespaces.is_empty());
    }

    #[test]
    fn a_bad_file_is_refused_with_its_line() {
        for (yaml, expected) in [
            ("maxHeld: 1\nmaxheld: 2", "unknown field `maxheld`"),
            ("\nmaxHeld: many", "invalid"),
            ("\nexcludeNamespaces: [kube-*]", "`kube-*` is not a namespace"),
            ("\npodWebhookFailurePolicy: Open", "Ignore"),
            ("parking:\n- {apiVersion: a.b/v1, kind: C, field: spec.paused}", "such as /spec/paused"),
            ("parking:\n- {apiVersion: a.b/v1, kind: C}", "either `field` or `annotation`"),
        ] {
            let error = Config::parse(yaml).unwrap_err().0;
            assert!(error.contains(expected) && error.contains("line 2"), "{yaml:?}: {error}");
        }
    }
}
