//! depgate's writes around a sync that waits.

use std::sync::Arc;

use depgate_core::decide::budget::Purpose;
use depgate_core::decide::sync::{Park, report};
use depgate_core::parking::sync;
use depgate_core::spec::keys;
use depgate_core::state::record::Record;
use jiff::Timestamp;
use serde_json::json;

use super::send::{Allowance, Written, exactly, kind_of, patch, read};
use crate::api::{Depth, Error};
use crate::cache::Cache;

const PARK_ATTEMPTS: usize = 5;

/// Parks a sync. It goes by the stored object, which its controller may be writing to just now.
pub(crate) async fn park(cache: &Cache, Park { object: record, revision, waiting_for }: &Park) -> Result<(), Error> {
    let Ok(allowance) = Allowance::for_write(cache, record, Purpose::Marks, (revision, &record.version)) else {
        return Ok(());
    };
    let attempt = async || {
        let object = read(cache, record, Depth::Whole).await?;
        let parking = sync::patch(&cache.config().parking, &object, revision, waiting_for, Timestamp::now());
        let Some(parking) = parking else { return Ok(()) };
        patch(cache, record, &parking).await.map(|_| allowance.spend())
    };
    for _ in 1..PARK_ATTEMPTS {
        match attempt().await {
            Err(error) if error.is(409) => {}
            outcome => return outcome,
        }
    }
    attempt().await
}

/// Asks Argo CD to look at an Application's repository again, because another Application is at `revision`.
pub(crate) async fn refresh(cache: &Cache, application: &Record, revision: &str) -> Result<Written, Error> {
    let seen = application.syncer().map(|syncer| &syncer.seen);
    let allowance = match Allowance::for_write(cache, application, Purpose::Upkeep, (revision, seen)) {
        Ok(allowance) => allowance,
        Err(deferred) => return Ok(deferred),
    };
    // Many dependents may want the same write at once, so it is counted before it is sent.
    allowance.spend();
    patch(cache, application, &json!({"metadata": {"annotations": {sync::REFRESH: "normal"}}})).await?;
    Ok(Written::Changed)
}

/// Puts on or takes off the label that sends a Flux source's new revisions to depgate. Without it, waits are only noisier.
pub(crate) fn label_source(cache: &Arc<Cache>, source: Arc<Record>, is_read: bool) {
    let cache = cache.clone();
    tokio::spawn(async move {
        let Ok(allowance) = Allowance::for_write(&cache, &source, Purpose::Upkeep, (is_read, &source.version)) else {
            return;
        };
        allowance.spend();
        let label = json!({"metadata": {"labels": {keys::SYNC_SOURCE: is_read.then_some("true")}}});
        if let Err(error) = patch(&cache, &source, &label).await {
            tracing::warn!(object = %source.key, %error, "cannot label a source, so a sync that waits causes an alert");
        }
    });
}

/// Makes the `Ready` condition of a parked Flux object say what it waits for.
pub(super) async fn write_report(cache: &Cache, record: &Record) -> Result<(), Error> {
    let conditions =
        sync::conditions_with(&read(cache, record, Depth::Whole).await?, &report(record), Timestamp::now());
    let mut status = exactly(record);
    status["status"] = json!({"conditions": conditions});
    cache.api().patch_status(&*kind_of(cache, record)?, &record.key, &status).await.map(drop)
}
