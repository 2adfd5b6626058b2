//! One decision's look at the cluster. It notes each question, so that it can wait for watches and confirm answers.

use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use depgate_core::decide::{Confirm, Decision};
use depgate_core::kube::catalog::{Catalog, is_built_in_group};
use depgate_core::kube::helm::Member;
use depgate_core::kube::labels::Labels;
use depgate_core::kube::object::{GroupKind, ObjectKey, Owner};
use depgate_core::kube::query::Query;
use depgate_core::kube::request::{Access, User};
use depgate_core::spec::config::Config;
use depgate_core::state::question::Question;
use depgate_core::state::record::Record;
use depgate_core::state::rollout::Revision;
use depgate_core::state::world::{Blind, Since, World, has_passed};
use foldhash::HashMap;
use futures::future::join_all;
use futures::{FutureExt, StreamExt, stream};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::answers::Asked;
use super::caught_up::CaughtUp;
use super::confirm::{Found, are_same_versions};
use super::feed::{Feed, Health};
use super::helm_members;
use super::lookups::Lookup;
use super::shared::{Cache, Consistency};
use super::subscription::Subscription;
use crate::api::Error;
use crate::revisions::{self, Workload};

/// How long a decision waits for a new watch's first list.
const SYNC_WAIT: Duration = Duration::from_secs(2);
/// How long the reads of one decision may take in all.
const READ_WAIT: Duration = Duration::from_secs(6);
const PARALLEL_READS: usize = 16;
/// How many answers a walk through the graph has confirmed in one round.
const MAX_WALK_READS: usize = 64;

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
    /// What reads have found. Only watches write to the cache, so these answers are kept here and take precedence.
    confirmed: HashMap<Query, Found>,
    /// Whether a suggestion may cost a read. It may not where it would only go into a mark.
    pub(crate) reads_for_suggestions: bool,
    /// Whether to wait for a list that has been running for a while already. The controller is woken when it ends.
    pub(crate) waits_for_long_lists: bool,
    /// A held request hands this from each of its views to the next.
    pub(crate) caught_up: CaughtUp,
    /// Lookups, Helm member lists, revisions and answers that were asked for: None until they are fetched.
    lookups: Mutex<HashMap<Lookup, Fetched<bool>>>,
    members: Mutex<HashMap<helm_members::Revision, Fetched<Arc<[Member]>>>>,
    revisions: Mutex<HashMap<Workload, Fetched<Arc<[Revision]>>>>,
    answers: Mutex<HashMap<Asked, Fetched<Value>>>,
}

impl Cache {
    /// A look at the cluster for one decision.
    pub fn view(&self) -> View<'_> {
        View::new(self, None)
    }
}

impl Subscription {
    /// A look at the cluster whose questions take the place of the previous view's.
    pub fn view(&self) -> View<'_> {
        self.begin_view();
        View::new(&self.cache, Some(self))
    }
}

impl<'a> View<'a> {
    fn new(cache: &'a Cache, subscription: Option<&'a Subscription>) -> Self {
        Self {
            cache,
            subscription,
            catalog: cache.catalog(),
            config: cache.config(),
            lookups: Mutex::default(),
            members: Mutex::default(),
            revisions: Mutex::default(),
            answers: Mutex::default(),
            opened: Instant::now(),
            asked: Mutex::default(),
            syncing: Mutex::default(),
            lacks_room: AtomicBool::new(false),
            confirmed: HashMap::default(),
            reads_for_suggestions: cache.consistency == Consistency::Confirmed,
            waits_for_long_lists: true,
            caught_up: CaughtUp::default(),
        }
    }

    /// Runs a decision until its answers are as sure as it asks.
    pub(crate) async fn decide<T>(&mut self, decide: impl Fn(&dyn World) -> Decision<T>) -> Decision<T> {
        self.settle(|view| decide(view), |decision| decision.confirm).await
    }

    /// Runs `decide` until its answers are as sure as `confirm` wants them for that outcome.
    ///
    /// It ends: each round confirms something new, and past the deadline a read fails at once.
    pub async fn settle<T>(&mut self, decide: impl Fn(&Self) -> T, confirm: impl Fn(&T) -> Confirm) -> T {
        loop {
            let outcome = decide(self);
            let mut asked = std::mem::take(self.asked.get_mut());
            asked.retain(|query, (_, found)| !self.caught_up.take_news(query, found));
            let syncing = std::mem::take(self.syncing.get_mut());
            let has_asked_more = !self.lookups.get_mut().is_empty()
                || !self.members.get_mut().is_empty()
                || !self.revisions.get_mut().is_empty()
                || !self.answers.get_mut().is_empty();
            // The waits are boxed, so that a decision that needs none is cheap to move.
            if has_asked_more && Box::pin(self.fetch_missing()).await {
                continue;
            }
            let list_began = syncing.iter().map(|feed| *feed.health_since.lock()).max();
            let began = list_began.filter(|_| !self.waits_for_long_lists).map_or(self.opened, |it| it.min(self.opened));
            let sync_deadline = began + SYNC_WAIT;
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
        let (cache, api, catalog, deadline) = (self.cache, self.cache.api(), &self.catalog, self.opened + READ_WAIT);
        let lookups = fill(self.lookups.get_mut(), deadline, |it| cache.lookups.fetch(api, catalog, &self.config, it));
        let members =
            fill(self.members.get_mut(), deadline, |revision| cache.helm_members.fetch(api, catalog, revision));
        let list = |workload| async move { Ok(revisions::list(api, catalog, &workload).await?.into()) };
        let answers = fill(self.answers.get_mut(), deadline, |asked| cache.answers.fetch(api, catalog, asked));
        let (lookups, members, revisions, answers) =
            tokio::join!(lookups, members, fill(self.revisions.get_mut(), deadline, list), answers);
        lookups || members || revisions || answers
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
                let read = timeout_at(deadline, cache.reads.current(cache.api(), &feed, &query, since)).await;
                let found = read.unwrap_or_else(|_| Err(cache.api().timed_out().into()));
                let stands = matches!((&used, &found), (Ok(used), Ok(found)) if are_same_versions(used, found));
                (query, found, stands)
            })
            .collect();
        let mut reads = stream::iter(reads).buffer_unordered(PARALLEL_READS);
        let mut all_stand = true;
        while let Some((query, found, stands)) = reads.next().await {
            if stands {
                self.caught_up.note(&query, &found);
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
            || self.lookups.lock().values().flatten().any(Result::is_err)
            || self.members.lock().values().flatten().any(Result::is_err)
            || self.revisions.lock().values().flatten().any(Result::is_err)
            || self.answers.lock().values().flatten().any(Result::is_err)
    }

    fn look_up(&self, lookup: Lookup) -> Result<bool, Blind> {
        if self.cache.lookups.is_known_true(&lookup) {
            return Ok(true);
        }
        self.lookups.lock().entry(lookup).or_default().clone().unwrap_or_else(not_fetched)
    }

    /// For suggestions, which never start a watch.
    fn live_feed(&self, kind: &GroupKind) -> Option<Arc<Feed>> {
        self.cache.running_feed(kind).filter(|feed| feed.health() == Health::Live)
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
        self.look_up(Lookup::Allows(user.clone(), access.clone()))
    }

    fn may_patch(&self, kind: &GroupKind) -> Result<bool, Blind> {
        // A CRD may be a moment newer than the catalog.
        let is_assumed = is_built_in_group(&kind.group) || self.catalog.get(kind).is_none();
        if is_assumed { Ok(true) } else { self.look_up(Lookup::MayPatch(kind.clone())) }
    }

    fn has_same_entries(&self, owner: &Owner, namespace: &str, entries: &str) -> Result<bool, Blind> {
        self.look_up(Lookup::HasEntries(owner.key(namespace), owner.uid.clone(), entries.into()))
    }

    fn has_entries_only_for_itself(&self, owner: &Owner, namespace: &str, entries: &str) -> Result<bool, Blind> {
        self.look_up(Lookup::HasEntriesOnlyForItself(owner.key(namespace), entries.into()))
    }

    fn read(&self, record: &Record, question: &Question) -> Result<Value, Blind> {
        if let Some(subscription) = self.subscription.filter(|_| question.follows_content()) {
            self.cache.running_feed(&record.key.kind).iter().for_each(|feed| subscription.follow_content(feed));
        }
        let asked = (record.key.clone(), record.version.clone(), question.clone());
        let known = self.cache.answers.known(&asked).map(Ok);
        known.or_else(|| self.answers.lock().entry(asked).or_default().clone()).unwrap_or_else(not_fetched)
    }

    fn has_lasted(&self, name: &str, length: Duration, since: Since<'_>) -> Result<bool, Blind> {
        match self.subscription {
            Some(subscription) => subscription.has_lasted(name, length, since),
            None => Ok(has_passed(length, since()?, self.now())),
        }
    }

    fn end_streak(&self, name: &str) {
        self.subscription.iter().for_each(|subscription| subscription.streaks.lock().end(name));
    }

    fn has_policy(&self) -> Result<bool, Blind> {
        self.cache.own_namespace.get().map_or(Ok(false), |namespace| self.look_up(Lookup::HasPolicy(namespace.clone())))
    }

    fn revisions(&self, workload: &Record, selector: &Labels) -> Result<Arc<[Revision]>, Blind> {
        self.revisions.lock().entry(Workload::new(workload, selector)).or_default().clone().unwrap_or_else(not_fetched)
    }

    fn held_since(&self, key: &ObjectKey) -> Option<Timestamp> {
        self.cache.held_since.get(key)
    }

    fn check_room(&self, kinds: &mut dyn Iterator<Item = &GroupKind>) -> Result<(), String> {
        self.cache.check_room(kinds)
    }

    fn has_failed_read(&self) -> bool {
        View::has_failed_read(self)
    }

    fn members(&self, secret: &Arc<Record>) -> Result<Arc<[Member]>, Blind> {
        let revision = (secret.key.clone(), secret.version.clone());
        let known = self.cache.helm_members.known(&revision);
        known.or_else(|| self.members.lock().entry(revision).or_default().clone()).unwrap_or_else(not_fetched)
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
        // A query keeps its answer throughout a round, so that the answer which is confirmed is the one that was used.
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
        let look_up = || self.reads_for_suggestions && self.look_up(Lookup::Exists(key.clone())).unwrap_or(false);
        self.live_feed(&key.kind).map_or_else(look_up, |feed| feed.contains(key))
    }
}

impl Drop for View<'_> {
    fn drop(&mut self) {
        if let Some(subscription) = self.subscription {
            subscription.drop_unasked();
        }
    }
}
