//! The confirming read: what answers a query now, whether or not the watch has caught up.

use std::sync::Arc;
use std::time::Duration;

use depgate_core::kube::object::ObjectKey;
use depgate_core::kube::query::Query;
use depgate_core::state::record::Record;
use depgate_core::state::world::Blind;
use smol_str::SmolStr;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::digest::Header;
use super::feed::Feed;
use crate::api::{Api, Collection, Depth, Error};

pub type Found = Result<Vec<Arc<Record>>, Blind>;

/// The key and resource version of each object, in the order of the keys.
pub type Versions = Arc<[(ObjectKey, SmolStr)]>;

/// A query's latest read, with the time at which it began.
type Slot<T> = Arc<Mutex<Option<(Instant, Result<T, Blind>)>>>;

/// Reads that many askers share.
struct Shared<T>(moka::sync::Cache<Query, Slot<T>>);

impl<T: Send + 'static> Default for Shared<T> {
    fn default() -> Self {
        Self(moka::sync::Cache::builder().max_capacity(4096).time_to_idle(Duration::from_secs(10)).build())
    }
}

impl<T: Clone + Send + 'static> Shared<T> {
    /// Askers share a read only if it began after `since`: an earlier one may miss the write just before theirs.
    async fn get(
        &self,
        query: &Query,
        since: Instant,
        read: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Blind> {
        let slot = self.0.get_with_by_ref(query, Slot::default);
        let mut latest = slot.lock().await;
        if let Some((_, found)) = latest.as_ref().filter(|(began, _)| *began > since) {
            return found.clone();
        }
        let began = Instant::now();
        let found = read.await.map_err(Blind::from);
        *latest = Some((began, found.clone()));
        found
    }
}

#[derive(Default)]
pub struct Reads {
    records: Shared<Vec<Arc<Record>>>,
    versions: Shared<Versions>,
}

impl Reads {
    /// The answer to `query` at some time after `since`.
    pub async fn current(&self, api: &Api, feed: &Feed, query: &Query, since: Instant) -> Found {
        self.records.get(query, since, read(api, feed, query)).await
    }

    /// The same with only the versions.
    pub async fn versions(&self, api: &Api, feed: &Feed, query: &Query, since: Instant) -> Result<Versions, Blind> {
        self.versions.get(query, since, versions(api, feed, query)).await
    }
}

pub async fn versions(api: &Api, feed: &Feed, query: &Query) -> Result<Versions, Error> {
    let identify = |header: Header| (header.key(feed.kind()), header.metadata.resource_version.into());
    let mut versions = fetch(api, feed, query, Depth::Metadata, |json| Header::parse(json).map(identify)).await?;
    versions.sort();
    Ok(versions.into())
}

async fn read(api: &Api, feed: &Feed, query: &Query) -> Result<Vec<Arc<Record>>, Error> {
    let (listed, cached) = (versions(api, feed, query).await?, feed.find(query));
    if cached.iter().map(|record| (&record.key, &record.version)).eq(listed.iter().map(|(key, version)| (key, version)))
    {
        return Ok(cached);
    }
    let mut records =
        fetch(api, feed, query, feed.digester.depth(), |json| feed.digester.record(json).map(Arc::new)).await?;
    records.sort_by(|left, right| left.key.cmp(&right.key));
    if feed.is_live() && are_same_versions(&cached, &feed.find(query)) && !are_same_versions(&cached, &records) {
        feed.suspected.notify_waiters();
    }
    Ok(records)
}

pub fn are_same_versions(left: &[Arc<Record>], right: &[Arc<Record>]) -> bool {
    left.len() == right.len() && left.iter().zip(right).all(|(it, its)| it.key == its.key && it.version == its.version)
}

async fn fetch<T>(
    api: &Api,
    feed: &Feed,
    query: &Query,
    depth: Depth,
    read: impl Fn(&str) -> Result<T, Error>,
) -> Result<Vec<T>, Error> {
    let kind = feed.kind();
    match query {
        Query::Named(key) => api.get_text(kind, key, depth).await?.iter().map(|json| read(json)).collect(),
        Query::Matching { namespace, selector, .. } => {
            let objects = Collection { kind, namespace: namespace.as_deref().unwrap_or_default(), selector, depth };
            let mut items = Vec::new();
            api.list(objects, |json| items.push(read(json))).await?;
            items.into_iter().collect()
        }
    }
}
