//! One decision's look at the cluster. It notes each question, so that it can wait for watches and confirm answers.

use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use depgate_core::catalog::Catalog;
use depgate_core::config::Config;
use depgate_core::helm::Member;
use depgate_core::object::{GroupKind, ObjectKey};
use depgate_core::record::Record;
use depgate_core::request::User;
use depgate_core::tenancy::Access;
use depgate_core::world::{Blind, Query, World};
use foldhash::HashMap;
use futures::future::join_all;
use futures::{FutureExt, StreamExt, stream};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};

use super::confirm::{Found, are_same_versions};
use super::releases::Revision;
use super::{Cache, Consistency, Feed, Health, InStep, Subscription};
use crate::api::Error;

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
    /// Those that no watch could answer, as for a user who may read but not watch.
    Unseen,
    /// Some of them all.
    Sample,
    /// Every one.
    Everything,
}

type Fetched<T> = Option<Result<T, Blind>>;

/// A [`World`] over the cache.
pub struct View<'a> {
    cache: &'a Cache,
    subscription: Option<&'a Subscription>,
    catalog: Arc<Catalog>,
    config: Arc<Config>,
    opened: Instant,
    asked: Mutex<HashMap<Query, (Arc<Feed>, Found)>>,
    syncing: Mutex<Vec<Arc<Feed>>>,
    /// Whether a kind could not be watched, for the limit on them.
    lacks_room: AtomicBool,
    /// What reads have found. Only watches write to the cache, so these lie over it.
    confirmed: HashMap<Query, Found>,
    /// A held request hands this from each of its views to the next.
    pub(crate) in_step: InStep,
    /// Access reviews and Helm member lists that were asked for: None until they are fetched.
    reviews: Mutex<HashMap<(User, Access), Fetched<bool>>>,
    releases: Mutex<HashMap<Revision, Fetched<Arc<[Member]>>>>,
}

impl<'a> View<'a> {
    pub(super) fn new(cache: &'a Cache, subscription: Option<&'a Subscription>) -> Self {
        Self {
            cache,
            subscription,
            catalog: cache.catalog(),
            config: cache.config(),
            reviews: Mutex::default(),
            releases: Mutex::default(),
            opened: Instant::now(),
            asked: Mutex::default(),
            syncing: Mutex::default(),
            lacks_room: AtomicBool::new(false),
            confirmed: HashMap::default(),
            in_step: InStep::default(),
        }
    }

    /// Runs `decide` until its answers are as sure as `confirm` wants them for that outcome.
    ///
    /// It ends: each round confirms something new, and past the deadline a read fails at once.
    pub async fn settle<T>(&mut self, decide: impl Fn(&Self) -> T, confirm: impl Fn(&T) -> Confirm) -> T {
        loop {
            let outcome = decide(self);
            let mut asked = std::mem::take(self.asked.get_mut());
            asked.retain(|query, (_, found)| !self.in_step.take_news(query, found));
            let syncing = std::mem::take(self.syncing.get_mut());
            let has_asked_more = !self.reviews.get_mut().is_empty() || !self.releases.get_mut().is_empty();
            // The waits are boxed, so that a decision that needs none is cheap to move.
            if has_asked_more && Box::pin(self.fetch_missing()).await {
                continue;
            }
            let sync_deadline = self.opened + SYNC_WAIT;
            if !syncing.is_empty() && Instant::now() < sync_deadline {
                let _ = Box::pin(timeout_at(sync_deadline, join_all(syncing.iter().map(|feed| feed.settled())))).await;
                continue;
            }
            let wanted =
                if self.cache.consistency == Consistency::Cached { Confirm::Nothing } else { confirm(&outcome) };
            if wanted == Confirm::Nothing || Box::pin(self.confirm(asked, wanted)).await {
                return outcome;
            }
        }
    }

    /// Whether anything was missing.
    async fn fetch_missing(&mut self) -> bool {
        let (cache, deadline) = (self.cache, self.opened + READ_WAIT);
        let reviews = fill(self.reviews.get_mut(), deadline, |question| cache.reviews.fetch(cache, question));
        let releases = fill(self.releases.get_mut(), deadline, |revision| cache.releases.fetch(cache, revision));
        let (reviews, releases) = tokio::join!(reviews, releases);
        reviews || releases
    }

    /// Whether the answers stand.
    async fn confirm(&mut self, asked: HashMap<Query, (Arc<Feed>, Found)>, wanted: Confirm) -> bool {
        let deadline = self.opened + READ_WAIT;
        let limit = match wanted {
            Confirm::Everything | Confirm::Unseen => usize::MAX,
            Confirm::Absences | Confirm::Sample if Instant::now() < deadline => MAX_WALK_READS,
            _ => return true,
        };
        let chosen = asked.into_iter().filter(|(_, (_, found))| match wanted {
            Confirm::Absences => found.as_ref().is_ok_and(Vec::is_empty),
            Confirm::Unseen => found.is_err(),
            _ => true,
        });
        let (cache, since) = (self.cache, self.opened);
        let reads: Vec<_> = chosen
            .take(limit)
            .map(|(query, (feed, used))| async move {
                let read = timeout_at(deadline, cache.reads.current(&cache.api, &feed, &query, since)).await;
                let found = read.unwrap_or_else(|_| Err(cache.api.timed_out().into()));
                let stands = matches!((&used, &found), (Ok(used), Ok(found)) if are_same_versions(used, found));
                (query, found, stands)
            })
            .collect();
        let mut reads = stream::iter(reads).buffer_unordered(PARALLEL_READS);
        let mut all_stand = true;
        while let Some((query, found, stands)) = reads.next().await {
            if stands {
                self.in_step.note(&query, &found);
            }
            self.confirmed.insert(query, found);
            all_stand &= stands;
        }
        all_stand
    }

    /// Whether any answer came from a read.
    pub fn has_read(&self) -> bool {
        !self.confirmed.is_empty() || self.has_failed_read()
    }

    /// Whether a read failed. No watch will tell when it would succeed, so a waiter has to try again.
    pub fn has_failed_read(&self) -> bool {
        self.lacks_room.load(Ordering::Relaxed)
            || self.confirmed.values().any(Result::is_err)
            || self.reviews.lock().values().flatten().any(Result::is_err)
            || self.releases.lock().values().flatten().any(Result::is_err)
    }

    fn live_feed(&self, kind: &GroupKind) -> Option<Arc<Feed>> {
        self.cache.feed(self.catalog.get(kind)?).ok().filter(|feed| self.health_of(feed).is_ok())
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

async fn fill<Key: Clone + Eq + Hash, T, Fetch: Future<Output = Result<T, Blind>>>(
    slots: &mut HashMap<Key, Fetched<T>>,
    deadline: Instant,
    fetch: impl Fn(Key) -> Fetch,
) -> bool {
    let missing = slots.iter().filter(|(_, slot)| slot.is_none()).map(|(key, _)| (key.clone(), fetch(key.clone())));
    let fetches: Vec<_> =
        missing.map(|(key, fetch)| timeout_at(deadline, fetch).map(|fetched| (key, fetched))).collect();
    let fetched: Vec<_> = stream::iter(fetches).buffer_unordered(PARALLEL_READS).collect().await;
    let was_missing = !fetched.is_empty();
    slots.extend(fetched.into_iter().map(|(key, fetched)| (key, fetched.ok().or(Some(Err(Error::TimedOut.into()))))));
    was_missing
}

fn not_fetched<T>() -> Result<T, Blind> {
    Err(Blind("it has not been read yet".into()))
}

impl World for View<'_> {
    fn config(&self) -> &Config {
        &self.config
    }

    fn allows(&self, user: &User, access: &Access) -> Result<bool, Blind> {
        let question = (user.clone(), access.clone());
        if self.cache.reviews.is_known_allowed(&question) {
            return Ok(true);
        }
        self.reviews.lock().entry(question).or_default().clone().unwrap_or_else(not_fetched)
    }

    fn members(&self, secret: &Arc<Record>) -> Result<Arc<[Member]>, Blind> {
        let revision = (secret.key.clone(), secret.version.clone());
        let known = self.cache.releases.known(&revision);
        known.or_else(|| self.releases.lock().entry(revision).or_default().clone()).unwrap_or_else(not_fetched)
    }

    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn find(&self, query: &Query) -> Found {
        let Some(kind) = self.catalog.get(query.kind()) else { return Ok(Vec::new()) };
        let feed = self.cache.feed(kind).inspect_err(|_| self.lacks_room.store(true, Ordering::Relaxed))?;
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
        self.live_feed(&key.kind).map(|feed| feed.neighbours(key)).unwrap_or_default()
    }

    fn has_seen(&self, key: &ObjectKey) -> bool {
        self.live_feed(&key.kind).is_some_and(|feed| feed.contains(key))
    }
}

impl Drop for View<'_> {
    fn drop(&mut self) {
        if let Some(subscription) = self.subscription {
            subscription.drop_unasked();
        }
    }
}
