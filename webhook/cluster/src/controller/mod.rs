//! Releases parked objects the moment their dependencies are ready.
//!
//! It finds them by their label and reads all else from their marks, so a restart loses nothing.

mod cycles;
mod protection;
mod release;
mod tend;

use std::collections::HashMap;
use std::sync::Arc;

use depgate_core::catalog::Catalog;
use depgate_core::cycle::Cycle;
use depgate_core::keys;
use depgate_core::labels::Selector;
use depgate_core::object::{GroupKind, ObjectKey, well_known};
use depgate_core::record::Record;
use depgate_core::world::Query;
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};
use tokio_util::sync::CancellationToken;

pub use self::protection::register_protection;
pub use self::release::{release, remember_on_workload};
use crate::cache::{Cache, Feed};
use crate::events::Events;

/// How many parked objects are read for or written at once.
const PARALLEL_STEPS: usize = 32;

struct Controller {
    cache: Arc<Cache>,
    events: Events,
    /// By kind and label: a watch on the parked objects of each kind that can be parked, and one on followed pods.
    feeds: Mutex<HashMap<(GroupKind, &'static str), Arc<Feed>>>,
    /// Wakes the task that tends each parked object.
    tended: Mutex<HashMap<ObjectKey, Arc<Notify>>>,
    cycles: Mutex<HashMap<ObjectKey, Arc<Cycle>>>,
    graph_changed: Arc<Notify>,
    steps: Semaphore,
    stopped: CancellationToken,
}

/// Runs until `stopped` is cancelled.
pub async fn run(cache: Arc<Cache>, events: Events, stopped: CancellationToken) {
    let (mut catalogs, mut configs) = (cache.catalog_changes(), cache.config_changes());
    let controller = Arc::new(Controller {
        cache,
        events,
        feeds: Mutex::default(),
        tended: Mutex::default(),
        cycles: Mutex::default(),
        graph_changed: Arc::default(),
        steps: Semaphore::new(PARALLEL_STEPS),
        stopped: stopped.clone(),
    });
    let follow_catalog = async {
        loop {
            let catalog = catalogs.borrow_and_update().clone();
            controller.follow_kinds(&catalog);
            tokio::select! {
                Ok(()) = catalogs.changed() => {}
                Ok(()) = configs.changed() => {}
                else => break,
            }
        }
    };
    stopped
        .run_until_cancelled(async {
            tokio::join!(follow_catalog, controller.report_cycles(), protection::keep_exact(&controller.cache))
        })
        .await;
    controller.feeds.lock().drain().for_each(|(_, feed)| feed.stop());
}

impl Controller {
    fn follow_kinds(self: &Arc<Self>, catalog: &Catalog) {
        let config = self.cache.config();
        let mut feeds = self.feeds.lock();
        feeds.extract_if(|_, feed| !feed.is_current(catalog, &config)).for_each(|(_, feed)| feed.stop());
        let parked = catalog.kinds().filter(|kind| config.parking.parks(&kind.id)).map(|kind| (kind, keys::PARKED));
        for (kind, label) in parked.chain(catalog.get(&well_known::POD).map(|pod| (pod, keys::FOLLOWED))) {
            feeds.entry((kind.id.clone(), label)).or_insert_with(|| {
                let controller = Arc::downgrade(self);
                let listener =
                    move |key: &ObjectKey| controller.upgrade().iter().for_each(|controller| controller.wake(key));
                self.cache.follow(kind.clone(), Selector::of(&[(label, "true")]), Box::new(listener))
            });
        }
    }

    fn wake(self: &Arc<Self>, key: &ObjectKey) {
        let mut tended = self.tended.lock();
        let woken = tended.entry(key.clone()).or_insert_with(|| {
            let woken = Arc::new(Notify::new());
            let task = tend::tend(self.clone(), key.clone(), woken.clone());
            tokio::spawn(self.stopped.clone().run_until_cancelled_owned(task));
            woken
        });
        woken.notify_one();
    }

    /// The parked or followed object of that key. If there is none, its task is forgotten in the same step, so no wake is lost.
    fn parked_or_forget(&self, key: &ObjectKey) -> Option<Arc<Record>> {
        let mut tended = self.tended.lock();
        let feeds =
            [keys::PARKED, keys::FOLLOWED].map(|label| self.feeds.lock().get(&(key.kind.clone(), label)).cloned());
        let record = feeds.iter().flatten().find_map(|feed| feed.find(&Query::Named(key.clone())).pop());
        if record.is_none() {
            tended.remove(key);
        }
        record
    }

    fn all_parked(&self) -> Vec<Arc<Record>> {
        let feeds: Vec<Arc<Feed>> = self
            .feeds
            .lock()
            .iter()
            .filter(|((_, label), _)| *label == keys::PARKED)
            .map(|(_, feed)| feed.clone())
            .collect();
        feeds.iter().flat_map(|feed| feed.find(&Query::all(feed.kind().id.clone(), None))).collect()
    }
}
