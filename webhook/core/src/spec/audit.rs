//! The setting `audit`: where nothing waits, and what would have is reported.

use std::fmt;

use serde::de::value::SeqAccessDeserializer;
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::kube::labels::is_namespace_name;
use crate::text::quoted;

#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub enum Audit {
    #[default]
    Off,
    Everywhere,
    In(Vec<String>),
}

impl Audit {
    /// Whether it is on for the objects of `namespace`, which is empty for cluster-scoped ones.
    pub fn covers(&self, namespace: &str) -> bool {
        match self {
            Self::Off => false,
            Self::Everywhere => true,
            Self::In(namespaces) => namespaces.iter().any(|each| each == namespace),
        }
    }
}

impl<'de> Deserialize<'de> for Audit {
    fn deserialize<Reader: Deserializer<'de>>(reader: Reader) -> Result<Self, Reader::Error> {
        reader.deserialize_any(AuditVisitor)
    }
}

/// An untagged enum would take a namespace called `no` or `123` for another type.
struct AuditVisitor;

impl<'de> Visitor<'de> for AuditVisitor {
    type Value = Audit;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("true, or a list as in `audit: [team-a]`")
    }

    fn visit_bool<Failure>(self, is_on: bool) -> Result<Audit, Failure> {
        Ok(if is_on { Audit::Everywhere } else { Audit::Off })
    }

    fn visit_unit<Failure>(self) -> Result<Audit, Failure> {
        Ok(Audit::Off)
    }

    fn visit_seq<Items: SeqAccess<'de>>(self, items: Items) -> Result<Audit, Items::Error> {
        let names = namespaces(SeqAccessDeserializer::new(items))?;
        Ok(if names.is_empty() { Audit::Off } else { Audit::In(names) })
    }
}

/// Reads a list of namespaces.
pub(super) fn namespaces<'de, Reader: Deserializer<'de>>(reader: Reader) -> Result<Vec<String>, Reader::Error> {
    let names = Vec::<String>::deserialize(reader)?;
    match names.iter().find(|name| !is_namespace_name(name)) {
        Some(bad) => Err(Error::custom(format!("{} is not a namespace; list each by name", quoted(bad)))),
        None => Ok(names),
    }
}
