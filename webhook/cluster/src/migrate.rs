//! Rewrites what earlier releases stored, when the leader sees it. Each write leaves it inert, so it can be cut off.

use depgate_core::decide::history::History;
use depgate_core::decide::{Confirm, by_hand};
use depgate_core::parking::earlier::{LOCKED, migrated};
use depgate_core::parking::state::Mechanism;
use depgate_core::state::record::Record;
use depgate_core::state::world::{Blind, World};
use serde_json::json;

use crate::api::Error;
use crate::cache::{Cache, View};
use crate::effects::{Target, carry_out};

pub(crate) async fn workload(cache: &Cache, record: &Record) -> Result<(), Error> {
    let read = |view: &View<'_>| {
        let rollout = record.rollout().filter(|_| record.parking().is_some_and(|parking| parking.is_update()));
        let history = rollout.map(|rollout| History::of(view, record, rollout)).transpose()?;
        let revisions: Vec<_> = history.iter().flat_map(History::all).map(|(_, it)| it.clone()).collect();
        Ok((revisions, Vec::from_iter(history.iter().flat_map(History::unreleased_to_delete))))
    };
    let found = cache.view().settle(read, |_| Confirm::Everything).await;
    let (revisions, unreleased) = found.map_err(|Blind(why)| Error::Unreachable(why.into()))?;
    Target::of(cache, record)?.rewrite(|object| migrated(object, &revisions)).await?;
    carry_out(cache, &unreleased, |_| {}).await.map(drop)
}

/// Takes the lock off a revision, unless its workload still needs that.
pub(crate) async fn revision(cache: &Cache, view: &mut View<'_>, record: &Record) -> Result<(), Error> {
    let is_needed = |view: &View<'_>| {
        let owner = record.owner.as_ref().map(|owner| view.get(&owner.key(&record.key.namespace))).transpose();
        let is_unmigrated = |owner: &Record| owner.parking().is_some_and(|it| it.by == Mechanism::Unmigrated);
        owner.map_or(true, |owner| owner.flatten().is_some_and(|owner| is_unmigrated(&owner)))
    };
    if view.settle(is_needed, |_| Confirm::Everything).await { Ok(()) } else { unlock(cache, record).await }
}

/// After a release by hand, for when no leader does it: deletes what is no history, and takes the locks off.
pub async fn after_release(cache: &Cache, record: &Record) -> Result<(), Error> {
    let read = |view: &View<'_>| {
        let history = record.rollout().and_then(|rollout| History::of(view, record, rollout).ok());
        let revisions = history.iter().flat_map(History::all).map(|(it, _)| it.clone());
        (Vec::from_iter(revisions.filter(|it| it.labels.get(LOCKED).is_some())), by_hand::clean_up(view, record))
    };
    let (locked, unreleased) = cache.view().settle(read, |_| Confirm::Everything).await;
    for revision in locked {
        unlock(cache, &revision).await?;
    }
    carry_out(cache, &unreleased, |_| {}).await.map(drop)
}

async fn unlock(cache: &Cache, revision: &Record) -> Result<(), Error> {
    Target::of(cache, revision)?.patch(&json!({"metadata": {"labels": {LOCKED: null}}})).await.map(drop)
}
