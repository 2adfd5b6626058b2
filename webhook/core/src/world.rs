//! What decisions may ask about a cluster. The asker keeps track of the questions, to confirm and to watch them.

use std::fmt;
use std::sync::Arc;

use smol_str::SmolStr;

use crate::catalog::Catalog;
use crate::config::Config;
use crate::helm::Member;
use crate::labels::Selector;
use crate::object::{GroupKind, ObjectKey};
use crate::record::Record;
use crate::request::User;
use crate::tenancy::Access;

/// A question about the objects of one kind.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub enum Query {
    /// One object.
    Named(ObjectKey),
    /// The objects that match a selector.
    Matching {
        /// Their kind.
        kind: GroupKind,
        /// None for all namespaces, and for a cluster-scoped kind.
        namespace: Option<SmolStr>,
        /// Their labels.
        selector: Selector,
    },
}

impl Query {
    /// Every object of a kind in one namespace, or in all.
    pub fn all(kind: GroupKind, namespace: Option<&str>) -> Self {
        Self::Matching { kind, namespace: namespace.map(SmolStr::new), selector: Selector::default() }
    }

    /// The kind asked about.
    pub fn kind(&self) -> &GroupKind {
        match self {
            Self::Named(key) => &key.kind,
            Self::Matching { kind, .. } => kind,
        }
    }

    /// What is asked about, as a key whose empty namespace or name stands for any.
    pub fn scope(&self) -> ObjectKey {
        match self {
            Self::Named(key) => key.clone(),
            Self::Matching { kind, namespace, .. } => {
                ObjectKey::new(kind.clone(), namespace.as_deref().unwrap_or_default(), "")
            }
        }
    }

    /// Whether `record` belongs in the answer.
    pub fn matches(&self, record: &Record) -> bool {
        match self {
            Self::Named(key) => *key == record.key,
            Self::Matching { kind, namespace, selector } => {
                *kind == record.key.kind
                    && namespace.as_ref().is_none_or(|namespace| *namespace == record.key.namespace)
                    && selector.matches(&record.labels)
            }
        }
    }
}

/// Why a question has no answer now. Whatever asked it is not ready.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Blind(pub String);

impl fmt::Display for Blind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "cannot tell: {}", self.0)
    }
}

/// A cluster as far as it is known.
pub trait World {
    /// The kinds that are served.
    fn catalog(&self) -> &Catalog;

    /// The operator's settings.
    fn config(&self) -> &Config;

    /// Whether the API server would let `user` do that.
    fn allows(&self, user: &User, access: &Access) -> Result<bool, Blind>;

    /// The objects of the Helm revision that this Secret stores.
    fn members(&self, revision: &Arc<Record>) -> Result<Arc<[Member]>, Blind>;

    /// The objects that answer `query`, in the order of their keys.
    fn find(&self, query: &Query) -> Result<Vec<Arc<Record>>, Blind>;

    /// Run-once objects that finished while the asker waited, and may have been removed since.
    fn witnessed(&self, _query: &Query) -> Vec<Arc<Record>> {
        Vec::new()
    }

    /// An object whose create is being held, or was refused a moment ago.
    fn pending(&self, _key: &ObjectKey) -> Option<Arc<Record>> {
        None
    }

    /// For suggestions, as far as known: objects of `key`'s kind that share its namespace or its name.
    fn neighbours(&self, key: &ObjectKey) -> Vec<ObjectKey>;

    /// For suggestions, as far as known: whether the object is there.
    fn has_seen(&self, key: &ObjectKey) -> bool {
        self.neighbours(key).contains(key)
    }

    /// One object.
    fn get(&self, key: &ObjectKey) -> Result<Option<Arc<Record>>, Blind> {
        Ok(self.find(&Query::Named(key.clone()))?.pop())
    }
}
