//! One decision's look at the cluster. It notes each question, so that it can wait for watches and confirm answers.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use depgate_core::catalog::Catalog;
use depgate_core::object::ObjectKey;
use depgate_core::record::Record;
use depgate_core::world::{Blind, Query, World};
use futures::future::join_all;
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};

use super::confirm::{Found, are_same_versions};
use super::{Cache, Consistency, Feed, Health, Subscription};

/// How long a decision waits for a new watch's first list.
const SYNC_WAIT: Duration = Duration::from_secs(2);
/// How long a decision may take in all; the shortest webhook timeout is longer.
const READ_WAIT: Duration = Duration::from_secs(6);
const PARALLEL_READS: usize = 16;
/// How many answers a walk through the graph has confirmed in one round.
const MAX_WALK_READS: usize = 64;

/// Which of a decision's answers have to be confirmed by a read.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Confirm {
    /// None.
    Nothing,
    /// Some of those that found no object: one may have been made a moment ago.
    Absences,
    /// Some of them all.
    Sample,
    /// Every one.
    Everything,
}

/// A [`World`] over the cache.
pub struct View<'a> {
    cache: &'a Cache,
    subscription: Option<&'a Subscription>,
    catalog: Arc<Catalog>,
    opened: Instant,
    asked: Mutex<HashMap<Query, (Arc<Feed>, Found)>>,
    syncing: Mutex<Vec<Arc<Feed>>>,
    /// What reads have found. Only watches write to the cache, so these lie over it.
    confirmed: HashMap<Query, Found>,
}

impl<'a> View<'a> {
    pub(super) fn new(cache: &'a Cache, subscription: Option<&'a Subscription>) -> Self {
        Self {
            cache,
            subscription,
            catalog: cache.catalog(),
            opened: Instant::now(),
            asked: Mutex::default(),
            syncing: Mutex::default(),
            confirmed: HashMap::new(),
        }
    }

    /// Runs `decide` until its answers are as sure as `confirm` wants them for that outcome.
    ///
    /// It ends: each round confirms something new, and past the deadline a read fails at once.
    pub async fn settle<T>(&mut self, decide: impl Fn(&Self) -> T, confirm: impl Fn(&T) -> Confirm) -> T {
        loop {
            let outcome = decide(self);
            let asked = std::mem::take(self.asked.get_mut());
            let syncing = std::mem::take(self.syncing.get_mut());
            let sync_deadline = self.opened + SYNC_WAIT;
            if !syncing.is_empty() && Instant::now() < sync_deadline {
                let _ = timeout_at(sync_deadline, join_all(syncing.iter().map(|feed| feed.settled()))).await;
                continue;
            }
            let wanted =
                if self.cache.consistency == Consistency::Cached { Confirm::Nothing } else { confirm(&outcome) };
            if self.confirm(asked, wanted).await {
                return outcome;
            }
        }
    }

    /// Whether the answers stand.
    async fn confirm(&mut self, asked: HashMap<Query, (Arc<Feed>, Found)>, wanted: Confirm) -> bool {
        let deadline = self.opened + READ_WAIT;
        let limit = match wanted {
            Confirm::Everything => usize::MAX,
            Confirm::Absences | Confirm::Sample if Instant::now() < deadline => MAX_WALK_READS,
            _ => return true,
        };
        let chosen = asked
            .into_iter()
            .filter(|(_, (_, found))| wanted != Confirm::Absences || found.as_ref().is_ok_and(Vec::is_empty));
        let (cache, since) = (self.cache, self.opened);
        let reads: Vec<_> = chosen
            .take(limit)
            .map(|(query, (feed, used))| async move {
                let read = timeout_at(deadline, cache.reads.current(&cache.api, &feed, &query, since)).await;
                let found = read.unwrap_or_else(|_| Err(Blind("the API server does not answer".into())));
                let stands = matches!((&used, &found), (Ok(used), Ok(found)) if are_same_versions(used, found));
                (query, found, stands)
            })
            .collect();
        let mut reads = stream::iter(reads).buffer_unordered(PARALLEL_READS);
        let mut all_stand = true;
        while let Some((query, found, stands)) = reads.next().await {
            self.confirmed.insert(query, found);
            all_stand &= stands;
        }
        all_stand
    }

    /// Whether a confirming read failed. No watch will tell when it would succeed, so a waiter has to try again.
    pub fn has_failed_read(&self) -> bool {
        self.confirmed.values().any(Result::is_err)
    }

    fn health_of(&self, feed: &Arc<Feed>) -> Result<(), Blind> {
        let plural = &feed.kind().plural;
        match feed.health() {
            Health::Live => Ok(()),
            Health::Broken(reason) => Err(Blind(format!("the watch on {plural} is broken: {reason}"))),
            Health::Syncing => {
                let mut syncing = self.syncing.lock();
                if !syncing.iter().any(|known| Arc::ptr_eq(known, feed)) {
                    syncing.push(feed.clone());
                }
                Err(Blind(format!("{plural} are still being listed")))
            }
        }
    }
}

impl World for View<'_> {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn find(&self, query: &Query) -> Found {
        let Some(kind) = self.catalog.get(query.kind()) else { return Ok(Vec::new()) };
        let feed = self.cache.feed(kind);
        if let Some(subscription) = self.subscription {
            subscription.add(query, &feed);
        }
        if let Some(found) = self.confirmed.get(query) {
            return found.clone();
        }
        // The same answer throughout a round, so that what is confirmed is what was used.
        let mut asked = self.asked.lock();
        let answer = || (feed.clone(), self.health_of(&feed).map(|()| feed.find(query)));
        asked.entry(query.clone()).or_insert_with(answer).1.clone()
    }

    fn witnessed(&self, query: &Query) -> Vec<Arc<Record>> {
        self.subscription.map(|subscription| subscription.witnessed(query)).unwrap_or_default()
    }

    fn pending(&self, key: &ObjectKey) -> Option<Arc<Record>> {
        self.cache.pending.get(key)
    }

    fn neighbours(&self, key: &ObjectKey) -> Vec<ObjectKey> {
        let feed = self.catalog.get(&key.kind).map(|kind| self.cache.feed(kind));
        feed.filter(|feed| self.health_of(feed).is_ok()).map(|feed| feed.neighbours(key)).unwrap_or_default()
    }
}

impl Drop for View<'_> {
    fn drop(&mut self) {
        if let Some(subscription) = self.subscription {
            subscription.drop_unasked();
        }
    }
}
