//! The confirming read: what answers a query now, whether or not the watch has caught up.

use std::sync::Arc;
use std::time::Duration;

use depgate_core::kube::object::ObjectKey;
use depgate_core::kube::query::Query;
use depgate_core::state::record::Record;
use depgate_core::state::world::Blind;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::digest::Header;
use super::feed::{Feed, Health};
use crate::api::{Api, Collection, Depth, Error};

pub type Found = Result<Vec<Arc<Record>>, Blind>;

/// A query's latest read, with the time at which it began.
type Slot = Arc<Mutex<Option<(Instant, Found)>>>;

pub struct Reads {
    slots: moka::sync::Cache<Query, Slot>,
}

impl Default for Reads {
    fn default() -> Self {
        Self { slots: moka::sync::Cache::builder().max_capacity(4096).time_to_idle(Duration::from_secs(10)).build() }
    }
}

impl Reads {
    /// Askers share a read only if it began after `since`: an earlier one may miss the write just before theirs.
    pub async fn current(&self, api: &Api, feed: &Feed, query: &Query, since: Instant) -> Found {
        let slot = self.slots.get_with_by_ref(query, Slot::default);
        let mut latest = slot.lock().await;
        if let Some((_, found)) = latest.as_ref().filter(|(began, _)| *began > since) {
            return found.clone();
        }
        let began = Instant::now();
        let found = read(api, feed, query).await.map_err(Blind::from);
        *latest = Some((began, found.clone()));
        found
    }
}

async fn read(api: &Api, feed: &Feed, query: &Query) -> Result<Vec<Arc<Record>>, Error> {
    let kind = feed.kind();
    let headers = fetch(api, feed, query, Depth::Metadata, Header::parse).await?;
    let mut versions: Vec<(ObjectKey, &str)> =
        headers.iter().map(|header| (header.key(kind), header.metadata.resource_version.as_str())).collect();
    versions.sort();
    let is_current = |records: &[Arc<Record>]| {
        let listed = versions.iter().map(|(key, version)| (key, *version));
        records.iter().map(|record| (&record.key, record.version.as_str())).eq(listed)
    };
    let cached = feed.find(query);
    if is_current(&cached) {
        return Ok(cached);
    }
    let mut records =
        fetch(api, feed, query, feed.digester.depth(), |json| feed.digester.record(json).map(Arc::new)).await?;
    records.sort_by(|left, right| left.key.cmp(&right.key));
    if feed.health() == Health::Live
        && are_same_versions(&cached, &feed.find(query))
        && !are_same_versions(&cached, &records)
    {
        feed.suspected.notify_waiters();
    }
    Ok(records)
}

pub fn are_same_versions(left: &[Arc<Record>], right: &[Arc<Record>]) -> bool {
    left.iter()
        .map(|record| (&record.key, &record.version))
        .eq(right.iter().map(|record| (&record.key, &record.version)))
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
