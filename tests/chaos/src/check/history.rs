//! Every write of a run, by revision, and whether an entry held at any of them.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::purpose::Purpose;
use super::state::{State, ready_in_status};
use crate::model::{Entry, Group, Key, Kind, Reference, Revision};

/// The revision of an empty etcd.
const EMPTY: Revision = 1;

/// An object's state from a revision on; None once it is deleted.
pub(super) type Change = (Revision, Option<State>);

/// An object, its uid, and what depgate wrote to it for.
pub(super) type Account = (Key, String, Purpose);

/// The record of a run.
pub struct History {
    revision: Revision,
    changes: HashMap<Key, Vec<Change>>,
    stored: HashMap<Key, Value>,
    /// Every object that was ever in each group. None changes its group.
    members: HashMap<Group, BTreeSet<Key>>,
    /// Every pod that was ever made from each workload's template, by the workload's name.
    pods: HashMap<String, BTreeSet<Key>>,
    clock: Duration,
    /// When each revision was recorded, which is a little after it was made.
    times: Vec<Duration>,
    /// Each holder of depgate's Lease, from a revision on.
    pub(super) leaders: Vec<(Revision, String)>,
    pub(super) own_writes: HashMap<Account, Vec<Revision>>,
}

impl Default for History {
    fn default() -> Self {
        Self {
            revision: EMPTY,
            changes: HashMap::new(),
            stored: HashMap::new(),
            members: HashMap::new(),
            pods: HashMap::new(),
            clock: Duration::ZERO,
            times: vec![Duration::ZERO; EMPTY as usize + 1],
            leaders: Vec::new(),
            own_writes: HashMap::new(),
        }
    }
}

impl History {
    /// The latest revision recorded.
    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// Moves on to the revision of the next write, of whatever key. Each revision has a write, so a jump is a gap.
    pub fn advance(&mut self, revision: Revision) -> Result<()> {
        let last = self.revision;
        ensure!(revision == last || revision == last + 1, "the record has a gap: revision {revision} follows {last}");
        self.revision = revision;
        self.times.resize(revision as usize + 1, self.clock);
        Ok(())
    }

    /// Gives the revisions to come this Unix time.
    pub fn set_clock(&mut self, now: Duration) {
        self.clock = now;
    }

    /// Notes who holds depgate's Lease at the latest revision.
    pub fn lead(&mut self, holder: &str) {
        if !holder.is_empty() && self.leaders.last().is_none_or(|(_, last)| last != holder) {
            self.leaders.push((self.revision, holder.to_owned()));
        }
    }

    /// Notes a write at the latest revision; None is a delete.
    pub fn write(&mut self, key: Key, object: Option<Value>) {
        let state = object.as_ref().and_then(|object| State::of(key.kind, object));
        let changes = self.changes.entry(key.clone()).or_default();
        if changes.last().map(|(_, last)| *last) != Some(state) {
            changes.push((self.revision, state));
        }
        let Some(object) = object else {
            self.stored.remove(&key);
            return;
        };
        if let Some(purpose) = self.stored.get(&key).and_then(|old| Purpose::of(old, &object)) {
            let uid = object["metadata"]["uid"].as_str().unwrap_or_default().to_owned();
            self.own_writes.entry((key.clone(), uid, purpose)).or_default().push(self.revision);
        }
        let label = |name: &str| object["metadata"]["labels"][name].as_str().map(str::to_owned);
        if let Some(label) = label("group") {
            let group = Group { kind: key.kind, namespace: key.namespace.clone(), label };
            self.members.entry(group).or_default().insert(key.clone());
        }
        if let Some(workload) = label("workload").filter(|_| key.kind == Kind::Pod) {
            self.pods.entry(workload).or_default().insert(key.clone());
        }
        self.stored.insert(key, object);
    }

    /// The object as it is stored now.
    pub fn stored(&self, key: &Key) -> Option<&Value> {
        self.stored.get(key)
    }

    /// The ready pods of the Deployments whose update is parked now, or else of those that are released.
    ///
    /// Each is counted in its Deployment's status. The controller manager waits five minutes for a pod that it has made
    /// and that came and went while its watch was broken.
    pub fn serving_pods(&self, is_parked: bool) -> BTreeSet<Key> {
        self.serving_pods_of(Kind::Deployment, is_parked)
    }

    /// The same for any kind that rolls.
    pub fn serving_pods_of(&self, kind: Kind, is_parked: bool) -> BTreeSet<Key> {
        let now = |key: &Key| self.state_at(key, self.revision);
        let workloads = self.stored.keys().filter(|key| key.kind == kind);
        let chosen = workloads.filter(|key| now(key).is_some_and(|state| state.is_waiting == is_parked));
        let counted = |key: &Key| {
            let ready: Vec<Key> = self.pods_of(key).filter(|pod| self.is_ready_now(pod)).cloned().collect();
            (ready_in_status(&self.stored[key]) == ready.len() as u64).then_some(ready)
        };
        chosen.filter_map(counted).flatten().collect()
    }

    pub(super) fn is_ready_now(&self, pod: &Key) -> bool {
        self.state_at(pod, self.revision).is_some_and(|state| state.is_ready)
    }

    pub(super) fn is_gated_now(&self, pod: &Key) -> bool {
        self.state_at(pod, self.revision).is_some_and(|state| state.is_gated && !state.is_terminating)
    }

    pub(super) fn changes(&self, key: &Key) -> &[Change] {
        self.changes.get(key).map_or(&[], Vec::as_slice)
    }

    pub(super) fn pods_of(&self, workload: &Key) -> impl Iterator<Item = &Key> {
        self.pods.get(&workload.name).into_iter().flatten()
    }

    pub(super) fn time_of(&self, revision: Revision) -> Duration {
        self.times[revision as usize]
    }

    /// The revision that was the latest this long before another.
    pub(super) fn earlier_by(&self, revision: Revision, span: Duration) -> Revision {
        let time = self.time_of(revision).saturating_sub(span);
        revision.min(self.times.partition_point(|each| *each <= time).saturating_sub(1) as Revision)
    }

    pub(super) fn state_at(&self, key: &Key, revision: Revision) -> Option<State> {
        let changes = self.changes(key);
        changes[..changes.partition_point(|(at, _)| *at <= revision)].last()?.1
    }

    pub(super) fn holds_at(&self, entry: &Entry, revision: Revision) -> bool {
        let state = |key| self.state_at(key, revision);
        entry.iter().any(|reference| match reference {
            Reference::Ready(key) => state(key).is_some_and(|state| state.is_ready),
            Reference::Exists(key) => state(key).is_some_and(|state| !state.is_terminating),
            Reference::Absent(key) => state(key).is_none(),
            Reference::Optional(key) => state(key).is_none_or(|state| state.is_ready),
            Reference::Selected(_, min) => {
                let matches: Vec<State> = self.targets(reference).into_iter().filter_map(state).collect();
                matches.len() >= *min && matches.iter().all(|state| state.is_ready)
            }
            Reference::Release(revisions, members) => {
                let latest = self.members.get(revisions).into_iter().flatten().rev().find_map(state);
                let is_ready = |state: Option<State>| state.is_some_and(|state| state.is_ready);
                is_ready(latest) && members.iter().map(state).all(is_ready)
            }
        })
    }

    /// Whether it held at any revision from `from` up to, but not at, `until`.
    pub(super) fn held_between(&self, entry: &Entry, from: Revision, until: Revision) -> bool {
        // depgate reads a Helm release's revision and its members one by one, as it does entries.
        if let [Reference::Release(revisions, members)] = &entry[..]
            && !members.is_empty()
        {
            let mut parts = members
                .iter()
                .cloned()
                .map(Reference::Ready)
                .chain([Reference::Release(revisions.clone(), Vec::new())]);
            return parts.all(|part| self.held_between(&vec![part], from, until));
        }
        let targets = entry.iter().flat_map(|reference| self.targets(reference));
        let moments = targets.flat_map(|key| self.changes(key)).map(|(at, _)| *at).chain([from]);
        moments.filter(|at| (from..until).contains(at)).any(|at| self.holds_at(entry, at))
    }

    fn targets<'a>(&'a self, reference: &'a Reference) -> Vec<&'a Key> {
        match reference {
            Reference::Ready(key) | Reference::Exists(key) | Reference::Absent(key) | Reference::Optional(key) => {
                vec![key]
            }
            Reference::Selected(group, _) => self.members.get(group).into_iter().flatten().collect(),
            Reference::Release(revisions, members) => {
                self.members.get(revisions).into_iter().flatten().chain(members).collect()
            }
        }
    }
}
