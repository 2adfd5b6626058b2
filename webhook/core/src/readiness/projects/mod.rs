//! Built-in rules for the custom resources of well-known projects: one YAML file each.
//!
//! A file is a list of rules like the user's, with these additions:
//! - `kinds: [A, B]` in place of `kind`. With neither, the rule is for any kind.
//! - `apiVersion: '*.example.com/v1'` matches `example.com` and every group under it.
//! - `when`, if it is not true, leaves the object to the generic rule.
//! - `reason` gives a string that says why the object is not ready; `''` leaves that to its status.
//! - `hasForeignGeneration: true` says that `status.observedGeneration` is another object's, and tells nothing.
//! - A missing `metadata`, `spec`, `status` or `operation` reads as an empty map.
//!
//! A rule that names the kind outranks one that does not; after that, the longer group wins.

use std::sync::{LazyLock, OnceLock};

use serde::Deserialize;
use serde_json::Value;

use super::fields::group_and_kind;
use super::reason::waiting;
use crate::kube::catalog::is_built_in_group;
use crate::spec::rules::{Absent, Checks, Expression};
use crate::state::verdict::Readiness;

const FILES: &[(&str, &str)] = &[
    ("argo-cd", include_str!("argo-cd.yaml")),
    ("argo-rollouts", include_str!("argo-rollouts.yaml")),
    ("argo-workflows", include_str!("argo-workflows.yaml")),
    ("cert-manager", include_str!("cert-manager.yaml")),
    ("cilium", include_str!("cilium.yaml")),
    ("cloudnativepg", include_str!("cloudnativepg.yaml")),
    ("cluster-api", include_str!("cluster-api.yaml")),
    ("crossplane", include_str!("crossplane.yaml")),
    ("crunchy", include_str!("crunchy.yaml")),
    ("eck", include_str!("eck.yaml")),
    ("external-secrets", include_str!("external-secrets.yaml")),
    ("flagger", include_str!("flagger.yaml")),
    ("flux", include_str!("flux.yaml")),
    ("gatekeeper", include_str!("gatekeeper.yaml")),
    ("gateway-api", include_str!("gateway-api.yaml")),
    ("gloo", include_str!("gloo.yaml")),
    ("keda", include_str!("keda.yaml")),
    ("knative", include_str!("knative.yaml")),
    ("kserve", include_str!("kserve.yaml")),
    ("kuberay", include_str!("kuberay.yaml")),
    ("longhorn", include_str!("longhorn.yaml")),
    ("minio", include_str!("minio.yaml")),
    ("olm", include_str!("olm.yaml")),
    ("passive", include_str!("passive.yaml")),
    ("prometheus-operator", include_str!("prometheus-operator.yaml")),
    ("sealed-secrets", include_str!("sealed-secrets.yaml")),
    ("strimzi", include_str!("strimzi.yaml")),
    ("volsync", include_str!("volsync.yaml")),
    ("volume-snapshots", include_str!("volume-snapshots.yaml")),
];

/// Read when the first custom resource is assessed. A test shows that every file parses.
static RULES: LazyLock<Vec<Rule>> =
    LazyLock::new(|| FILES.iter().filter_map(|(_, yaml)| parse(yaml).ok()).flatten().collect());

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Rule {
    api_version: String,
    kind: Option<String>,
    #[serde(default)]
    kinds: Vec<String>,
    #[serde(default)]
    has_foreign_generation: bool,
    when: Option<String>,
    in_progress: Option<String>,
    failed: Option<String>,
    current: String,
    reason: Option<String>,
    /// Filled on first use, so that a kind which nothing depends on costs only its text.
    #[serde(skip)]
    compiled: OnceLock<Result<Box<Compiled>, String>>,
}

struct Compiled {
    when: Option<Expression>,
    checks: Checks,
}

/// The verdict of the built-in rule for the object's kind, if there is one.
pub(super) fn assess(object: &Value) -> Option<Readiness> {
    let rule = rule_for(object)?;
    match rule.compiled.get_or_init(|| rule.compile()) {
        Ok(rule) => {
            let applies = rule.when.as_ref().is_none_or(|when| matches!(when.holds(object, Absent::Empty), Ok(true)));
            applies.then(|| rule.checks.assess(object, Absent::Empty))
        }
        Err(cause) => Some(waiting(format!("its built-in rule is broken: {cause}"))),
    }
}

pub(super) fn has_foreign_generation(object: &Value) -> bool {
    !is_built_in_group(group_and_kind(object).0) && rule_for(object).is_some_and(|rule| rule.has_foreign_generation)
}

fn rule_for(object: &Value) -> Option<&'static Rule> {
    let (group, kind) = group_and_kind(object);
    RULES.iter().filter(|rule| rule.matches(group, kind)).max_by_key(|rule| rule.rank())
}

fn parse(yaml: &str) -> Result<Vec<Rule>, String> {
    serde_saphyr::from_str::<Option<_>>(yaml).map(Option::unwrap_or_default).map_err(|error| error.to_string())
}

impl Rule {
    fn group(&self) -> &str {
        self.api_version.split_once('/').map_or(&self.api_version, |(group, _version)| group)
    }

    fn kinds(&self) -> impl Iterator<Item = &String> {
        self.kind.iter().chain(&self.kinds)
    }

    fn names_kinds(&self) -> bool {
        self.kinds().next().is_some()
    }

    fn matches(&self, group: &str, kind: &str) -> bool {
        let has_group = match self.group().strip_prefix("*.") {
            Some(suffix) => group.strip_suffix(suffix).is_some_and(|rest| rest.is_empty() || rest.ends_with('.')),
            None => self.group() == group,
        };
        has_group && (!self.names_kinds() || self.kinds().any(|named| named == kind))
    }

    fn rank(&self) -> (bool, usize, bool) {
        (self.names_kinds(), self.group().trim_start_matches("*.").len(), !self.group().starts_with('*'))
    }

    fn compile(&self) -> Result<Box<Compiled>, String> {
        let optional = |source: &Option<String>| source.as_deref().map(Expression::compile).transpose();
        let checks = Checks {
            in_progress: optional(&self.in_progress)?,
            failed: optional(&self.failed)?,
            current: Expression::compile(&self.current)?,
            reason: optional(&self.reason)?,
        };
        Ok(Box::new(Compiled { when: optional(&self.when)?, checks }))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::{FILES, parse};

    #[test]
    fn every_rule_compiles_and_no_kind_has_two() {
        let mut seen = HashSet::new();
        for (project, yaml) in FILES {
            for rule in parse(yaml).unwrap_or_else(|error| panic!("{project}: {error}")) {
                let kinds = if rule.names_kinds() { rule.kinds().cloned().collect() } else { vec![String::new()] };
                assert_eq!(rule.compile().err(), None, "{project}: {kinds:?}");
                for kind in kinds {
                    assert!(seen.insert((rule.group().to_owned(), kind.clone())), "{project}: two rules for {kind}");
                }
            }
        }
    }

    #[test]
    fn a_group_suffix_matches_whole_labels() {
        let rule = &parse("- {apiVersion: '*.example.com/v1', current: 'true'}").unwrap()[0];
        let matches = ["example.com", "a.b.example.com", "badexample.com"].map(|group| rule.matches(group, "Any"));
        assert_eq!(matches, [true, true, false]);
    }
}
