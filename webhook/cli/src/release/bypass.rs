//! Release while depgate runs: its webhook restores whatever else is changed, so its controller is asked.

use std::time::Duration;

use depgate_cluster::api::{Api, Depth, Error};
use depgate_core::decide::validate::BYPASSED;
use depgate_core::kube::catalog::Catalog;
use depgate_core::kube::labels::Selector;
use depgate_core::kube::object::{Owner, annotation, label, well_known};
use depgate_core::spec::depends_on::DependsOn;
use depgate_core::spec::keys;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::attempt::{Attempt, PAUSE};
use super::found::{Found, list};

const REASON: &str = "depgate release";
/// Not depgate's own manager, whose writes go unreviewed.
pub const FIELD_MANAGER: &str = "depgate-release";
const SWEEPS: usize = 5;
/// After this long the command looks again whether depgate is working.
const PATIENCE: Duration = Duration::from_secs(10);

/// The annotations that let an object through.
#[derive(Clone)]
pub struct Bypass {
    pub reason: String,
    /// Without this, the command takes the bypass off again.
    pub until: Option<Timestamp>,
}

impl Bypass {
    pub fn new(reason: Option<&str>, lasts: Option<Duration>) -> Self {
        let reason = reason.map(str::trim).filter(|reason| !reason.is_empty());
        let bypass = Self { reason: reason.map_or(REASON.into(), |reason| format!("{REASON}: {reason}")), until: None };
        lasts.map_or(bypass.clone(), |lasts| bypass.lasting(lasts))
    }

    /// The same, in force for at least this long.
    pub fn lasting(&self, duration: Duration) -> Self {
        // The time is written in whole seconds, and is rounded up for that.
        let until = Timestamp::now().checked_add(duration.saturating_add(Duration::from_millis(999)));
        Self { until: self.until.max(Some(until.unwrap_or(Timestamp::MAX))), ..self.clone() }
    }

    pub fn until_in_words(&self) -> Option<String> {
        self.until.map(|until| format!("{until:.0}"))
    }

    pub async fn put_on(&self, api: &Api, found: &Found) -> Result<(), Error> {
        annotate(api, found, json!({keys::BYPASS: self.reason, keys::BYPASS_UNTIL: self.until_in_words()})).await
    }
}

pub fn in_force(object: &Value) -> Option<DependsOn> {
    DependsOn::bypass_of(object).filter(|bypass| bypass.exemption(Timestamp::now()).is_some())
}

/// The one in force, unless a run of this command that was killed has left it behind.
pub fn users_own(object: &Value) -> Option<DependsOn> {
    let is_left_over =
        |it: &DependsOn| it.bypass_until.is_none() && it.bypass.as_ref().is_some_and(|it| it.starts_with(REASON));
    in_force(object).filter(|it| !is_left_over(it))
}

/// depgate answers a bypass with a warning, so a dry run of one tells whether it reviews this object's writes.
pub async fn is_reviewed(api: &Api, Found { kind, key, .. }: &Found) -> bool {
    let patch = json!({"metadata": {"annotations": {keys::BYPASS: REASON, keys::BYPASS_UNTIL: null}}});
    // After an error, the real write is tried, and tells what is wrong.
    api.dry_run_patch(kind, key, &patch).await.map_or(true, |said| said.iter().any(|it| it.starts_with(BYPASSED)))
}

pub(super) async fn release(api: &Api, found: &Found, bypass: &Bypass, stop: &CancellationToken) -> Attempt {
    let has_users_own = users_own(&found.object).is_some();
    if (!has_users_own || bypass.until.is_some())
        && let Err(error) = bypass.put_on(api, found).await
    {
        return error.into();
    }
    let waited = stop.run_until_cancelled(tokio::time::timeout(PATIENCE, wait_for_release(api, found))).await;
    if !has_users_own
        && bypass.until.is_none()
        && let Err(error) = take_off(&api.writing_as(keys::BREAK_GLASS_MANAGER), found).await
    {
        return Attempt::Failed(format!("remove its annotation {}, which is left behind: {error}", keys::BYPASS));
    }
    match waited.and_then(Result::ok) {
        Some(Ok(())) => Attempt::Done,
        Some(Err(error)) => error.into(),
        None => Attempt::Again("depgate has not acted on the bypass; see its log".into()),
    }
}

/// A Deployment's controller copies the bypass to its ReplicaSet, from where `kubectl rollout undo` would bring it back.
pub async fn remove_copies(api: &Api, catalog: &Catalog, namespace: &str, bypass: &Bypass) -> Result<(), Error> {
    let Some(kind) = catalog.get(&well_known::REPLICA_SET) else { return Ok(()) };
    // That controller may copy it once more, from a version that it has cached.
    for _ in 0..SWEEPS {
        let mut copies = list(api, kind, namespace, &Selector::default()).await?;
        copies.retain(|Found { object, .. }| {
            annotation(object, keys::BYPASS) == Some(&bypass.reason) && Owner::of(object).is_some()
        });
        if copies.is_empty() {
            break;
        }
        for copy in &copies {
            take_off(api, copy).await?;
        }
        tokio::time::sleep(PAUSE).await;
    }
    Ok(())
}

async fn wait_for_release(api: &Api, Found { kind, key, .. }: &Found) -> Result<(), Error> {
    while api.get(kind, key, Depth::Metadata).await?.is_some_and(|object| label(&object, keys::PARKED).is_some()) {
        tokio::time::sleep(PAUSE).await;
    }
    Ok(())
}

async fn take_off(api: &Api, found: &Found) -> Result<(), Error> {
    annotate(api, found, json!({keys::BYPASS: null}))
        .await
        .or_else(|error| if error.is(404) { Ok(()) } else { Err(error) })
}

async fn annotate(api: &Api, Found { kind, key, object }: &Found, annotations: Value) -> Result<(), Error> {
    let patch = json!({"metadata": {"uid": object["metadata"]["uid"], "annotations": annotations}});
    api.patch(kind, key, &patch).await.map(drop)
}
