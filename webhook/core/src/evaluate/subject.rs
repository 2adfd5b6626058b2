//! The object whose entries are evaluated.

use std::sync::Arc;

use smol_str::SmolStr;

use super::commit::{Behind, Commit};
use crate::kube::labels::Labels;
use crate::kube::object::ObjectKey;
use crate::kube::request::User;
use crate::spec::bind::Home;
use crate::state::marks::Met;
use crate::state::record::Record;
use crate::state::world::{Blind, World};

/// What evaluation needs to know of a dependent.
#[derive(Clone, Debug)]
pub struct Subject {
    /// The dependent.
    pub key: ObjectKey,
    /// Its labels, for `same=`.
    pub labels: Labels,
    /// The dependent, or for a pod the workload that made it. It gives bare names their kind.
    pub author: ObjectKey,
    /// The run-once references met before.
    pub met: Met,
    /// The user whose rights its entries need. None if admission has checked every entry already.
    pub requester: Option<Arc<User>>,
    /// For a sync, the revision that its dependencies must not be behind.
    #[doc(hidden)]
    pub commit: Result<Option<Arc<Commit>>, Blind>,
    /// Set to judge the entries with `on=node` too: the pod's node, or empty before it has one.
    #[doc(hidden)]
    pub node: Option<SmolStr>,
}

impl Subject {
    /// The subject of a record's own entries.
    pub fn of(record: &Record) -> Self {
        let met = record.dependent.as_ref().map(|dependent| dependent.met.clone()).unwrap_or_default();
        let requester = record.dependent.as_ref().and_then(|dependent| dependent.requester.clone());
        let (key, labels) = (record.key.clone(), record.labels.clone());
        Self { key, labels, author: record.key.clone(), met, requester, commit: Ok(None), node: None }
    }

    /// The same, for the sync that `record` has before it, if it has one.
    pub(crate) fn at_next_sync(self, world: &dyn World, record: &Record) -> Self {
        Self { commit: Commit::pending(world, record).map(|commit| commit.map(Arc::new)), ..self }
    }

    /// Set if `dependency` has not caught up with the revision of this sync.
    pub(super) fn behind(&self, world: &dyn World, dependency: &Record) -> Result<Option<Behind>, Blind> {
        self.commit.clone()?.map_or(Ok(None), |commit| commit.behind(world, dependency))
    }

    /// What its short references are relative to.
    pub fn home(&self) -> Home<'_> {
        Home { namespace: &self.key.namespace, kind: &self.author.kind }
    }

    /// Whether `key` is the dependent itself, which no selector matches.
    pub fn is(&self, key: &ObjectKey) -> bool {
        *key == self.key || *key == self.author
    }
}
