//! Tells whether an entry would make an object wait for itself.

use depgate_core::catalog::{Catalog, Resolution};
use depgate_core::grammar::{Entry, Goal, Reference, Target};
use depgate_core::labels::Labels;
use depgate_core::object::{GroupKind, pod_template, text, well_known};
use serde_json::Value;

use crate::manifests::Manifest;

/// What the input says about the objects that entries name.
pub struct Input<'a> {
    catalog: &'a Catalog,
    services: Vec<&'a Value>,
    /// That of the objects that name none; empty if unknown.
    namespace: &'a str,
}

impl<'a> Input<'a> {
    pub fn new(catalog: &'a Catalog, manifests: &'a [Manifest], namespace: &'a str) -> Self {
        let objects = manifests.iter().map(|manifest| &manifest.object);
        let services = objects.filter(|object| GroupKind::of(object) == well_known::SERVICE).collect();
        Self { catalog, services, namespace }
    }

    /// Whether an alternative of `entry` names or selects `object`, or waits for a Service of its pods.
    pub fn leads_back(&self, entry: &Entry, object: &Value) -> bool {
        entry.alternatives.iter().any(|reference| {
            let needs_pods = !matches!(reference.goal, Goal::Exists | Goal::Absent);
            let mut named = self.services.iter().filter(|service| self.points_at(reference, object, service));
            self.points_at(reference, object, object) || needs_pods && named.any(|service| self.serves(service, object))
        })
    }

    /// Whether `reference`, written on `dependent`, means `object`.
    fn points_at(&self, reference: &Reference, dependent: &Value, object: &Value) -> bool {
        let own = GroupKind::of(object);
        let is_kind =
            |spelling: &str| matches!(self.catalog.resolve(spelling), Resolution::Found(kind) if kind.id == own);
        let (is_match, namespace) = match &reference.target {
            Target::Named { kind, namespace, name } => {
                let is_named = name.eq_ignore_ascii_case(text(&object["metadata"]["name"]));
                (is_named && kind.as_deref().map_or(GroupKind::of(dependent) == own, is_kind), namespace)
            }
            Target::Selected { kinds, namespace, selector } => {
                let is_selected = selector.matches(&Labels::from_json(&object["metadata"]["labels"]));
                (is_selected && kinds.iter().any(|kind| is_kind(kind)), namespace)
            }
            Target::Release { .. } | Target::Probe(_) => return false,
        };
        is_match
            && ["*", self.namespace_of(object)].contains(&namespace.as_deref().unwrap_or(self.namespace_of(dependent)))
    }

    fn serves(&self, service: &Value, object: &Value) -> bool {
        let kind = GroupKind::of(object);
        let pod = if kind == well_known::POD { object } else { pod_template(&kind, object) };
        let selector = Labels::from_json(&service["spec"]["selector"]);
        self.namespace_of(service) == self.namespace_of(object)
            && !selector.is_empty()
            && Labels::from_json(&pod["metadata"]["labels"]).includes(&selector)
    }

    fn namespace_of<'b>(&'b self, object: &'b Value) -> &'b str {
        Some(text(&object["metadata"]["namespace"])).filter(|own| !own.is_empty()).unwrap_or(self.namespace)
    }
}
