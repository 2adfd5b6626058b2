//! A question about objects, as a get or a list would ask it.

use smol_str::SmolStr;

use super::labels::{Labels, Selector};
use super::object::{GroupKind, ObjectKey};

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub enum Query {
    Named(ObjectKey),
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
    pub fn all(kind: GroupKind, namespace: Option<&str>) -> Self {
        Self::Matching { kind, namespace: namespace.map(SmolStr::new), selector: Selector::default() }
    }

    pub fn kind(&self) -> &GroupKind {
        match self {
            Self::Named(key) => &key.kind,
            Self::Matching { kind, .. } => kind,
        }
    }

    /// None for all namespaces, and for a cluster-scoped kind.
    pub fn namespace(&self) -> Option<&str> {
        match self {
            Self::Named(key) => Some(key.namespace.as_str()).filter(|namespace| !namespace.is_empty()),
            Self::Matching { namespace, .. } => namespace.as_deref(),
        }
    }

    /// Whether each object that answers `other`, a query about the same kind, answers this one too.
    pub fn covers(&self, other: &Self) -> bool {
        let Self::Matching { namespace, selector, .. } = self else { return self == other };
        let has_same_selector = matches!(other, Self::Matching { selector: its, .. } if its == selector);
        (namespace.is_none() || self.namespace() == other.namespace())
            && (selector.terms().next().is_none() || has_same_selector)
    }

    /// Whether an object that an applier lists would answer it.
    pub fn may_match(&self, listed: &ObjectKey, labels: &Labels) -> bool {
        match self {
            Self::Named(key) => listed.stands_for(key),
            Self::Matching { selector, .. } => self.may_cover(listed) && selector.matches(labels),
        }
    }

    /// The same, whatever its labels.
    pub fn may_cover(&self, listed: &ObjectKey) -> bool {
        let scope = self.scope();
        listed.stands_for(&ObjectKey {
            name: if scope.name.is_empty() { listed.name.clone() } else { scope.name },
            ..scope
        })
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
}
