//! What the objects of one apply share, and how each waits.

use std::sync::Arc;
use std::time::Duration;

use depgate_cluster::cache::{Cache, View};
use depgate_core::decide::Confirm;
use depgate_core::state::world::World;
use tokio::sync::Semaphore;
use tokio::time::sleep;

use super::order::Order;
use super::progress::{Progress, Stage};
use crate::plan::input::Input;

#[derive(clap::Args)]
pub struct Manner {
    /// Also wait until each object is ready
    #[arg(long, conflicts_with = "dry_run")]
    pub wait: bool,
    /// Have the API server check each object, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Take over fields that another field manager has set to other values
    #[arg(long)]
    pub force_conflicts: bool,
}

/// Between reads, for a user who may not watch, and at most between the tries of a write.
pub const PAUSE: Duration = Duration::from_secs(1);

pub struct Run<'a> {
    pub args: &'a Manner,
    pub cache: &'a Arc<Cache>,
    pub input: &'a Input<'a>,
    pub order: &'a Order,
    pub progress: &'a Progress<'a>,
    pub writes: Semaphore,
}

/// Why an object goes no further.
pub type Stop = (Stage, String);

pub enum Look {
    Done(String),
    Waiting(String),
    Failed(String),
}

impl Run<'_> {
    /// Looks again at each change until `look` is done, and gives its remark.
    pub async fn until(&self, object: usize, look: impl Fn(&dyn World) -> Look) -> Result<String, Stop> {
        let subscription = self.cache.subscribe();
        loop {
            let mut view = subscription.view();
            // A watch may not have brought what was applied a moment ago, so only a wait rests on it alone.
            let confirm =
                |look: &Look| if matches!(look, Look::Waiting(_)) { Confirm::Unseen } else { Confirm::Everything };
            match view.settle(|view: &View<'_>| look(view), confirm).await {
                Look::Done(remark) => return Ok(remark),
                Look::Failed(reason) => return Err((Stage::Failed, reason)),
                Look::Waiting(reason) => self.progress.report(object, Stage::Waiting, &reason),
            }
            let is_watched = !view.has_read();
            drop(view);
            tokio::select! {
                () = subscription.changed() => {}
                () = sleep(PAUSE), if !is_watched => {}
            }
        }
    }
}
