//! The kinds that a cluster serves, looked up by any spelling that kubectl takes.

use std::sync::Arc;

use foldhash::HashMap;
use serde_json::Value;
use smol_str::SmolStr;

use crate::kube::object::{GroupKind, text};
use crate::text::typo_distance;

#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Kind {
    pub id: GroupKind,
    /// The version that depgate reads.
    pub version: SmolStr,
    /// Its name in URLs and RBAC rules.
    pub plural: SmolStr,
    /// Its singular and short names.
    pub aliases: Vec<SmolStr>,
    pub namespaced: bool,
    /// Whether a controller is expected to write a status.
    pub declares_status: bool,
}

impl Kind {
    /// The kind that a CRD defines, read at its storage version, which needs no conversion webhook.
    pub fn defined_by(crd: &Value) -> Option<Self> {
        let (spec, names) = (&crd["spec"], &crd["spec"]["names"]);
        let served = spec["versions"].as_array()?.iter().filter(|version| version["served"] == true);
        let version = served.min_by_key(|version| version["storage"] != true)?;
        let aliases = names["shortNames"].as_array().into_iter().flatten().chain([&names["singular"]]);
        Some(Self {
            id: GroupKind { group: text(&spec["group"]).into(), kind: names["kind"].as_str()?.into() },
            version: text(&version["name"]).into(),
            plural: text(&names["plural"]).into(),
            aliases: aliases.filter_map(Value::as_str).map(SmolStr::new).collect(),
            namespaced: spec["scope"] != "Cluster",
            declares_status: declares_status(version),
        })
    }

    /// As in a manifest: `apps/v1`.
    pub fn api_version(&self) -> String {
        format!("{}/{}", self.id.group, self.version).trim_start_matches('/').to_owned()
    }

    fn names(&self) -> impl Iterator<Item = SmolStr> {
        [self.id.kind.to_ascii_lowercase().into(), self.plural.clone()].into_iter().chain(self.aliases.iter().cloned())
    }
}

#[derive(Debug, Eq, PartialEq)]
pub enum Resolution<'a> {
    Found(&'a Arc<Kind>),
    /// Several custom kinds, by their full spellings.
    Ambiguous(Vec<String>),
    /// None, perhaps because its CRD is still on the way.
    Unknown,
}

#[derive(Debug, Default)]
pub struct Catalog {
    by_id: HashMap<GroupKind, Arc<Kind>>,
    by_name: HashMap<SmolStr, Vec<Arc<Kind>>>,
    /// The API groups whose kinds discovery has listed. Any other group may have kinds that are missing here.
    pub discovered_groups: Vec<SmolStr>,
}

impl FromIterator<Arc<Kind>> for Catalog {
    fn from_iter<Kinds: IntoIterator<Item = Arc<Kind>>>(kinds: Kinds) -> Self {
        let by_id: HashMap<GroupKind, Arc<Kind>> = kinds.into_iter().map(|kind| (kind.id.clone(), kind)).collect();
        let mut by_name: HashMap<SmolStr, Vec<Arc<Kind>>> = HashMap::default();
        for kind in by_id.values() {
            kind.names().for_each(|name| by_name.entry(name).or_default().push(kind.clone()));
        }
        for kinds in by_name.values_mut() {
            kinds.sort_by(|left, right| left.id.cmp(&right.id));
            kinds.dedup();
        }
        Self { by_id, by_name, discovered_groups: Vec::new() }
    }
}

impl Catalog {
    pub fn get(&self, id: &GroupKind) -> Option<&Arc<Kind>> {
        self.by_id.get(id)
    }

    pub fn kinds(&self) -> impl Iterator<Item = &Arc<Kind>> {
        self.by_id.values()
    }

    /// Looks up a lower-case Kind, plural or short name, optionally with `.group`. A built-in kind wins.
    pub fn resolve(&self, spelling: &str) -> Resolution<'_> {
        let (name, qualifier) = spelling.split_once('.').map_or((spelling, None), |(name, rest)| (name, Some(rest)));
        let named = self.by_name.get(name).map_or(&[][..], Vec::as_slice);
        let candidates =
            || named.iter().filter(|kind| qualifier.is_none_or(|group| names_group(group, &kind.id.group)));
        let built_in = || candidates().find(|kind| is_built_in_group(&kind.id.group));
        match (candidates().next(), candidates().count()) {
            (None, _) => Resolution::Unknown,
            (Some(sole), 1) => Resolution::Found(sole),
            _ => built_in().map_or_else(
                || Resolution::Ambiguous(candidates().map(|kind| kind.id.full_spelling()).collect()),
                Resolution::Found,
            ),
        }
    }

    /// The shortest spelling of a kind, short names aside, that means only it.
    pub fn spelling(&self, id: &GroupKind) -> String {
        let short = id.kind.to_ascii_lowercase();
        match self.resolve(&short) {
            Resolution::Found(kind) if kind.id == *id => short,
            _ => id.full_spelling(),
        }
    }

    /// The kind that an unknown spelling is probably a typo of.
    pub fn nearest(&self, spelling: &str) -> Option<&Arc<Kind>> {
        let (name, qualifier) = spelling.split_once('.').map_or((spelling, None), |(name, rest)| (name, Some(rest)));
        // Nearly any short word is one slip away from some two- or three-letter short name.
        let names = self.by_name.iter().filter(|(known, _)| known.len() > 3 || *known == "pod" || *known == "job");
        let near = names.filter_map(|(known, kinds)| Some((typo_distance(name, known)?, kinds)));
        let kinds = near.flat_map(|(distance, kinds)| kinds.iter().map(move |kind| (distance, kind)));
        kinds
            .filter(|(_, kind)| {
                qualifier.is_none_or(|group| {
                    names_group(group, &kind.id.group) || typo_distance(group, &kind.id.group).is_some()
                })
            })
            .min_by_key(|(distance, kind)| (*distance, &kind.id))
            .map(|(_, kind)| kind)
    }
}

/// Whether kube-apiserver itself serves this API group; the core group is the empty string.
///
/// The `k8s.io` suffix proves nothing: Gateway API and volume snapshots are custom resources.
pub fn is_built_in_group(group: &str) -> bool {
    matches!(
        group,
        "" | "admissionregistration.k8s.io"
            | "apiextensions.k8s.io"
            | "apiregistration.k8s.io"
            | "apps"
            | "authentication.k8s.io"
            | "authorization.k8s.io"
            | "autoscaling"
            | "batch"
            | "certificates.k8s.io"
            | "coordination.k8s.io"
            | "discovery.k8s.io"
            | "events.k8s.io"
            | "flowcontrol.apiserver.k8s.io"
            | "internal.apiserver.k8s.io"
            | "lifecycle.k8s.io"
            | "networking.k8s.io"
            | "node.k8s.io"
            | "policy"
            | "rbac.authorization.k8s.io"
            | "resource.k8s.io"
            | "scheduling.k8s.io"
            | "storage.k8s.io"
            | "storagemigration.k8s.io"
    )
}

/// Whether one item of a CRD's `spec.versions` has a status subresource or a `status` property in its schema.
pub fn declares_status(crd_version: &Value) -> bool {
    crd_version["subresources"]["status"].is_object()
        || crd_version["schema"]["openAPIV3Schema"]["properties"]["status"].is_object()
}

/// Whether `qualifier`, which is `group` or `version.group`, names `group`.
pub(crate) fn names_group(qualifier: &str, group: &str) -> bool {
    let (first, rest) = qualifier.split_once('.').unwrap_or((qualifier, ""));
    let is_version = first.strip_prefix('v').is_some_and(|number| number.starts_with(|c: char| c.is_ascii_digit()));
    let is_group = |name: &str| group == name || group.is_empty() && name == "core";
    is_group(qualifier) || is_version && is_group(rest)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::catalog;

    #[test]
    fn kinds_are_spelled_as_for_kubectl() {
        let catalog = catalog();
        for (spelling, expected) in [
            ("deployment", "deployment.apps"),
            ("deployments.apps", "deployment.apps"),
            ("deploy.v1.apps", "deployment.apps"),
            ("service", "service"),
            ("svc.core", "service"),
            ("pods.v1", "pod"),
            ("service.serving.knative.dev", "service.serving.knative.dev"),
            ("cluster.b.example", "cluster.b.example"),
            ("cluster", "either cluster.a.example, cluster.b.example"),
            ("deployment.batch", "unknown"),
        ] {
            let found = match catalog.resolve(spelling) {
                Resolution::Found(kind) => kind.id.full_spelling(),
                Resolution::Ambiguous(spellings) => format!("either {}", spellings.join(", ")),
                Resolution::Unknown => "unknown".into(),
            };
            assert_eq!(found, expected, "{spelling}");
        }
    }

    #[test]
    fn only_near_misses_get_a_suggestion() {
        let catalog = catalog();
        let nearest = |spelling| catalog.nearest(spelling).map(|kind| catalog.spelling(&kind.id));
        assert_eq!(nearest("deploymnet").as_deref(), Some("deployment"));
        assert_eq!(nearest("deployment.app").as_deref(), Some("deployment"));
        assert_eq!(nearest("cluster.postgresql.cnpg.io"), None);
        assert_eq!(nearest("servicemonitor"), None);
    }
}
