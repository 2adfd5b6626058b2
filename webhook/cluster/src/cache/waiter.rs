//! Who is woken when a record changes.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use depgate_core::object::ObjectKey;
use depgate_core::record::Record;
use depgate_core::world::Query;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{Cache, Feed, View};

/// How many finished run-once objects one waiter remembers.
const MAX_WITNESSED: usize = 256;

pub type WaiterId = u64;

pub struct Waiter {
    pub id: WaiterId,
    changed: Arc<Notify>,
    witnessed: Mutex<HashMap<ObjectKey, Arc<Record>>>,
}

impl Waiter {
    pub fn wake(&self) {
        self.changed.notify_one();
    }

    /// A Job with a TTL of zero can finish and be gone before its waiter gets to look.
    pub fn witness(&self, record: &Arc<Record>) {
        let mut witnessed = self.witnessed.lock();
        witnessed.remove(&record.key);
        if record.is_finished() && witnessed.len() < MAX_WITNESSED {
            witnessed.insert(record.key.clone(), record.clone());
        }
    }
}

/// Every waiter, since a change of the catalog can concern any.
#[derive(Default)]
pub struct Registry {
    next_id: AtomicU64,
    waiters: Mutex<HashMap<WaiterId, Arc<Waiter>>>,
}

impl Registry {
    pub fn wake_all(&self) {
        self.waiters.lock().values().for_each(|waiter| waiter.wake());
    }
}

/// One waiter's entries in the reverse index: the questions of its latest view. Dropping it removes them.
pub struct Subscription {
    cache: Arc<Cache>,
    waiter: Arc<Waiter>,
    /// Each with whether the latest view has asked it.
    interests: Mutex<HashMap<Query, (Arc<Feed>, bool)>>,
}

impl Subscription {
    pub(super) fn new(cache: &Arc<Cache>, changed: Arc<Notify>) -> Self {
        let id = cache.waiters.next_id.fetch_add(1, Ordering::Relaxed);
        let waiter = Arc::new(Waiter { id, changed, witnessed: Mutex::default() });
        cache.waiters.waiters.lock().insert(id, waiter.clone());
        Self { cache: cache.clone(), waiter, interests: Mutex::default() }
    }

    /// Waits until an answer may have changed since the last such wait.
    pub async fn changed(&self) {
        self.waiter.changed.notified().await;
    }

    /// A look at the cluster whose questions take the place of the previous view's.
    pub fn view(&self) -> View<'_> {
        self.interests.lock().values_mut().for_each(|(_, is_asked)| *is_asked = false);
        View::new(&self.cache, Some(self))
    }

    /// Comes before the read, so that no change falls between the two.
    pub(super) fn add(&self, query: &Query, feed: &Arc<Feed>) {
        let earlier = self.interests.lock().insert(query.clone(), (feed.clone(), true));
        if earlier.is_none_or(|(earlier, _)| !Arc::ptr_eq(&earlier, feed)) {
            feed.add_waiter(query, &self.waiter);
        }
    }

    pub(super) fn drop_unasked(&self) {
        let mut interests = self.interests.lock();
        let unasked = interests.extract_if(|_, (_, is_asked)| !*is_asked);
        unasked.for_each(|(query, (feed, _))| feed.remove_waiter(&query, self.waiter.id));
    }

    pub(super) fn witnessed(&self, query: &Query) -> Vec<Arc<Record>> {
        self.waiter.witnessed.lock().values().filter(|record| query.matches(record)).cloned().collect()
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.interests.get_mut().iter().for_each(|(query, (feed, _))| feed.remove_waiter(query, self.waiter.id));
        self.cache.waiters.waiters.lock().remove(&self.waiter.id);
    }
}
