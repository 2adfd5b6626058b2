//! What one object cannot become ready without.

use std::cell::OnceCell;
use std::sync::Arc;

use foldhash::HashMap;

use crate::bind::{Bound, bind};
use crate::evaluate::release::{Membership, latest_revision, memberships};
use crate::evaluate::{Lineage, Subject, standing};
use crate::grammar::{Entry, Goal, Reference, Target};
use crate::labels::Labels;
use crate::object::ObjectKey;
use crate::object::well_known::{CRON_JOB, DAEMON_SET, DEPLOYMENT, SERVICE, STATEFUL_SET};
use crate::policy::When;
use crate::readiness::{Proviso, State};
use crate::record::{Fact, Record};
use crate::world::{Query, World};

/// Whose entries count.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Edges {
    /// Those of objects that wait now: a loop of these is a deadlock.
    Waiting,
    /// Those of running objects too: such a loop could never be applied to an empty cluster.
    Declared,
}

/// Alternatives, each a set of objects that must all get ready.
pub type Need = Vec<Vec<Arc<Record>>>;

/// Reads needs off a world in which the roots stand in for the stored objects of their names.
pub struct Explorer<'a> {
    world: &'a dyn World,
    roots: HashMap<&'a ObjectKey, &'a Arc<Record>>,
    /// The same by namespace, once a Service is met.
    roots_in: OnceCell<HashMap<&'a str, Vec<&'a Arc<Record>>>>,
    edges: Edges,
}

impl<'a> Explorer<'a> {
    pub fn new(world: &'a dyn World, roots: &'a [Arc<Record>], edges: Edges) -> Self {
        Self { world, roots: roots.iter().map(|root| (&root.key, root)).collect(), roots_in: OnceCell::new(), edges }
    }

    pub fn needs(&self, record: &Record) -> Vec<Need> {
        let lineage = record.parking().and_then(|_| Lineage::of(self.world, record));
        let subject = lineage.as_ref().map_or_else(|| Subject::of(record), |lineage| lineage.subject(record));
        let is_waiting = record.parking().is_some() || self.roots.contains_key(&record.key) || !is_stored(record);
        let counts = |is_waiting: bool| is_waiting || self.edges == Edges::Declared;
        let applies = |when: When| {
            record.parking().is_some()
                || is_waiting && when.gates(is_stored(record))
                || self.edges == Edges::Declared && (when.create || when.delete)
        };
        let own = record.policy().filter(|policy| policy.waits() && applies(policy.when));
        let mut needs = self.entry_needs(&subject, own.map_or(&[], |policy| &policy.entries), is_waiting);

        let pods_wait = is_waiting || record.readiness.state != State::Ready;
        if let Some(dependent) = record.dependent.as_ref().filter(|_| counts(pods_wait) && record.key.kind != CRON_JOB)
        {
            needs.extend(self.entry_needs(&subject, &dependent.pod_entries, pods_wait));
        }
        needs.extend(lineage.and_then(|lineage| lineage.blocker).map(|blocker| vec![blocker.laggards]));
        if let Some(Fact::Selects(selector)) = record.fact.as_deref() {
            needs.extend(self.backends(record, selector));
        }
        if let Some(Proviso::Services(services)) = record.readiness.proviso.as_deref() {
            let keys = services.iter().map(|(namespace, name)| Query::Named(ObjectKey::new(SERVICE, namespace, name)));
            needs.push(vec![keys.flat_map(|query| self.find(&query)).collect()]);
        }
        needs
    }

    fn entry_needs(&self, subject: &Subject, entries: &[Entry], is_waiting: bool) -> Vec<Need> {
        let need =
            |entry: &Entry| entry.alternatives.iter().map(|each| self.targets(subject, each, is_waiting)).collect();
        entries.iter().map(need).collect()
    }

    fn targets(&self, subject: &Subject, reference: &Reference, is_waiting: bool) -> Vec<Arc<Record>> {
        let Ok(bound) = bind(self.world.catalog(), subject.home(), reference) else { return Vec::new() };
        let is_selector = matches!(reference.target, Target::Selected { .. });
        let found: Vec<Arc<Record>> = match (bound.is_release, &reference.goal) {
            (true, Goal::Ready) => self.members(subject, &bound).unwrap_or_default(),
            (true, _) => Vec::new(),
            (false, _) => bound.queries.iter().flat_map(|query| self.find(query)).collect(),
        };
        found
            .into_iter()
            .filter(|target| may_wait(target) && !(is_selector && subject.is(&target.key)))
            .filter(|target| {
                let parks = self.world.config().parking.parks(&target.key.kind)
                    && target.policy().is_none_or(|own| own.mode.parks());
                match reference.goal {
                    Goal::Absent => false,
                    _ if reference.optional && !(is_waiting && (is_stored(target) || parks)) => false,
                    Goal::Exists => !parks && (self.edges == Edges::Declared || !is_stored(target)),
                    _ => true,
                }
            })
            .collect()
    }

    fn members(&self, subject: &Subject, bound: &Bound) -> Option<Vec<Arc<Record>>> {
        let revision = latest_revision(self.world, bound).ok()??;
        let find = |(member, _): (Membership, bool)| match member {
            Membership::Open(key) => self.find(&Query::Named(key)).pop(),
            _ => member.find(self.world, &revision).ok()?,
        };
        Some(memberships(self.world, subject, &revision).ok()?.into_iter().filter_map(find).collect())
    }

    /// Any one of the workloads whose pods a Service selects. None if it has another way to get an endpoint.
    fn backends(&self, service: &Record, selector: &Labels) -> Option<Need> {
        let namespace = &service.key.namespace;
        let stored = [DEPLOYMENT, STATEFUL_SET, DAEMON_SET].map(|kind| self.find(&Query::all(kind, Some(namespace))));
        let roots_in = self.roots_in.get_or_init(|| {
            let mut roots_in: HashMap<&str, Vec<&Arc<Record>>> = HashMap::default();
            self.roots.values().for_each(|root| roots_in.entry(&root.key.namespace).or_default().push(root));
            roots_in
        });
        let roots = roots_in.get(namespace.as_str()).into_iter().flatten().copied();
        let is_selected = |record: &&Arc<Record>| record.pod_labels().is_some_and(|labels| labels.includes(selector));
        let backends: Vec<Arc<Record>> = stored.iter().flatten().chain(roots).filter(is_selected).cloned().collect();
        let own_pods_may_serve = self.edges == Edges::Declared && backends.iter().any(|record| is_stored(record));
        let is_served = || standing(self.world, service).is_ok_and(|its| its.state == State::Ready);
        let escapes = backends.is_empty() || !own_pods_may_serve && is_served();
        (!escapes).then(|| backends.into_iter().map(|record| vec![record]).collect())
    }

    /// What cannot be seen adds no edge: a refusal needs proof.
    fn find(&self, query: &Query) -> Vec<Arc<Record>> {
        if let Query::Named(key) = query {
            let root = self.roots.get(key).map(|root| Arc::clone(root));
            let stored_or_pending = || self.world.get(key).ok()?.or_else(|| self.world.pending(key));
            return root.or_else(stored_or_pending).into_iter().collect();
        }
        let mut found = self.world.find(query).unwrap_or_default();
        // Only an admission has a root that differs from what is stored, and it has just one.
        if let (1, Some(root)) = (self.roots.len(), self.roots.values().next()) {
            found.retain(|record| record.key != root.key);
            found.extend(query.matches(root).then(|| Arc::clone(root)));
        }
        found
    }
}

fn is_stored(record: &Record) -> bool {
    !record.version.is_empty()
}

/// Most objects wait for nothing, and need no node.
fn may_wait(record: &Record) -> bool {
    record.dependent.is_some() || record.key.kind == SERVICE || record.readiness.proviso.is_some()
}
