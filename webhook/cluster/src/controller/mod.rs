//! Releases parked objects the moment their dependencies are ready.
//!
//! It finds them by their label and reads all else from their marks, so a restart loses nothing.

mod cycles;
mod policy;
mod protection;
mod reconcile;
mod shared;

use std::sync::Arc;
use std::time::Duration;

use depgate_core::kube::catalog::Catalog;
use depgate_core::kube::labels::Selector;
use depgate_core::kube::object::{ObjectKey, well_known};
use depgate_core::parking::earlier::LOCKED;
use depgate_core::spec::config::Config;
use depgate_core::spec::keys;
use futures::future::BoxFuture;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

pub use self::protection::Registrar;
use self::shared::Controller;
use crate::cache::Cache;
use crate::events::Events;
use crate::tasks::catch_panic;

const RESTART_PAUSE: Duration = Duration::from_secs(1);

pub fn run(cache: Arc<Cache>, events: Events, stopped: CancellationToken) -> BoxFuture<'static, ()> {
    // The box keeps this code out of each caller's crate.
    Box::pin(run_loops(cache, events, stopped))
}

async fn run_loops(cache: Arc<Cache>, events: Events, stopped: CancellationToken) {
    let controller = Arc::new(Controller::new(cache, events, stopped.clone()));
    let loops = async || {
        tokio::join!(
            controller.watch_parked(),
            controller.report_cycles(),
            protection::keep_exact(&controller.cache),
            policy::watch(&controller.cache)
        )
    };
    while stopped.run_until_cancelled(catch_panic("controller", loops())).await.is_some() {
        sleep(RESTART_PAUSE).await;
    }
    controller.feeds.lock().drain().for_each(|(_, feed)| feed.stop());
}

impl Controller {
    /// Keeps a watch on each kind that can be parked, as kinds and settings change.
    async fn watch_parked(self: &Arc<Self>) {
        let (mut catalogs, mut configs) = (self.cache.catalog_changes(), self.cache.config_changes());
        loop {
            self.watch_kinds(&self.cache.catalog(), &self.cache.config());
            tokio::select! {
                Ok(()) = catalogs.changed() => {}
                Ok(()) = configs.changed() => {}
                else => break,
            }
        }
    }

    fn watch_kinds(self: &Arc<Self>, catalog: &Catalog, config: &Config) {
        let mut feeds = self.feeds.lock();
        feeds.extract_if(|_, feed| !feed.is_current(catalog, config)).for_each(|(_, feed)| feed.stop());
        let parked = catalog.kinds().filter(|kind| config.parking.parks(&kind.id)).map(|kind| (kind, keys::PARKED));
        let revisions = [well_known::REPLICA_SET, well_known::CONTROLLER_REVISION].into_iter();
        let mut others: Vec<_> =
            revisions.flat_map(|kind| [(kind.clone(), keys::UNRELEASED), (kind, LOCKED)]).collect();
        others.push((well_known::POD, keys::FOLLOWED));
        for (kind, label) in parked.chain(others.iter().filter_map(|(kind, label)| Some((catalog.get(kind)?, *label))))
        {
            feeds.entry((kind.id.clone(), label)).or_insert_with(|| {
                let controller = Arc::downgrade(self);
                let listener =
                    move |key: &ObjectKey| controller.upgrade().iter().for_each(|controller| controller.wake(key));
                self.cache.watch_selected(kind.clone(), Selector::having(label), Box::new(listener))
            });
        }
    }
}
