//! Keeps a feed current. A broken watch resumes where it was, and lists again only if it has lost its place.
//!
//! kube's watcher reconnects without saying so, and "never early" needs to know when records cannot be believed.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use depgate_core::kube::labels::Selector;
use depgate_core::kube::object::ObjectKey;
use depgate_core::kube::query::Query;
use depgate_core::text::plain;
use foldhash::HashSet;
use futures::{Stream, TryStreamExt};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, sleep_until};

use super::digest::Header;
use super::feed::{Feed, Health};
use super::poll::poll_while_blind;
use crate::api::{Api, Collection, Error, WATCH_SECONDS};
use crate::collections::{Listing, Position};
use crate::metrics::METRICS;
use crate::tasks::catch_panic;

const FIRST_RETRY: Duration = Duration::from_millis(100);
/// For an API server that is away or starting. An attempt costs it next to nothing.
const ABSENT_RETRY: Duration = Duration::from_millis(500);
const LAST_RETRY: Duration = Duration::from_secs(5);
/// How long a watch may stay silent once a read has shown that it is behind, or once it should have ended.
const GRACE: Duration = Duration::from_secs(5);
/// What the API server says with its 429 while it fills its watch cache. It answers reads meanwhile.
const STARTING: &str = "initializing";

#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

impl Feed {
    pub(super) fn start(self, api: Api) -> Arc<Self> {
        let feed = Arc::new(self);
        tokio::spawn(feed.stopped.clone().run_until_cancelled_owned(run(api, feed.clone())));
        feed
    }
}

async fn run(api: Api, feed: Arc<Feed>) {
    let (name, selector) = match &feed.scope {
        Query::Named(key) => (key.name.as_str(), &Selector::default()),
        Query::Matching { selector, .. } => ("", selector),
    };
    let namespace = feed.scope.namespace().unwrap_or_default();
    let objects = Collection { kind: feed.kind(), namespace, selector, depth: feed.digester.depth() };
    let keep_current = async {
        let mut retry = Retry::default();
        for list in 1.. {
            let changed_during_list = Mutex::new(Some(HashSet::default()));
            let watch = Watch { api: &api, feed: &feed, objects, name, list, changed_during_list };
            let outcome = catch_panic("watch", watch.list_and_follow(&mut retry)).await;
            feed.is_open.store(false, Ordering::SeqCst);
            match outcome {
                Some(Err(error)) => retry.after(&feed, &error).await,
                None => {
                    feed.set_health(Health::Broken("depgate failed to read it".into()));
                    sleep(LAST_RETRY).await;
                }
            }
        }
    };
    tokio::join!(keep_current, poll_while_blind(&api, &feed));
}

/// Reports each failure, and paces the attempts.
#[derive(Default)]
struct Retry {
    /// The last pause after a refusal, and when it ended.
    last: Option<(Duration, Instant)>,
}

impl Retry {
    async fn after(&mut self, feed: &Feed, error: &Error) {
        let (kind, earlier) = (feed.kind().id.full_spelling(), feed.health());
        let is_starting = error.is(429) && error.to_string().contains(STARTING);
        let health = match earlier == Health::Live || is_starting || error.is(410) {
            true => Health::Syncing,
            false => Health::Broken(plain(&error.to_string(), 300)),
        };
        match health {
            Health::Syncing if health != earlier || error.is(410) => tracing::info!(%kind, %error, "watch interrupted"),
            _ if health != earlier => tracing::warn!(%kind, %error, "watch failed"),
            _ => {}
        }
        feed.set_health(health);
        if is_starting || matches!(error, Error::Unreachable(_)) && earlier != Health::Live {
            return sleep(ABSENT_RETRY).await;
        }
        let recent =
            self.last.filter(|(_, ended)| ended.elapsed() < LAST_RETRY && !matches!(error, Error::Unreachable(_)));
        let pause = recent.map_or(FIRST_RETRY, |(pause, _)| LAST_RETRY.min(pause * 2));
        self.last = Some((pause, Instant::now() + pause));
        sleep(pause).await;
    }
}

/// One list, and the watch from its version on.
struct Watch<'a> {
    api: &'a Api,
    feed: &'a Feed,
    objects: Collection<'a>,
    name: &'a str,
    /// The number of the list.
    list: u32,
    /// The objects that the watch has news of, which later pages must not undo. None once the list has ended.
    changed_during_list: Mutex<Option<HashSet<ObjectKey>>>,
}

impl Watch<'_> {
    /// The watch opens after the first page, so that a long list delays no news.
    async fn list_and_follow(&self, retry: &mut Retry) -> Result<Infallible, Error> {
        let mut listing = Listing::new(self.api, self.objects, self.name);
        let first = self.page(&mut listing).await?;
        let of = if self.feed.has_listener() { "dependents" } else { "dependencies" };
        METRICS.lists.get_or_create(&[("of", of)]).inc();
        let mut is_last = first.is_last();
        let rest = async move {
            while !is_last {
                is_last = self.page(&mut listing).await?.is_last();
            }
            drop(listing);
            self.feed.remove_missing_from(self.list);
            *self.changed_during_list.lock() = None;
            self.show_progress();
            Ok(())
        };
        tokio::try_join!(biased; rest, self.follow(first.resource_version, retry)).map(|((), never)| never)
    }

    async fn page(&self, listing: &mut Listing<'_>) -> Result<Position, Error> {
        let mut outcome = Ok(());
        let is_outdated = |key: &ObjectKey| self.changed_during_list.lock().as_ref().is_some_and(|it| it.contains(key));
        let put = |json: &str| match self.feed.digester.record(json) {
            Ok(record) if is_outdated(&record.key) => {}
            Ok(record) => self.feed.put_listed(record, self.list),
            Err(error) => outcome = Err(error),
        };
        let position = listing.page(put).await?;
        outcome.map(|()| position)
    }

    fn show_progress(&self) {
        if self.feed.is_open.load(Ordering::SeqCst) {
            let is_listed = self.changed_during_list.lock().is_none();
            self.feed.set_health(if is_listed { Health::Live } else { Health::Syncing });
        }
    }

    /// Ends with an error that only a new list mends.
    async fn follow(&self, mut version: String, retry: &mut Retry) -> Result<Infallible, Error> {
        let (mut silent_at, mut is_resuming) = (None, false);
        loop {
            let opened = Instant::now();
            let error = match self.open_and_stream(&mut version, is_resuming).await {
                // A server that ends each watch at once must not cause a busy loop.
                Ok(()) => {
                    is_resuming = false;
                    sleep_until(opened + FIRST_RETRY).await;
                    continue;
                }
                Err(error) => error,
            };
            // After etcd is restored from a backup, a watch from a later version stays silent without any error.
            let is_silent_again = matches!(error, Error::TimedOut)
                && self.feed.is_open.load(Ordering::SeqCst)
                && silent_at.replace(version.clone()).as_ref() == Some(&version);
            if is_silent_again || matches!(error, Error::Unreadable | Error::Refused { code: 404 | 410 | 504, .. }) {
                return Err(error);
            }
            self.feed.is_open.store(false, Ordering::SeqCst);
            is_resuming = true;
            retry.after(self.feed, &error).await;
        }
    }

    async fn open_and_stream(&self, version: &mut String, is_resuming: bool) -> Result<(), Error> {
        let events = self.api.watch(self.objects, self.name, version).await?;
        if is_resuming {
            *self.feed.resumed_at.lock() = Some(Instant::now());
        }
        let was_open = self.feed.is_open.swap(true, Ordering::SeqCst);
        self.show_progress();
        if !was_open && !self.feed.is_live() {
            // A waiter's last read may be older than the list, and no event tells of what changed in between.
            self.feed.index.wake_within(&self.feed.scope);
        }
        self.stream(events, version).await
    }

    async fn stream(
        &self,
        events: impl Stream<Item = Result<String, Error>>,
        version: &mut String,
    ) -> Result<(), Error> {
        let mut events = pin!(events);
        let overdue = Instant::now() + Duration::from_secs(WATCH_SECONDS) + GRACE;
        let mut deadline = overdue;
        loop {
            tokio::select! {
                biased;
                line = events.try_next() => {
                    let Some(line) = line? else { return Ok(()) };
                    *version = self.apply(&line)?;
                    deadline = overdue.max(Instant::now() + GRACE);
                }
                () = self.feed.suspected.notified() => deadline = deadline.min(Instant::now() + GRACE),
                () = sleep_until(deadline) => return Err(self.api.timed_out()),
            }
        }
    }

    /// Gives the version to resume from.
    fn apply(&self, line: &str) -> Result<String, Error> {
        let event: Event<'_> = serde_json::from_str(line).map_err(|_| Error::Unreadable)?;
        let json = event.object.get();
        let put = || {
            let record = self.feed.digester.record(json)?;
            let version = record.version.to_string();
            self.changed_during_list.lock().iter_mut().for_each(|changed| _ = changed.insert(record.key.clone()));
            self.feed.put_changed(record, self.list);
            Ok(version)
        };
        match event.r#type {
            "ADDED" | "MODIFIED" => put(),
            "DELETED" => {
                // Its page may be yet to come, and only a record tells whom its delete concerns.
                if self.changed_during_list.lock().is_some() {
                    put()?;
                }
                let header = Header::parse(json)?;
                self.feed.remove(&header.key(self.objects.kind));
                Ok(header.metadata.resource_version)
            }
            "BOOKMARK" => Ok(Header::parse(json)?.metadata.resource_version),
            _ => {
                let status: kube::core::Status = serde_json::from_str(json).map_err(|_| Error::Unreadable)?;
                Err(Error::Refused { code: status.code, message: status.message })
            }
        }
    }
}
