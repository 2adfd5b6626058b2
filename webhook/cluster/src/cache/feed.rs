//! The records of one kind, and the reverse index of who waits on which. Only the kind's watch writes records.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use depgate_core::kube::catalog::{Catalog, Kind};
use depgate_core::kube::object::ObjectKey;
use depgate_core::kube::query::Query;
use depgate_core::spec::config::Config;
use depgate_core::state::record::Record;
use parking_lot::{Mutex, RwLock};
use tokio::sync::{Notify, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::digest::Digester;
use super::store::Store;
use super::waiter::{Waiter, WaiterId};
use crate::metrics::METRICS;

/// Whether a feed's records can be believed.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Health {
    /// A list is under way.
    Syncing,
    /// The watch is open.
    Live,
    /// The last attempt failed, for this reason.
    Broken(String),
}

impl Health {
    fn count(&self, change: i64) {
        let word = match self {
            Self::Syncing => "syncing",
            Self::Live => "live",
            Self::Broken(_) => "broken",
        };
        METRICS.watches.get_or_create(&[("health", word)]).inc_by(change);
    }
}

/// Is told the key of each object that is added, changed or removed.
pub type Listener = Box<dyn Fn(&ObjectKey) + Send + Sync>;

type Waiters = HashMap<WaiterId, Arc<Waiter>>;

/// One watch and what it has seen.
pub struct Feed {
    pub(super) digester: Digester,
    records: RwLock<Store>,
    index: Mutex<Index>,
    health: watch::Sender<Health>,
    pub(super) health_since: Mutex<Instant>,
    listener: Option<Listener>,
    last_used: Mutex<Instant>,
    /// Whether any waiter has asked about the content of one of its objects.
    pub(super) has_content_readers: AtomicBool,
    /// Signalled when a read shows that the watch is behind.
    pub(super) suspected: Notify,
    pub(super) stopped: CancellationToken,
}

#[derive(Default)]
struct Index {
    named: HashMap<Query, Waiters>,
    matching: HashMap<Query, Waiters>,
}

impl Index {
    fn part_for(&mut self, query: &Query) -> &mut HashMap<Query, Waiters> {
        if matches!(query, Query::Named(_)) { &mut self.named } else { &mut self.matching }
    }
}

impl Feed {
    pub(super) fn new(digester: Digester, listener: Option<Listener>) -> Self {
        Health::Syncing.count(1);
        Self {
            digester,
            records: RwLock::default(),
            index: Mutex::default(),
            health: watch::Sender::new(Health::Syncing),
            health_since: Mutex::new(Instant::now()),
            listener,
            last_used: Mutex::new(Instant::now()),
            has_content_readers: AtomicBool::new(false),
            suspected: Notify::new(),
            stopped: CancellationToken::new(),
        }
    }

    /// Ends the watch.
    pub fn stop(&self) {
        self.stopped.cancel();
        self.set_health(Health::Broken("its definition changed".into()));
    }

    /// The kind that is watched.
    pub fn kind(&self) -> &Arc<Kind> {
        &self.digester.kind
    }

    /// Whether it reads its kind as the catalog and the settings have it now.
    pub fn is_current(&self, catalog: &Catalog, config: &Config) -> bool {
        self.digester.is_current(catalog, config)
    }

    /// Whether the records can be believed.
    pub fn health(&self) -> Health {
        self.health.borrow().clone()
    }

    /// Waits until a list has succeeded or failed.
    pub async fn settled(&self) {
        let _ = self.health.subscribe().wait_for(|health| *health != Health::Syncing).await;
    }

    /// The records that answer `query`, whatever the feed's health.
    pub fn find(&self, query: &Query) -> Vec<Arc<Record>> {
        self.records.read().find(query)
    }

    pub(super) fn contains(&self, key: &ObjectKey) -> bool {
        self.records.read().contains(key)
    }

    pub(super) fn neighbours(&self, key: &ObjectKey) -> Vec<ObjectKey> {
        self.records.read().neighbours(key)
    }

    pub(super) fn add_waiter(&self, query: &Query, waiter: &Arc<Waiter>) {
        self.index.lock().part_for(query).entry(query.clone()).or_default().insert(waiter.id, waiter.clone());
    }

    pub(super) fn remove_waiter(&self, query: &Query, waiter: WaiterId) {
        let mut index = self.index.lock();
        let part = index.part_for(query);
        if part.get_mut(query).is_some_and(|waiters| waiters.remove(&waiter).is_some() && waiters.is_empty()) {
            part.remove(query);
        }
    }

    pub(super) fn mark_used(&self) {
        *self.last_used.lock() = Instant::now();
    }

    pub(super) fn is_unused_for(&self, duration: Duration) -> bool {
        let index = self.index.lock();
        index.named.is_empty() && index.matching.is_empty() && self.last_used.lock().elapsed() > duration
    }

    pub(super) fn set_health(&self, health: Health) {
        let earlier = self.health.send_replace(health.clone());
        if earlier != health {
            *self.health_since.lock() = Instant::now();
            earlier.count(-1);
            health.count(1);
            let index = self.index.lock();
            index
                .named
                .values()
                .chain(index.matching.values())
                .flat_map(Waiters::values)
                .for_each(|waiter| waiter.wake());
        }
    }

    pub(super) fn put(&self, record: Record, list: u32) {
        let record = Arc::new(record);
        let old = self.records.write().put(&record, list);
        if old.as_ref().is_none_or(|old| old.differs_from(&record)) {
            self.wake_waiters(&record, old.as_deref(), |_| true);
        } else if self.has_content_readers.load(Ordering::SeqCst) {
            self.wake_waiters(&record, None, |waiter| waiter.reads_content.load(Ordering::SeqCst));
        }
        self.tell_listener(&record.key);
    }

    pub(super) fn remove(&self, key: &ObjectKey) {
        let old = self.records.write().remove(key);
        if let Some(old) = old {
            self.wake_waiters(&old, None, |_| true);
            self.tell_listener(key);
        }
    }

    /// An object deleted while the watch had lost its place has no event: it is just missing from the next list.
    pub(super) fn remove_missing_from(&self, list: u32) {
        let missing = self.records.read().missing_from(list);
        missing.iter().for_each(|record| self.remove(&record.key));
    }

    fn wake_waiters(&self, record: &Arc<Record>, old: Option<&Record>, cares: impl Fn(&Waiter) -> bool) {
        let index = self.index.lock();
        let is_affected = |query: &Query| query.matches(record) || old.is_some_and(|old| query.matches(old));
        let matching = index.matching.iter().filter(|(query, _)| is_affected(query)).map(|(_, waiters)| waiters);
        let waiters = matching.chain(index.named.get(&Query::Named(record.key.clone()))).flat_map(Waiters::values);
        for waiter in waiters.filter(|waiter| cares(waiter)) {
            if record.outcome.is_some() && !record.terminating {
                waiter.witness(record);
            }
            waiter.wake();
        }
    }

    fn tell_listener(&self, key: &ObjectKey) {
        if let Some(listener) = &self.listener {
            listener(key);
        }
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.health().count(-1);
    }
}
