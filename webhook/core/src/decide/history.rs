//! A workload's revisions: which one serves, which have served, and which are no history at all.

use std::sync::Arc;

use serde_json::json;

use super::effect::{Action, Effect};
use crate::kube::object::GroupKind;
use crate::kube::object::well_known::{DEPLOYMENT, POD};
use crate::kube::query::Query;
use crate::kube::request::Request;
use crate::parking::state::Parking;
use crate::parking::version::{Revision, Rollout};
use crate::spec::keys;
use crate::state::record::Record;
use crate::state::world::{Blind, World};

pub struct History<'a> {
    workload: &'a Record,
    rollout: &'a Rollout,
    records: Vec<Arc<Record>>,
}

impl<'a> History<'a> {
    /// The revisions that `workload` owns or will adopt.
    pub fn of(world: &dyn World, workload: &'a Record, rollout: &'a Rollout) -> Result<Self, Blind> {
        let mut history = Self { workload, rollout, records: Vec::new() };
        if let Some(kind) = workload.key.kind.revision_kind() {
            history.records = history.children(world, kind)?;
        }
        Ok(history)
    }

    pub(super) fn children(&self, world: &dyn World, kind: GroupKind) -> Result<Vec<Arc<Record>>, Blind> {
        let (namespace, selector) = (Some(self.workload.key.namespace.clone()), self.rollout.selector.clone());
        let mut found = world.find(&Query::Matching { kind, namespace, selector })?;
        found.retain(|it| !it.terminating && it.owner.as_ref().is_none_or(|owner| owner.uid == self.workload.uid));
        Ok(found)
    }

    pub fn all(&self) -> impl Iterator<Item = (&Arc<Record>, &Revision)> + Clone {
        self.records.iter().filter_map(|record| Some((record, record.revision.as_deref()?)))
    }

    fn released(&self) -> impl Iterator<Item = (&Arc<Record>, &Revision)> {
        self.all().filter(|(_, revision)| revision.is_released)
    }

    pub(super) fn has_served(&self, version: &str) -> bool {
        self.all().any(|(_, revision)| revision.has_served && revision.version == version)
    }

    /// The latest revision of a version that was released.
    pub fn of_version(&self, version: &str) -> Option<(&Arc<Record>, &Revision)> {
        self.released().filter(|(_, it)| it.version == version).max_by_key(|(_, revision)| revision.number)
    }

    /// What serves behind a parked update. Its controller may have skipped a version that was released only briefly.
    pub fn serving(&self, parking: &Parking) -> Option<(&Arc<Record>, &Revision)> {
        let has_pods = |(_, revision): &(_, &Revision)| revision.replicas > 0 || self.workload.key.kind != DEPLOYMENT;
        let latest = || self.released().filter(has_pods).max_by_key(|(_, revision)| revision.number);
        self.of_version(parking.serving()?).or_else(latest)
    }

    /// For a create: the revision whose running pods it will take over, as after `--cascade=orphan` or a restore.
    pub(super) fn adopted(&self, world: &dyn World) -> Result<Option<&Revision>, Blind> {
        let has_pods =
            self.workload.key.kind != DEPLOYMENT && !self.records.is_empty() && !self.children(world, POD)?.is_empty();
        Ok(self.released().map(|(_, it)| it).filter(|it| has_pods || it.replicas > 0).max_by_key(|it| it.number))
    }

    /// Deletes the revisions of versions that were only ever parked.
    pub fn unreleased_to_delete(&self) -> impl Iterator<Item = Effect> {
        let is_parked_one = |record: &Record, it: &Revision| {
            record.labels.get(keys::UNRELEASED).is_some() || it.version == self.rollout.version
        };
        let unreleased =
            self.all().filter(move |(record, it)| !it.is_released && it.replicas == 0 && is_parked_one(record, it));
        unreleased.map(|(record, _)| Effect::new(record, Action::Delete))
    }
}

/// For a write that replaces a version before its rollout has been completed: notes on its revision that it has not served.
pub fn note_incomplete(world: &dyn World, request: &Request) -> Option<Effect> {
    let kind = &request.key.kind;
    let old = request.old.as_ref().filter(|old| !kind.has_completed(old) && Parking::of(old).is_none())?;
    let (workload, rollout) = (Record::of(request.key.clone(), old), Rollout::of(old));
    if request.dry_run || Rollout::of(&request.object).version == rollout.version {
        return None;
    }
    let history = History::of(world, &workload, &rollout).ok()?;
    let (record, revision) = history.of_version(&rollout.version)?;
    // One that is older than a predecessor has been returned to. Unless it was noted the last time, it had served.
    let is_reused = history.all().any(|(_, other)| other.number < revision.number && other.created > revision.created);
    if is_reused && record.labels.get(keys::INCOMPLETE).is_none() {
        return None;
    }
    let label = json!({"metadata": {"labels": {keys::INCOMPLETE: revision.number.to_string()}}});
    Some(Effect::new(record, Action::Label(label)))
}

/// For a revision with the label: whether the wait that it was made for is over, or has moved on to another version.
pub(super) fn is_left_over(world: &dyn World, record: &Record) -> bool {
    let Some(revision) = record.revision.as_ref().filter(|revision| revision.replicas == 0) else { return false };
    let Some(owner) = &record.owner else { return true };
    let has_moved_on = |workload: Arc<Record>| workload.rollout().is_none_or(|it| it.version != revision.version);
    owner.kind.has_versions()
        && world.get(&owner.key(&record.key.namespace)).is_ok_and(|workload| workload.is_some_and(has_moved_on))
}
