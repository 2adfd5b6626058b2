//! Keeps the delete webhook matching what is protected now, and nothing else.
//!
//! Any replica adds what an admitted dependent needs. The controller adds what changes later, such as a Helm release's
//! members, and takes out what no dependent needs any more.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use depgate_core::decide::Confirm;
use depgate_core::evaluate::protection::protectors;
use depgate_core::kube::object::GroupKind;
use depgate_core::kube::query::Query;
use depgate_core::state::protection::Protection;
use depgate_core::state::record::Record;
use depgate_core::state::world::Blind;
use futures::{StreamExt, stream};
use tokio::time::{Instant, sleep_until};

use crate::api::{Collection, Depth, Error};
use crate::cache::{Cache, View};
use crate::effects::Target;

/// How long something stays unneeded before it is taken out: its dependent may be admitted and not yet stored.
const GRACE: Duration = Duration::from_secs(5);
/// The API server takes up a changed webhook from a watch, and does not say when.
const TAKES_EFFECT: Duration = Duration::from_millis(100);
const ATTEMPTS: usize = 10;

/// Adds to the webhook what admitted dependents protect. The API server compiles it anew after each write, so those
/// that arrive together share one.
#[derive(Default)]
pub struct Registrar {
    waiting: parking_lot::Mutex<Protection>,
    turn: tokio::sync::Mutex<()>,
}

impl Registrar {
    /// Makes sure that the webhook sees the deletes that `dependent` has a say in.
    pub async fn register(&self, cache: &Cache, dependent: &Record) -> Result<(), Blind> {
        let need = |view: &View<'_>| {
            let mut own = Protection::default();
            own.add(view, dependent).map(|()| own)
        };
        let mut needed = cache.view().settle(need, |_| Confirm::Everything).await?;
        {
            let mut waiting = self.waiting.lock();
            *waiting = waiting.union(&needed);
        }
        let _turn = self.turn.lock().await;
        for _ in 0..ATTEMPTS {
            let (registered, configuration) =
                cache.view().settle(|view| Protection::registered(view), |_| Confirm::Everything).await?;
            let others = std::mem::take(&mut *self.waiting.lock());
            needed = needed.union(&others);
            let wanted = registered.union(&needed);
            if wanted == registered {
                return Ok(());
            }
            match store(cache, &configuration, &wanted).await {
                Err(error) if error.is(409) => {}
                written => {
                    written?;
                    tokio::time::sleep(TAKES_EFFECT).await;
                    return Ok(());
                }
            }
        }
        Err(Blind("the webhook configuration keeps changing".into()))
    }
}

pub(super) async fn keep_exact(cache: &Arc<Cache>) {
    let subscription = cache.subscribe();
    let mut kinds = kinds_with_protectors(cache).await;
    let mut surplus: Option<(Protection, Instant)> = None;
    loop {
        let survey = |view: &View<'_>| {
            let (registered, configuration) = Protection::registered(view)?;
            let (needed, is_whole) = Protection::needed(view, &(&kinds | &registered.protectors));
            // While some of what is needed cannot be seen, rules are added and none is taken out.
            let needed = if is_whole { needed } else { needed.union(&registered) };
            Ok::<_, Blind>((registered, needed, configuration))
        };
        let mut view = subscription.view();
        let surveyed = view.settle(survey, |_| Confirm::Nothing).await;
        let mut again_at = view.has_failed_read().then(|| Instant::now() + GRACE);
        drop(view);
        if let Ok((registered, needed, configuration)) = surveyed {
            kinds.extend(registered.protectors.iter().cloned());
            let both = registered.union(&needed);
            let earlier = surplus.take().filter(|(earlier, _)| *earlier == both).map(|(_, due)| due);
            let due = earlier.unwrap_or_else(|| Instant::now() + GRACE);
            surplus = (both != needed).then(|| (both.clone(), due));
            let wanted = if due <= Instant::now() { needed } else { both };
            again_at = surplus.as_ref().map(|(_, due)| *due).filter(|due| *due > Instant::now()).or(again_at);
            if wanted != registered
                && let Err(error) = store(cache, &configuration, &wanted).await
            {
                tracing::warn!(%error, "cannot update the delete webhook");
                again_at = Some(Instant::now() + GRACE);
            }
        }
        tokio::select! {
            () = subscription.changed() => {}
            () = sleep_until(again_at.unwrap_or_else(Instant::now)), if again_at.is_some() => {}
        }
    }
}

async fn store(cache: &Cache, configuration: &Record, wanted: &Protection) -> Result<(), Error> {
    let mut changes = wanted.patch();
    changes["metadata"]["resourceVersion"] = configuration.version.as_str().into();
    Target::of(cache, configuration)?.patch(&changes).await.map(drop)
}

/// One list of each kind by label, since the webhook configuration may have been made anew.
async fn kinds_with_protectors(cache: &Cache) -> BTreeSet<GroupKind> {
    let kinds: Vec<_> = cache.catalog().kinds().filter(|kind| kind.plural != "events").cloned().collect();
    let lists = kinds.into_iter().map(|kind| async move {
        let Query::Matching { selector, .. } = protectors(kind.id.clone()) else { return None };
        let mut has_any = false;
        let objects = Collection { kind: &kind, namespace: "", selector: &selector, depth: Depth::Metadata };
        // A kind that depgate may not read has no dependents that it could serve.
        cache.api().list(objects, |_| has_any = true).await.ok()?;
        has_any.then(|| kind.id.clone())
    });
    stream::iter(lists.collect::<Vec<_>>()).buffer_unordered(2).filter_map(std::future::ready).collect().await
}
