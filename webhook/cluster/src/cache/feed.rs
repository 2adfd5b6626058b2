//! The records of one watch. Only that watch writes them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use depgate_core::kube::catalog::{Catalog, Kind};
use depgate_core::kube::object::ObjectKey;
use depgate_core::kube::query::Query;
use depgate_core::spec::config::Config;
use depgate_core::state::record::Record;
use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use tokio::sync::{Notify, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::digest::Digester;
use super::index::Index;
use super::store::Store;
use crate::metrics::METRICS;

/// A resumed watch first replays what it has missed, and nothing tells when that is done.
const REPLAY_WITHIN: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Health {
    /// A list is under way, or the watch is being opened again.
    Syncing,
    Live,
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

pub struct Feed {
    pub(super) digester: Digester,
    pub(super) scope: Query,
    pub(super) index: Arc<Index>,
    records: RwLock<Store>,
    pub(super) health: watch::Sender<Health>,
    pub(super) health_since: Mutex<Instant>,
    /// Whether events arrive. They do during a list too.
    pub(super) is_open: AtomicBool,
    pub(super) resumed_at: Mutex<Option<Instant>>,
    listener: Option<Listener>,
    /// Signalled when a read shows that the watch is behind.
    pub(super) suspected: Notify,
    pub(super) stopped: CancellationToken,
}

impl Feed {
    pub(super) fn new(digester: Digester, scope: Query, index: Arc<Index>, listener: Option<Listener>) -> Self {
        Health::Syncing.count(1);
        Self {
            digester,
            scope,
            index,
            records: RwLock::default(),
            health: watch::Sender::new(Health::Syncing),
            health_since: Mutex::new(Instant::now()),
            is_open: AtomicBool::new(false),
            resumed_at: Mutex::default(),
            listener,
            suspected: Notify::new(),
            stopped: CancellationToken::new(),
        }
    }

    pub fn stop(&self) {
        self.stopped.cancel();
        self.set_health(Health::Broken("its definition changed".into()));
    }

    /// Ends a watch whose queries go to other feeds from now on. A decision under way may finish with its records.
    pub(super) fn retire(&self) {
        self.stopped.cancel();
        self.index.wake_within(&self.scope);
    }

    pub fn kind(&self) -> &Arc<Kind> {
        &self.digester.kind
    }

    /// Whether it reads its kind as the catalog and the settings have it now.
    pub fn is_current(&self, catalog: &Catalog, config: &Config) -> bool {
        self.digester.is_current(catalog, config)
    }

    pub fn health(&self) -> Health {
        self.health.borrow().clone()
    }

    pub(super) fn is_live(&self) -> bool {
        *self.health.borrow() == Health::Live
    }

    /// Whether its records may be older than those of a watch usually are.
    pub(super) fn may_be_replaying(&self) -> bool {
        self.resumed_at.lock().is_some_and(|resumed| resumed.elapsed() < REPLAY_WITHIN)
    }

    /// Whether a read answers `query` for less than this feed's list costs.
    pub(super) fn is_slower_than_a_read(&self, query: &Query) -> bool {
        match query {
            Query::Named(_) => true,
            Query::Matching { selector, .. } => selector.terms().next().is_some() && *query != self.scope,
        }
    }

    /// Waits until a list has succeeded or failed.
    pub async fn settled(&self) {
        self.reaches(|health| *health != Health::Syncing).await;
    }

    /// Waits for such a health. False if the feed ends first.
    pub(super) async fn reaches(&self, is_wanted: impl Fn(&Health) -> bool) -> bool {
        let mut changes = self.health.subscribe();
        self.stopped.run_until_cancelled(async { changes.wait_for(is_wanted).await.is_ok() }).await == Some(true)
    }

    /// The records that answer `query`, whatever the feed's health.
    pub fn find(&self, query: &Query) -> Vec<Arc<Record>> {
        self.records.read().find(query)
    }

    pub(super) fn records(&self) -> RwLockReadGuard<'_, Store> {
        self.records.read()
    }

    pub(super) fn set_health(&self, health: Health) {
        let earlier = self.health.send_replace(health.clone());
        if earlier != health {
            *self.health_since.lock() = Instant::now();
            earlier.count(-1);
            health.count(1);
            self.index.wake_within(&self.scope);
        }
    }

    /// It wakes nobody, since the end of the list wakes all.
    pub(super) fn put_listed(&self, record: Record, list: u32) {
        let record = Arc::new(record);
        self.records.write().put(&record, list);
        self.tell_listener(&record.key);
    }

    pub(super) fn put_changed(&self, record: Record, list: u32) {
        let record = Arc::new(record);
        let old = self.records.write().put(&record, list);
        // During a list, waiters go by reads, so the old record says nothing of what they have seen.
        if old.as_ref().is_none_or(|old| old.differs_from(&record)) || !self.is_live() {
            self.index.wake_for(&self.scope, &record, old.as_deref());
        } else {
            self.index.wake_content_readers(&self.scope, &record);
        }
        self.tell_listener(&record.key);
    }

    pub(super) fn remove(&self, key: &ObjectKey) {
        let old = self.records.write().remove(key);
        if let Some(old) = old {
            self.index.wake_for(&self.scope, &old, None);
            self.tell_listener(key);
        }
    }

    /// An object deleted while the watch had lost its place has no event: it is just missing from the next list.
    pub(super) fn remove_missing_from(&self, list: u32) {
        let missing = self.records.read().missing_from(list);
        missing.iter().for_each(|record| self.remove(&record.key));
    }

    pub(super) fn is_blind(&self) -> bool {
        self.health() == Health::Syncing && !self.is_open.load(Ordering::SeqCst)
    }

    /// Whether it is one of the leader's watches, and no part of the cache.
    pub(super) fn has_listener(&self) -> bool {
        self.listener.is_some()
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
