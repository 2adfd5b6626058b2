//! Raises the alarm while the admission policy is lost. Nothing else keeps a parked version from starting in an outage.

use std::sync::Arc;

use depgate_core::decide::Confirm;
use depgate_core::kube::object::ObjectKey;
use depgate_core::kube::object::well_known::{POLICY, POLICY_BINDING};
use depgate_core::spec::keys::CONFIGURATION;
use depgate_core::state::world::World;
use tokio::sync::Notify;

use crate::cache::{Cache, View};
use crate::metrics::METRICS;

pub async fn watch(cache: &Arc<Cache>) {
    let woken = Arc::new(Notify::new());
    let subscription = cache.subscribe_with(woken.clone());
    let is_lost = |view: &View<'_>| {
        [POLICY, POLICY_BINDING].map(|kind| view.get(&ObjectKey::new(kind, "", CONFIGURATION))).contains(&Ok(None))
    };
    loop {
        let is_lost = subscription.view().settle(is_lost, |_| Confirm::Nothing).await;
        if METRICS.policy_lost.set(is_lost.into()) == 0 && is_lost {
            tracing::error!("the admission policy or its binding is gone; install depgate again");
        }
        woken.notified().await;
    }
}
