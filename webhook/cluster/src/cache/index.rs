//! Who waits on which query of one kind. All feeds of the kind share it, so a waiter stays when a feed is replaced.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use depgate_core::kube::query::Query;
use depgate_core::state::record::Record;
use parking_lot::Mutex;

use super::waiter::{Waiter, WaiterId};

type Waiters = HashMap<WaiterId, Arc<Waiter>>;

#[derive(Default)]
pub struct Index {
    queries: Mutex<Queries>,
    /// Whether any waiter has asked about the content of one of the kind's objects.
    pub has_content_readers: AtomicBool,
}

#[derive(Default)]
struct Queries {
    named: HashMap<Query, Waiters>,
    matching: HashMap<Query, Waiters>,
}

impl Queries {
    fn part_for(&mut self, query: &Query) -> &mut HashMap<Query, Waiters> {
        if matches!(query, Query::Named(_)) { &mut self.named } else { &mut self.matching }
    }

    fn within<'a>(&'a self, scope: &'a Query) -> Box<dyn Iterator<Item = (&'a Query, &'a Waiters)> + 'a> {
        match scope {
            Query::Named(_) => Box::new(self.named.get_key_value(scope).into_iter()),
            _ => Box::new(self.named.iter().chain(&self.matching).filter(|(query, _)| scope.covers(query))),
        }
    }
}

impl Index {
    pub fn add(&self, query: &Query, waiter: &Arc<Waiter>) {
        self.queries.lock().part_for(query).entry(query.clone()).or_default().insert(waiter.id, waiter.clone());
    }

    pub fn remove(&self, query: &Query, waiter: WaiterId) {
        let mut queries = self.queries.lock();
        let part = queries.part_for(query);
        if part.get_mut(query).is_some_and(|waiters| waiters.remove(&waiter).is_some() && waiters.is_empty()) {
            part.remove(query);
        }
    }

    /// The queries within `scope` that someone waits on, up to `limit`.
    pub fn waited_on(&self, scope: &Query, limit: usize) -> Vec<Query> {
        self.queries.lock().within(scope).take(limit).map(|(query, _)| query.clone()).collect()
    }

    pub fn wake_within(&self, scope: &Query) {
        self.queries.lock().within(scope).flat_map(|(_, waiters)| waiters.values()).for_each(|waiter| waiter.wake());
    }

    /// Wakes those within `scope` whose answer has `record` in it, or had `old`.
    pub fn wake_for(&self, scope: &Query, record: &Arc<Record>, old: Option<&Record>) {
        self.wake(scope, record, old, |_| true);
    }

    /// For a new version of an object whose record is the same.
    pub fn wake_content_readers(&self, scope: &Query, record: &Arc<Record>) {
        if self.has_content_readers.load(Ordering::SeqCst) {
            self.wake(scope, record, None, |waiter| waiter.reads_content.load(Ordering::SeqCst));
        }
    }

    fn wake(&self, scope: &Query, record: &Arc<Record>, old: Option<&Record>, cares: impl Fn(&Waiter) -> bool) {
        let queries = self.queries.lock();
        let is_affected = |query: &Query| query.matches(record) || old.is_some_and(|old| query.matches(old));
        let matching = queries.matching.iter().filter(|(query, _)| is_affected(query));
        let affected = matching.chain(queries.named.get_key_value(&Query::Named(record.key.clone())));
        let waiters = affected.filter(|(query, _)| scope.covers(query)).flat_map(|(_, waiters)| waiters.values());
        for waiter in waiters.filter(|waiter| cares(waiter)) {
            if record.outcome.is_some() && !record.terminating {
                waiter.witness(record);
            }
            waiter.wake();
        }
    }
}
