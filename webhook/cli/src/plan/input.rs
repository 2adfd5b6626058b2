//! The objects to plan. Each is known by its index among them.

use std::collections::HashMap;
use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use depgate_core::kube::catalog::Kind;
use depgate_core::kube::labels::Selector;
use depgate_core::kube::object::{GroupKind, ObjectKey, well_known};
use depgate_core::state::record::Record;
use depgate_core::state::snapshot::Snapshot;
use depgate_core::text::plain;

use crate::manifests::Manifest;
use crate::offline::Offline;

/// The objects that `-l` chooses, in the order of the input.
pub struct Input<'a> {
    /// Every object, chosen or not.
    pub world: &'a Snapshot,
    pub records: Vec<Arc<Record>>,
    /// For each object, every manifest of that name. The last one counts.
    manifests: Vec<Vec<&'a Manifest>>,
    by_key: HashMap<ObjectKey, usize>,
}

impl<'a> Input<'a> {
    pub fn new(all: &'a [Manifest], offline: &'a Offline, selector: Option<&Selector>) -> Self {
        let mut records = offline.world.index.records().to_vec();
        records.retain(|record| selector.is_none_or(|selector| selector.matches(&record.labels)));
        let by_key: HashMap<_, _> = records.iter().map(|record| record.key.clone()).zip(0..).collect();
        let mut manifests = vec![Vec::new(); records.len()];
        for (manifest, record) in all.iter().zip(&offline.records) {
            by_key.get(&record.key).into_iter().for_each(|object: &usize| manifests[*object].push(manifest));
        }
        Self { world: &offline.world, records, manifests, by_key }
    }

    pub fn objects(&self) -> Range<usize> {
        0..self.records.len()
    }

    pub fn object(&self, key: &ObjectKey) -> Option<usize> {
        self.by_key.get(key).copied()
    }

    pub fn key(&self, object: usize) -> &ObjectKey {
        &self.records[object].key
    }

    /// `Kind/namespace/name`, safe to print.
    pub fn name(&self, object: usize) -> String {
        plain(&self.key(object).to_string(), 400)
    }

    pub fn manifest(&self, object: usize) -> &'a Manifest {
        self.manifests[object][self.replaced(object).len()]
    }

    /// The earlier manifests of the same name.
    pub fn replaced(&self, object: usize) -> &[&'a Manifest] {
        &self.manifests[object][..self.manifests[object].len() - 1]
    }

    /// `file:line: severity: object: message`.
    pub fn finding(&self, severity: &str, object: usize, message: impl Display) -> String {
        format!("{}: {severity}: {}: {message}", self.manifest(object).place, self.name(object))
    }

    /// Each object with its Namespace and with its CRD, where the plan has those.
    pub fn containers(&self) -> Vec<(usize, usize)> {
        let crds = self.objects().filter(|object| self.key(*object).kind == well_known::CRD);
        let crd_of: HashMap<GroupKind, usize> =
            crds.filter_map(|crd| Some((Kind::defined_by(&self.manifest(crd).object)?.id, crd))).collect();
        let containers = |object: usize| {
            let ObjectKey { kind, namespace, .. } = self.key(object);
            let namespace = self.object(&ObjectKey::new(well_known::NAMESPACE, "", namespace));
            namespace.into_iter().chain(crd_of.get(kind).copied()).map(move |container| (object, container))
        };
        self.objects().flat_map(containers).collect()
    }
}
