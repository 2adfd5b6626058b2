//! depgate's own writes to dependents.

use std::sync::Arc;

use depgate_core::decide::budget::Purpose;
use depgate_core::decide::reconcile::remember;
use depgate_core::decide::step::{Write, forced_marks, released_marks};
use depgate_core::evaluate::Lineage;
use depgate_core::state::marks::{HandBack, Marks, Met};
use depgate_core::state::parking::Parking;
use depgate_core::state::record::Record;
use serde_json::{Value, json};

use super::send::{Allowance, Written, exactly, patch, read};
use super::upkeep;
use crate::api::{Depth, Error};
use crate::cache::Cache;

const HAND_BACK_ATTEMPTS: usize = 20;

/// Makes a write, if the object's budget allows. With `is_exact`, only to the version that was judged.
pub(super) async fn write(
    cache: &Cache,
    Write { object, purpose, marks }: &Write,
    is_exact: bool,
) -> Result<Written, Error> {
    let since = object.dependent.as_ref().map(|dependent| &dependent.parked_since);
    let allowance = match Allowance::for_write(cache, object, *purpose, (object.marks().patch_to(marks), since)) {
        Ok(allowance) => allowance,
        Err(deferred) => return Ok(deferred),
    };
    let written = match (purpose, object.parking()) {
        (Purpose::Release, Some(parking)) => release_with(cache, object, parking, marks.clone()).await?,
        (Purpose::Release, None) => {
            let current = read(cache, object, Depth::Metadata).await?;
            let Some(pending) = Marks::of(&current).hand_back else { return Ok(Written::Unchanged) };
            hand_back(cache, object, current, &pending).await?
        }
        _ if is_exact => patch_marks(cache, object, marks.clone(), exactly(object)).await?,
        _ => {
            // All pods of a workload may want the same write at once, so it is counted before it is sent.
            allowance.spend();
            patch_marks(cache, object, marks.clone(), json!({"metadata": {"uid": object.uid}})).await?
        }
    };
    is_exact.then(|| allowance.spend());
    Ok(if written["metadata"]["resourceVersion"] == *object.version { Written::Unchanged } else { Written::Changed })
}

/// Undoes `parking`, and records `met`. A conflict means that the object has changed since `record`.
pub async fn release(cache: &Cache, record: &Record, parking: &Parking, met: &Met) -> Result<Value, Error> {
    release_with(cache, record, parking, released_marks(record, met)).await
}

/// The same ahead of the entries, so that a sync that waited is let through.
#[doc(hidden)]
pub async fn force(cache: &Cache, record: &Record, parking: &Parking, met: &Met) -> Result<Value, Error> {
    release_with(cache, record, parking, forced_marks(record, met)).await
}

async fn release_with(cache: &Cache, record: &Record, parking: &Parking, mut marks: Marks) -> Result<Value, Error> {
    let mut patch = exactly(record);
    parking.undo_in(&mut patch);
    if let Err(error) = upkeep::mark_as_served(cache, record).await {
        tracing::warn!(object = %record.key, %error, "cannot note that this version serves; a return to it will wait");
    }
    if parking.needs_hand_back() {
        // The first write says on the object what the second has to do, so the next leader can finish it.
        marks.hand_back = HandBack::after(parking, &read(cache, record, Depth::Metadata).await?);
    }
    let released = patch_marks(cache, record, marks.clone(), patch).await?;
    let Some(pending) = &marks.hand_back else { return Ok(released) };
    let handed_back = hand_back(cache, record, released.clone(), pending).await;
    Ok(handed_back.unwrap_or_else(|error| {
        tracing::warn!(object = %record.key, %error, "cannot hand the pause field back to its manager yet");
        released
    }))
}

/// Each attempt names the version that it was worked out from, so it never overwrites another manager's entry.
async fn hand_back(cache: &Cache, record: &Record, mut object: Value, pending: &HandBack) -> Result<Value, Error> {
    for _ in 1..HAND_BACK_ATTEMPTS {
        match patch(cache, record, &pending.patch(&object)).await {
            Err(error) if error.is(409) => object = read(cache, record, Depth::Metadata).await?,
            outcome => return outcome,
        }
    }
    patch(cache, record, &pending.patch(&object)).await
}

/// Keeps on a workload the run-once entries that were met for one of its pods, for the pods to come.
pub fn remember_on_workload(cache: &Arc<Cache>, lineage: &Lineage, met: &Met) {
    let Some((remembered, cache)) = remember(lineage, met).map(|it| (it, cache.clone())) else { return };
    tokio::spawn(async move {
        if let Err(error) = write(&cache, &remembered, false).await {
            tracing::warn!(object = %remembered.object.key, %error, "cannot record the entries that its pods have met");
        }
    });
}

/// Gives the object the `wanted` marks, along with the changes in `rest`.
async fn patch_marks(cache: &Cache, record: &Record, mut wanted: Marks, rest: Value) -> Result<Value, Error> {
    let with_marks = |wanted: &Marks| record.marks().patch_with(wanted, rest.clone());
    match patch(cache, record, &with_marks(&wanted)).await {
        // A record does not say how large its object's annotations are, so only this refusal tells that they are full.
        Err(error) if error.is(422) => {
            wanted.squeeze_into(&read(cache, record, Depth::Metadata).await?);
            patch(cache, record, &with_marks(&wanted)).await
        }
        outcome => outcome,
    }
}
