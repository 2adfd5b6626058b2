//! The workload behind a pod, and whether it is parked.

use std::sync::Arc;

use super::met::TEMPLATE_MET;
use super::{Blocker, Cause, Subject};
use crate::kube::object::{Owner, well_known};
use crate::kube::request::User;
use crate::parking::state::Mechanism;
use crate::spec::depends_on::DependsOn;
use crate::state::record::Record;
use crate::state::world::World;

const NOT_FOUND: &str = "this pod's workload is not found";

#[derive(Clone, Debug)]
pub struct Lineage {
    /// The workload that a user wrote: the Deployment, not its ReplicaSet.
    pub workload: Owner,
    /// The built-in owners, nearest first.
    pub chain: Vec<Arc<Record>>,
    /// The requester on record nearest to the pod. An old ReplicaSet keeps the one of its own template.
    pub requester: Option<Arc<User>>,
    /// Set while an owner is parked, or cannot be seen.
    pub blocker: Option<Blocker>,
}

impl Lineage {
    /// None for anything but a built-in workload's pod.
    pub fn of(world: &dyn World, pod: &Record) -> Option<Self> {
        if pod.key.kind != well_known::POD {
            return None;
        }
        let remembered = match pod.parking().map(|parking| &parking.by) {
            Some(Mechanism::Gate { workload, .. }) => workload.as_ref(),
            _ => None,
        };
        let owner = pod.owner.as_deref().or(remembered).filter(|owner| owner.kind.is_workload())?;
        let mut lineage = Self { workload: owner.clone(), chain: Vec::new(), requester: None, blocker: None };
        // A pod has two built-in owners at most. Owner references are user input and may loop, so the walk stops there.
        for _ in 0..2 {
            let Some(record) = lineage.visit(world, &pod.key.namespace) else { break };
            let Some(next) = record.owner.as_deref() else { break };
            lineage.workload = next.clone();
            if !next.kind.is_workload() {
                break;
            }
        }
        Some(lineage)
    }

    fn visit(&mut self, world: &dyn World, namespace: &str) -> Option<Arc<Record>> {
        let key = self.workload.key(namespace);
        let is_that_one = |record: &Arc<Record>| self.workload.uid.is_empty() || record.uid == self.workload.uid;
        let record = match world.get(&key).map(|found| found.filter(is_that_one)) {
            Ok(Some(record)) => record,
            Ok(None) => {
                self.blocker = Some(Blocker::new(key, Cause::Absent, NOT_FOUND));
                return None;
            }
            Err(blind) => {
                self.blocker = Some(Blocker::new(key, Cause::Unknown, blind));
                return None;
            }
        };
        // A workload whose update is parked still serves, and so replaces its pods freely.
        if record.parking().is_some_and(|parking| !parking.is_update()) {
            let mut blocker = Blocker::new(key, Cause::Progressing, "this pod's workload is parked");
            blocker.laggards.push(record.clone());
            self.blocker = Some(blocker);
        }
        self.requester = self.requester.take().or_else(|| record.dependent.as_ref()?.requester.clone());
        self.chain.push(record.clone());
        Some(record)
    }

    /// The highest built-in owner, which keeps `depends-on/met` for its pods.
    pub fn top_workload(&self) -> Option<&Arc<Record>> {
        self.chain.last()
    }

    /// The subject of a pod's entries, which were written on its workload's template.
    pub fn subject(&self, pod: &Record) -> Subject {
        let mut subject = Subject::of(pod);
        subject.author = self.workload.key(&pod.key.namespace);
        subject.requester = subject.requester.or_else(|| self.requester.clone());
        let kept = self.top_workload().and_then(|workload| workload.dependent.as_ref());
        subject.met.0.extend(kept.into_iter().flat_map(|dependent| dependent.met.0.iter().cloned()));
        let has_met = |owner: &Arc<Record>| owner.dependent.as_ref().is_some_and(|it| it.met.0.contains(TEMPLATE_MET));
        // The readiness that a sidecar gate gives a running pod is by the entries as they are written.
        subject.is_later_pod = (!pod.is_stored() || pod.parking().is_some()) && self.chain.iter().any(has_met);
        subject
    }
}

impl Subject {
    /// The subject of any record's entries: for a workload's pod, with what its `lineage` adds.
    pub(crate) fn with(lineage: Option<&Lineage>, record: &Record) -> Self {
        lineage.map_or_else(|| Self::of(record), |lineage| lineage.subject(record))
    }
}

/// The annotations by which a workload lets `record`, its pod or Job, go: a bypass or `mode: warn`.
pub fn exempting_owner(world: &dyn World, record: &Record) -> Option<DependsOn> {
    let owner_of = |child: &Record| {
        let owner = child.owner.as_ref().filter(|owner| owner.kind.is_workload())?;
        world.get(&owner.key(&child.key.namespace)).ok()?.filter(|found| found.uid == owner.uid)
    };
    let mut owners = std::iter::successors(owner_of(record), |owner| owner_of(owner)).take(2);
    owners
        .find_map(|owner| owner.depends_on().filter(|depends_on| depends_on.exemption(world.now()).is_some()).cloned())
}
