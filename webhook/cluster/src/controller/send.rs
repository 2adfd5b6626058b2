//! How a write to a watched object is sent: within the object's budget, and to the version that was judged.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;
use std::time::Duration;

use depgate_core::decide::budget::{Budget, Purpose};
use depgate_core::kube::catalog::Kind;
use depgate_core::state::record::Record;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::api::{Depth, Error};
use crate::cache::Cache;
use crate::metrics::METRICS;

/// What became of a write.
pub(crate) enum Written {
    /// The object has a new version, which its watch will deliver.
    Changed,
    Unchanged,
    /// The object's budget has no room for it: for this long, or for as long as the write stays the same.
    Deferred(Option<Duration>),
}

/// Room for one write in an object's budget.
pub(super) struct Allowance<'a> {
    cache: &'a Cache,
    account: (Box<str>, Purpose),
    budget: Budget,
    hash: u64,
}

impl<'a> Allowance<'a> {
    /// `content` tells this write from a different one.
    pub fn for_write(cache: &'a Cache, object: &Record, purpose: Purpose, content: impl Hash) -> Result<Self, Written> {
        let (account, hash) =
            ((object.uid.clone(), purpose), foldhash::quality::FixedState::default().hash_one(content));
        let budget = cache.budgets.get(&account).unwrap_or_else(|| Budget::of(purpose));
        let wait = budget.wait(hash, Timestamp::now());
        if wait != Some(Duration::ZERO) {
            tracing::debug!(object = %object.key, ?purpose, ?wait, "a write is over its budget");
            METRICS.writes_deferred.get_or_create(&[("purpose", purpose.word())]).inc();
            return Err(Written::Deferred(wait));
        }
        Ok(Self { cache, account, budget, hash })
    }

    pub fn spend(&self) {
        self.cache.budgets.insert(self.account.clone(), self.budget.spend(self.hash, Timestamp::now()));
        METRICS.writes.get_or_create(&[("purpose", self.account.1.word())]).inc();
    }
}

/// A patch that holds only for the version that `record` was made from, so that it overrides no newer change.
pub(super) fn exactly(record: &Record) -> Value {
    json!({"metadata": {"resourceVersion": record.version}})
}

pub(super) async fn patch(cache: &Cache, record: &Record, patch: &Value) -> Result<Value, Error> {
    cache.api().patch(&*kind_of(cache, record)?, &record.key, patch).await
}

pub(super) async fn read(cache: &Cache, record: &Record, depth: Depth) -> Result<Value, Error> {
    let object = cache.api().get(&*kind_of(cache, record)?, &record.key, depth).await?;
    object.ok_or(Error::Refused { code: 404, message: "it is gone".into() })
}

pub(super) fn kind_of(cache: &Cache, record: &Record) -> Result<Arc<Kind>, Error> {
    let kind = cache.catalog().get(&record.key.kind).cloned();
    kind.ok_or(Error::Refused { code: 404, message: "the kind is no longer served".into() })
}
