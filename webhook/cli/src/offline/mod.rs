//! Manifests as a cluster that holds them and nothing else.

mod kinds;

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use depgate_core::BadInput;
use depgate_core::kube::object::{ObjectKey, annotation, text};
use depgate_core::spec::config::{Config, CrossNamespace};
use depgate_core::spec::{keys, kpt};
use depgate_core::state::record::Record;
use depgate_core::state::snapshot::{Index, Snapshot};
use serde_json::Value;

pub use self::kinds::known_kinds;
use crate::manifests::{FileArgs, Manifest};
use crate::output;

/// The objects of an input. Of two with one key the later counts, as after an apply.
pub struct Offline {
    pub world: Snapshot,
    /// One for each manifest, replaced ones too.
    pub records: Vec<Arc<Record>>,
}

impl Offline {
    /// Reads `files` under the default configuration.
    pub fn read(files: &FileArgs, default_namespace: &str) -> anyhow::Result<Self> {
        let mut manifests = Vec::new();
        files.read(|manifest| manifests.push(manifest), output::note)?;
        Ok(Self::new(&manifests, default_namespace, Config::default()))
    }

    /// Namespaced objects that name no namespace go to `default_namespace`.
    pub fn new(manifests: &[Manifest], default_namespace: &str, config: Config) -> Self {
        let config = Config { cross_namespace: CrossNamespace::Allow, ..config };
        let mut world = Snapshot { catalog: kinds::catalog(manifests), config, ..Snapshot::default() };
        let mut generated = HashMap::new();
        let digest =
            |manifest: &Manifest| Arc::new(digest(&world, &manifest.object, default_namespace, &mut generated));
        let records: Vec<Arc<Record>> = manifests.iter().map(digest).collect();
        world.index = Index::new(&records);
        Self { world, records }
    }
}

/// The object with the entries of kpt's annotation, if the settings say so. A bad reference leaves it unreadable.
pub fn with_kpt_entries<'a>(config: &Config, object: &'a Value) -> (Cow<'a, Value>, Result<(), BadInput>) {
    let mut object = Cow::Borrowed(object);
    let has_any = config.read_kpt_annotation && annotation(&object, keys::KPT_DEPENDS_ON).is_some();
    let outcome = if has_any { kpt::adopt(object.to_mut()) } else { Ok(()) };
    (object, outcome)
}

fn digest(world: &Snapshot, object: &Value, namespace: &str, generated: &mut HashMap<ObjectKey, usize>) -> Record {
    let (object, _) = with_kpt_entries(&world.config, object);
    let mut key = ObjectKey::of(&object);
    let kind = world.catalog.get(&key.kind);
    if kind.is_some_and(|kind| !kind.namespaced) {
        key.namespace = "".into();
    } else if key.namespace.is_empty() {
        key.namespace = namespace.into();
    }
    if key.name.is_empty() {
        key.name = text(&object["metadata"]["generateName"]).into();
        // Manifests with the same `generateName` are different objects.
        let count = generated.entry(key.clone()).and_modify(|count| *count += 1).or_insert(1);
        if *count > 1 {
            key.name = format!("{}({count})", key.name).into();
        }
    }
    let readiness = world.config.readiness.assess(&object, kind.is_none_or(|kind| kind.declares_status));
    // A manifest that was saved from a cluster is planned as a create like any other.
    Record { version: "".into(), ..Record::new(key, &object, readiness) }
}
