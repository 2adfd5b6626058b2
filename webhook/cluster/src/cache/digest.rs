//! Turns an object's JSON into its record.

use depgate_core::catalog::Kind;
use depgate_core::object::ObjectKey;
use depgate_core::readiness::{self, Readiness, State};
use depgate_core::record::Record;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::{Depth, Error};

/// How much of each object a kind's readiness needs. Secrets and ConfigMaps are never read whole.
pub fn depth(kind: &Kind) -> Depth {
    if readiness::needs_only_metadata(&kind.id.group, &kind.id.kind) { Depth::Metadata } else { Depth::Whole }
}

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

/// An object that cannot be read is recorded as not ready, so that it neither passes nor ends the watch.
pub fn record(kind: &Kind, json: &str) -> Result<Record, Error> {
    let Ok(Value::Object(mut fields)) = serde_json::from_str(json) else {
        let header = Header::parse(json)?;
        let reason = "it is nested too deeply to be read".into();
        let readiness = Readiness { state: State::Waiting, reason, proviso: None };
        return Ok(Record::new(header.key(kind), &json!({"metadata": header.metadata}), readiness));
    };
    // Items of a list have neither, and metadata has its own.
    fields.insert("apiVersion".into(), kind.api_version().into());
    fields.insert("kind".into(), kind.id.kind.as_str().into());
    let object = Value::Object(fields);
    let key = ObjectKey { kind: kind.id.clone(), ..ObjectKey::of(&object) };
    Ok(Record::new(key, &object, readiness::assess(&object, kind.declares_status)))
}
