//! Keeps a feed current: list, watch, and list again after any error.
//!
//! kube's watcher reconnects without saying so, and "never early" needs to know when records cannot be believed.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use depgate_core::kube::labels::Selector;
use depgate_core::text::plain;
use futures::{Stream, TryStreamExt};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, sleep_until};

use super::digest::{Digester, Header};
use super::feed::{Feed, Health, Listener};
use crate::api::{Api, Collection, Error, WATCH_SECONDS};
use crate::tasks::catch_panic;

const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(5);
/// How long a watch may stay silent once a read has shown that it is behind, or once it should have ended.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

impl Feed {
    /// A feed, with a task that keeps it current until it is stopped.
    pub(super) fn start(api: Api, digester: Digester, selector: Selector, listener: Option<Listener>) -> Arc<Self> {
        let feed = Arc::new(Self::new(digester, listener));
        tokio::spawn(feed.stopped.clone().run_until_cancelled_owned(run(api, feed.clone(), selector)));
        feed
    }
}

async fn run(api: Api, feed: Arc<Feed>, selector: Selector) {
    let kind = feed.kind();
    let objects = Collection { kind, namespace: "", selector: &selector, depth: feed.digester.depth() };
    let mut watch = Watch { api: &api, feed: &feed, objects, list: 0, version: String::new() };
    let mut delay = FIRST_RETRY;
    loop {
        let started = Instant::now();
        let Some(Err(error)) = catch_panic("watch", watch.list_and_stream()).await else {
            feed.set_health(Health::Broken("depgate failed to read it".into()));
            sleep(LAST_RETRY).await;
            continue;
        };
        if feed.health() == Health::Live {
            tracing::info!(kind = %kind.id.full_spelling(), %error, "watch interrupted");
            feed.set_health(Health::Syncing);
        } else {
            tracing::warn!(kind = %kind.id.full_spelling(), %error, "watch failed");
            feed.set_health(Health::Broken(plain(&error.to_string(), 300)));
        }
        delay = if started.elapsed() > LAST_RETRY { FIRST_RETRY } else { LAST_RETRY.min(delay * 2) };
        sleep(delay).await;
    }
}

struct Watch<'a> {
    api: &'a Api,
    feed: &'a Feed,
    objects: Collection<'a>,
    /// Counts the lists.
    list: u32,
    /// Where to resume.
    version: String,
}

impl Watch<'_> {
    async fn list_and_stream(&mut self) -> Result<Infallible, Error> {
        self.list = self.list.wrapping_add(1);
        let mut outcome = Ok(());
        let put = |json: &str| match self.feed.digester.record(json) {
            Ok(record) => self.feed.put(record, self.list),
            Err(error) => outcome = Err(error),
        };
        self.version = self.api.list(self.objects, put).await?;
        outcome?;
        self.feed.remove_missing_from(self.list);
        loop {
            let opened = Instant::now();
            let events = self.api.watch(self.objects, &self.version).await?;
            self.feed.set_health(Health::Live);
            self.stream(events).await?;
            // A server that ends each watch at once must not cause a busy loop.
            sleep_until(opened + FIRST_RETRY).await;
        }
    }

    async fn stream(&mut self, events: impl Stream<Item = Result<String, Error>>) -> Result<(), Error> {
        let mut events = pin!(events);
        let overdue = Instant::now() + Duration::from_secs(WATCH_SECONDS) + GRACE;
        let mut deadline = overdue;
        loop {
            tokio::select! {
                biased;
                line = events.try_next() => {
                    let Some(line) = line? else { return Ok(()) };
                    self.apply(&line)?;
                    deadline = overdue.max(Instant::now() + GRACE);
                }
                () = self.feed.suspected.notified() => deadline = deadline.min(Instant::now() + GRACE),
                () = sleep_until(deadline) => return Err(self.api.timed_out()),
            }
        }
    }

    fn apply(&mut self, line: &str) -> Result<(), Error> {
        let event: Event<'_> = serde_json::from_str(line).map_err(|_| Error::Unreadable)?;
        let json = event.object.get();
        self.version = match event.r#type {
            "ADDED" | "MODIFIED" => {
                let record = self.feed.digester.record(json)?;
                let version = record.version.to_string();
                self.feed.put(record, self.list);
                version
            }
            "DELETED" => {
                let header = Header::parse(json)?;
                self.feed.remove(&header.key(self.objects.kind));
                header.metadata.resource_version
            }
            "BOOKMARK" => Header::parse(json)?.metadata.resource_version,
            _ => {
                let status: kube::core::Status = serde_json::from_str(json).map_err(|_| Error::Unreadable)?;
                return Err(Error::Refused { code: status.code, message: status.message });
            }
        };
        Ok(())
    }
}
