//! Manifests as a cluster that holds them and nothing else.

mod kinds;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::ensure;
use depgate_core::catalog::Catalog;
use depgate_core::config::Config;
use depgate_core::helm::Member;
use depgate_core::kpt;
use depgate_core::labels::{Selector, is_namespace_name};
use depgate_core::object::{GroupKind, ObjectKey, text};
use depgate_core::record::Record;
use depgate_core::request::User;
use depgate_core::tenancy::{Access, CrossNamespace};
use depgate_core::text::quoted;
use depgate_core::world::{Blind, Query, World};

pub use self::kinds::catalog;
use crate::manifests::{FileArgs, Manifest};
use crate::output;

/// The objects of an input, indexed. Of two with one key the later counts, as after an apply.
pub struct Offline {
    catalog: Catalog,
    config: Config,
    records: Vec<Arc<Record>>,
    /// For each record, the index of its manifest.
    origins: Vec<usize>,
    replaced: Vec<(usize, usize)>,
    by_key: HashMap<ObjectKey, usize>,
    shelves: HashMap<GroupKind, HashMap<Shelf, Vec<usize>>>,
}

/// What some objects of one kind share. An empty namespace stands for all.
#[derive(Eq, Hash, PartialEq)]
enum Shelf {
    Namespace(String),
    Label { namespace: String, pair: String },
    Name(String),
}

impl Offline {
    /// Reads `files` under the default configuration.
    pub fn read(files: &FileArgs, default_namespace: &str) -> anyhow::Result<Self> {
        let mut manifests = Vec::new();
        files.read(|manifest| manifests.push(manifest), output::note)?;
        Self::new(&manifests, default_namespace, Config::default())
    }

    /// Namespaced objects that name no namespace go to `default_namespace`.
    pub fn new(manifests: &[Manifest], default_namespace: &str, config: Config) -> anyhow::Result<Self> {
        ensure!(
            is_namespace_name(default_namespace),
            "{} is not a namespace; write up to 63 lower-case letters, digits and `-`",
            quoted(default_namespace)
        );
        let mut offline = Self {
            catalog: catalog(manifests),
            config: Config { cross_namespace: CrossNamespace::Allow, ..config },
            records: Vec::new(),
            origins: Vec::new(),
            replaced: Vec::new(),
            by_key: HashMap::new(),
            shelves: HashMap::new(),
        };
        let mut generated = HashMap::new();
        for (origin, manifest) in manifests.iter().enumerate() {
            let record = Arc::new(offline.digest(manifest, default_namespace, &mut generated));
            if let Some(index) = offline.index_of(&record.key) {
                offline.replaced.push((index, offline.origins[index]));
                (offline.records[index], offline.origins[index]) = (record, origin);
            } else {
                offline.by_key.insert(record.key.clone(), offline.records.len());
                offline.records.push(record);
                offline.origins.push(origin);
            }
        }
        for (index, record) in offline.records.iter().enumerate() {
            let shelves = offline.shelves.entry(record.key.kind.clone()).or_default();
            shelves_of(record).into_iter().for_each(|shelf| shelves.entry(shelf).or_default().push(index));
        }
        Ok(offline)
    }

    /// Every object, in input order.
    pub fn records(&self) -> &[Arc<Record>] {
        &self.records
    }

    /// For each of the records, the index of the manifest that it was made from.
    pub fn origins(&self) -> &[usize] {
        &self.origins
    }

    /// Each index of a record that replaced an earlier manifest, with the index of that manifest.
    pub fn replaced(&self) -> &[(usize, usize)] {
        &self.replaced
    }

    /// Where an object is among the records.
    pub fn index_of(&self, key: &ObjectKey) -> Option<usize> {
        self.by_key.get(key).copied()
    }

    /// Where the answers to `query` are among the records. A selector reads only the objects with its rarest label.
    pub fn indices(&self, query: &Query) -> Vec<usize> {
        let (kind, namespace, selector) = match query {
            Query::Named(key) => return self.index_of(key).into_iter().collect(),
            Query::Matching { kind, namespace, selector } => (kind, namespace.as_deref().unwrap_or_default(), selector),
        };
        let by_label = equalities(selector).into_iter().map(|pair| Shelf::Label { namespace: namespace.into(), pair });
        let shelves = by_label.chain([Shelf::Namespace(namespace.into())]).map(|shelf| self.shelf(kind, &shelf));
        let shortest = shelves.min_by_key(|shelf| shelf.len()).unwrap_or_default();
        shortest.iter().copied().filter(|index| query.matches(&self.records[*index])).collect()
    }

    fn shelf(&self, kind: &GroupKind, shelf: &Shelf) -> &[usize] {
        self.shelves.get(kind).and_then(|shelves| shelves.get(shelf)).map_or(&[], Vec::as_slice)
    }

    fn digest(&self, manifest: &Manifest, namespace: &str, generated: &mut HashMap<ObjectKey, usize>) -> Record {
        let adopted = self.config.read_kpt_annotation.then(|| {
            let mut object = manifest.object.clone();
            // A bad reference shows as the record's unreadable policy.
            let _ = kpt::adopt(&mut object);
            object
        });
        let object = adopted.as_ref().unwrap_or(&manifest.object);
        let mut key = ObjectKey::of(object);
        let kind = self.catalog.get(&key.kind);
        if kind.is_some_and(|kind| !kind.namespaced) {
            key.namespace = "".into();
        } else if key.namespace.is_empty() {
            key.namespace = namespace.into();
        }
        if key.name.is_empty() {
            key.name = text(&object["metadata"]["generateName"]).into();
            // Each is an object of its own.
            let count = generated.entry(key.clone()).and_modify(|count| *count += 1).or_insert(1);
            if *count > 1 {
                key.name = format!("{}({count})", key.name).into();
            }
        }
        let readiness = self.config.readiness.assess(object, kind.is_none_or(|kind| kind.declares_status));
        Record::new(key, object, readiness)
    }
}

fn shelves_of(record: &Record) -> Vec<Shelf> {
    let mut shelves = vec![Shelf::Name(record.key.name.to_string())];
    let own = Some(record.key.namespace.as_str()).filter(|own| !own.is_empty());
    for namespace in own.into_iter().chain([""]) {
        shelves.push(Shelf::Namespace(namespace.into()));
        let pairs = record.labels.iter().map(|(key, value)| format!("{key}={value}"));
        shelves.extend(pairs.map(|pair| Shelf::Label { namespace: namespace.into(), pair }));
    }
    shelves
}

/// The `key=value` terms of a selector.
fn equalities(selector: &Selector) -> Vec<String> {
    let terms = selector.to_string();
    terms.split(',').filter(|term| term.contains('=') && !term.contains('!')).map(str::to_owned).collect()
}

impl World for Offline {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn config(&self) -> &Config {
        &self.config
    }

    /// Whoever has the files has seen all that is in them.
    fn allows(&self, _: &User, _: &Access) -> Result<bool, Blind> {
        Ok(true)
    }

    fn members(&self, _: &Arc<Record>) -> Result<Arc<[Member]>, Blind> {
        Err(Blind("Secrets in the input are not opened".into()))
    }

    fn find(&self, query: &Query) -> Result<Vec<Arc<Record>>, Blind> {
        let mut found: Vec<_> = self.indices(query).into_iter().map(|index| self.records[index].clone()).collect();
        found.sort_by(|left, right| left.key.cmp(&right.key));
        Ok(found)
    }

    fn neighbours(&self, key: &ObjectKey) -> Vec<ObjectKey> {
        let keys = |shelf| self.shelf(&key.kind, &shelf).iter().map(|index| &self.records[*index].key);
        let elsewhere = keys(Shelf::Name(key.name.to_string())).filter(|other| other.namespace != key.namespace);
        keys(Shelf::Namespace(key.namespace.to_string())).chain(elsewhere).cloned().collect()
    }
}
