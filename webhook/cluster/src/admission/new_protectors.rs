//! Tells whether a protector may be newer than the watches, so that most deletes need no list of all protectors.
//!
//! A replica writes to a Lease before it admits one. Another replica that finds the Lease as it was when it last
//! checked its watches against a list knows that they lack none.

use std::sync::LazyLock;
use std::time::Duration;

use depgate_core::decide::Confirm;
use depgate_core::evaluate::protection::protectors;
use depgate_core::kube::catalog::Kind;
use depgate_core::kube::object::{ObjectKey, text, well_known};
use depgate_core::state::protection::Protection;
use depgate_core::state::world::{Blind, World, has_passed};
use jiff::Timestamp;
use serde_json::json;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use crate::api::Depth;
use crate::cache::{Cache, View};

const LEASE_NAME: &str = "depgate-protectors";
/// One write stands for the protectors that are admitted within this time.
const COVERS: Duration = Duration::from_secs(2);
/// By then, all of those are stored.
const SETTLED_AFTER: Duration = Duration::from_secs(10);
/// A delete can do without the Lease, so it does not wait long for it.
const READ_WAIT: Duration = Duration::from_secs(1);

static LEASE: LazyLock<Kind> = LazyLock::new(|| Kind {
    id: well_known::LEASE,
    version: "v1".into(),
    plural: "leases".into(),
    aliases: Default::default(),
    namespaced: true,
    declares_status: false,
});

#[derive(Default)]
pub struct NewProtectors {
    announced_at: Mutex<Option<Instant>>,
    /// The version of the Lease at which the watches were last found to have every protector.
    checked_at: parking_lot::Mutex<Option<String>>,
}

impl NewProtectors {
    /// Comes before a protector is admitted.
    pub async fn announce(&self, cache: &Cache) -> Result<(), Blind> {
        let (Some(key), mut announced_at) = (key_of_lease(cache), self.announced_at.lock().await) else {
            return Ok(());
        };
        if announced_at.is_some_and(|at| at.elapsed() < COVERS) {
            return Ok(());
        }
        let (began, spec) = (Instant::now(), json!({"renewTime": format!("{:.6}", Timestamp::now())}));
        let lease =
            json!({"apiVersion": LEASE.api_version(), "kind": "Lease", "metadata": {"name": LEASE_NAME}, "spec": spec});
        match cache.api().apply(&LEASE, &key, &lease, "&force=true").await {
            // Under the Role of an earlier chart no replica can read the Lease either, so each delete lists.
            Err(error) if error.is(403) && read_lease(cache).await.is_none() => Ok(()),
            written => written.map(|_| *announced_at = Some(began)).map_err(Blind::from),
        }
    }

    /// Whether the watches have every protector that was stored before this call.
    pub async fn are_all_watched(&self, cache: &Cache) -> bool {
        let Some((version, written_at)) = read_lease(cache).await else { return false };
        if self.checked_at.lock().as_ref() == Some(&version) {
            return true;
        }
        let is_complete = has_passed(SETTLED_AFTER, written_at, Timestamp::now()) && watches_are_current(cache).await;
        if is_complete {
            *self.checked_at.lock() = Some(version);
        }
        is_complete
    }
}

fn key_of_lease(cache: &Cache) -> Option<ObjectKey> {
    Some(ObjectKey::new(well_known::LEASE, cache.own_namespace.get()?, LEASE_NAME))
}

/// Its version, and when it was written.
async fn read_lease(cache: &Cache) -> Option<(String, Timestamp)> {
    let lease = timeout(READ_WAIT, cache.api().get(&LEASE, &key_of_lease(cache)?, Depth::Whole)).await.ok()?.ok()??;
    Some((text(&lease["metadata"]["resourceVersion"]).into(), text(&lease["spec"]["renewTime"]).parse().ok()?))
}

async fn watches_are_current(cache: &Cache) -> bool {
    let all = |view: &View<'_>| {
        let kinds = Protection::registered(view)?.0.protectors;
        let found: Vec<_> = kinds.iter().map(|kind| view.find(&protectors(kind.clone()))).collect();
        Ok::<_, Blind>((kinds, found.into_iter().collect::<Result<Vec<_>, _>>()?))
    };
    let listed = cache.view().settle(all, |_| Confirm::Everything).await;
    listed.is_ok() && listed == cache.view().settle(all, |_| Confirm::Nothing).await
}
