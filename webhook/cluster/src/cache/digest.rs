//! Turns an object's JSON into its record.

use std::sync::Arc;

use depgate_core::kube::catalog::{Catalog, Kind};
use depgate_core::kube::object::{self, GroupKind, ObjectKey, annotation_path, well_known};
use depgate_core::readiness;
use depgate_core::spec::config::Config;
use depgate_core::spec::keys;
use depgate_core::state::record::Record;
use depgate_core::state::verdict::{Readiness, State};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::{Depth, Error};

/// An object's metadata alone, which can be read however deep the rest is nested.
#[derive(Deserialize)]
pub struct Header {
    pub metadata: Identity,
}

#[derive(Default, Deserialize, serde::Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Identity {
    pub namespace: String,
    pub name: String,
    pub resource_version: String,
}

impl Header {
    pub fn parse(json: &str) -> Result<Self, Error> {
        serde_json::from_str(json).map_err(|_| Error::Unreadable)
    }

    pub fn key(&self, kind: &Kind) -> ObjectKey {
        ObjectKey::new(kind.id.clone(), &self.metadata.namespace, &self.metadata.name)
    }
}

/// Reads the objects of one kind by the rules of one configuration.
#[derive(Clone)]
pub struct Digester {
    pub kind: Arc<Kind>,
    config: Arc<Config>,
}

impl Digester {
    pub fn new(kind: Arc<Kind>, config: Arc<Config>) -> Self {
        Self { kind, config }
    }

    pub fn is_current(&self, catalog: &Catalog, config: &Config) -> bool {
        let GroupKind { group, kind } = &self.kind.id;
        catalog.get(&self.kind.id) == Some(&self.kind)
            && self.config.adopts_like(config)
            && !self.config.readiness.differs_for(&config.readiness, group, kind)
    }

    /// How much of each object its readiness needs. Secrets and ConfigMaps are never read whole, whatever the rules.
    pub fn depth(&self) -> Depth {
        let id @ GroupKind { group, kind } = &self.kind.id;
        let holds_data = *id == well_known::SECRET || *id == well_known::CONFIG_MAP;
        let has_rule = self.config.readiness.covers(group, kind) && !holds_data;
        if readiness::needs_only_metadata(group, kind) && !has_rule { Depth::Metadata } else { Depth::Whole }
    }

    /// An object that cannot be read is recorded as not ready, so that it neither passes nor ends the watch.
    pub fn record(&self, json: &str) -> Result<Record, Error> {
        let kind = &self.kind;
        let Ok(Value::Object(mut fields)) = serde_json::from_str(json) else {
            let header = Header::parse(json)?;
            let reason = "it is nested too deeply to be read".into();
            let readiness = Readiness { state: State::Waiting, reason, proviso: None };
            return Ok(Record::new(header.key(kind), &json!({"metadata": header.metadata}), readiness));
        };
        // Items of a list have neither, and metadata has its own.
        fields.insert("apiVersion".into(), kind.api_version().into());
        fields.insert("kind".into(), kind.id.kind.as_str().into());
        let mut object = Value::Object(fields);
        if kind.id == well_known::SECRET {
            // A client-side apply leaves a copy of the values here, which a rule could quote.
            object::remove(&mut object, &annotation_path(keys::LAST_APPLIED));
        }
        let key = ObjectKey { kind: kind.id.clone(), ..ObjectKey::of(&object) };
        // Its record then has the error.
        let _ = self.config.adopt(&key, &mut object);
        let assess = || self.config.readiness.assess(&object, kind.declares_status);
        // An operator's rule may be slow, and must not keep other tasks waiting.
        let has_rule = self.config.readiness.covers(&kind.id.group, &kind.id.kind);
        let readiness = if has_rule { tokio::task::block_in_place(assess) } else { assess() };
        Ok(Record::new(key, &object, readiness))
    }
}
