//! Deletes: held while a dependent protects the object, and unparked so that its controller can clean up.

use std::sync::Arc;
use std::time::Duration;

use depgate_core::object::ObjectKey;
use depgate_core::parking::Parking;
use depgate_core::policy::{Mode, Policy};
use depgate_core::protection::{Protection, keepers};
use depgate_core::readiness;
use depgate_core::record::Record;
use depgate_core::request::Request;
use depgate_core::tenancy::Sight;
use depgate_core::text::joined;
use tokio::time::{Instant, sleep_until};

use super::hold::STALLED_HOLD;
use super::{Admission, Admitted, Answer, Refusal};
use crate::api::{Depth, Error};
use crate::cache::{Confirm, View};
use crate::controller::release;
use crate::events::Reason;

impl Admission {
    /// May keep the request open for up to `max_hold`. The request's object is the one to be deleted.
    pub async fn delete(&self, request: &Request, max_hold: Duration) -> Answer {
        let target = Record::new(request.key.clone(), &request.object, readiness::assess(&request.object, true));
        let admitted = match Policy::bypass_of(&request.object).and_then(|policy| policy.bypass) {
            Some(reason) => Admitted { bypass: Some(reason), ..Admitted::default() },
            None => self.wait_for_dependents(request, &target, Instant::now() + max_hold).await?,
        };
        if !request.dry_run {
            self.unpark(request, &target).await?;
        }
        Ok(admitted)
    }

    async fn wait_for_dependents(&self, request: &Request, target: &Record, deadline: Instant) -> Answer {
        let subscription = self.cache.subscribe();
        let find = |view: &View<'_>| {
            Protection::registered(view)
                .map(|(registered, _)| keepers(view, &registered.protectors, target))
                .unwrap_or_default()
        };
        let mode = |keeper: &Arc<Record>| keeper.policy().map_or(Mode::Auto, |policy| policy.mode);
        let mut seat = None;
        let give_up = Instant::now() + STALLED_HOLD;
        loop {
            let keepers = subscription.view().settle(find, |_| Confirm::Everything).await;
            if keepers.is_empty() {
                return Ok(Admitted::default());
            }
            if request.dry_run || keepers.iter().all(|keeper| mode(keeper) == Mode::Warn) {
                return Ok(Admitted::warning(vec![self.describe(request, target, &keepers).await]));
            }
            if keepers.iter().any(|keeper| mode(keeper) == Mode::Deny) {
                return Err(Refusal::Denied(self.describe(request, target, &keepers).await));
            }
            seat = seat.or_else(|| self.seats.take(&request.user, self.cache.config().max_held).ok());
            // A dependent that is not being deleted yet may come later in the same run.
            let are_going = keepers.iter().all(|keeper| keeper.terminating || mode(keeper) == Mode::Warn);
            tokio::select! {
                biased;
                () = self.draining.cancelled() => {}
                () = std::future::ready(()), if seat.is_none() => {}
                () = sleep_until(if are_going { deadline } else { give_up.min(deadline) }) => {}
                () = subscription.changed() => continue,
            }
            return Err(Refusal::Retry(self.describe(request, target, &keepers).await));
        }
    }

    /// The words for the client; it also writes the Event.
    async fn describe(&self, request: &Request, target: &Record, keepers: &[Arc<Record>]) -> String {
        let home = &target.key.namespace;
        let words = |sees: &dyn Fn(&Record) -> bool| {
            let name = |keeper: &Arc<Record>| {
                if sees(keeper) { keeper.key.to_string() } else { "a dependent outside this namespace".into() }
            };
            let mut names: Vec<String> = keepers.iter().map(name).collect();
            names.sort();
            names.dedup();
            format!(
                "{} is to be deleted after {}; delete that first, or put depends-on/bypass on either",
                target.key,
                joined(&names, ", ", 600)
            )
        };
        if !request.dry_run {
            self.events.emit_once(target, Reason::Held, &words(&|keeper| keeper.key.namespace == *home));
        }
        let sight =
            |view: &View<'_>| Sight::of_requester(view, &request.user, home, keepers.iter().map(|keeper| &keeper.key));
        let sight = self.cache.view().settle(sight, |_| Confirm::Nothing).await;
        words(&|keeper| sight.sees(&keeper.key))
    }

    /// Flux drops its finalizer without uninstalling if it sees a suspended object being deleted, which it may do before
    /// the controller could unpark it. So a parked update is released just before its delete.
    async fn unpark(&self, request: &Request, target: &Record) -> Result<(), Refusal> {
        let is_flux = target.key.kind.group.ends_with(".fluxcd.io");
        if !is_flux
            || !target.parking().is_some_and(Parking::is_update)
            || request.object["metadata"]["finalizers"].is_null()
        {
            return Ok(());
        }
        match self.release_stored(&target.key).await {
            Err(error) if !error.is(404) => {
                Err(Refusal::Retry(format!("cannot unpark {} for its clean-up: {error}", target.key)))
            }
            _ => Ok(()),
        }
    }

    /// Goes by the stored marks, since a review is only its sender's word.
    async fn release_stored(&self, key: &ObjectKey) -> Result<(), Error> {
        let Some(kind) = self.cache.catalog().get(&key.kind).cloned() else { return Ok(()) };
        let Some(object) = self.cache.api().get(&kind, key, Depth::Whole).await? else { return Ok(()) };
        let stored = Record::new(key.clone(), &object, readiness::assess(&object, true));
        if let Some((dependent, parking)) = stored.dependent.as_ref().zip(stored.parking()) {
            release(&self.cache, &stored, parking, &dependent.met).await?;
            self.events.emit(&stored, Reason::Released, "it is being deleted, and its controller has to finalize it");
        }
        Ok(())
    }
}
