//! Answers admission requests: runs the decisions of each step, and carries them out.
//!
//! The mutating step parks and keeps depgate's marks true. The validating step, which sees the object as it will be
//! stored, does the rest: it refuses cycles, holds what is not parked, and tells the client.

mod hold;
mod hold_limiter;
mod new_protectors;
mod sync;

use std::sync::Arc;
use std::time::Duration;

use depgate_core::decide::answer::Reason;
use depgate_core::decide::hold::{Action, Hold, Verdict};
use depgate_core::decide::reconcile::BEING_DELETED;
use depgate_core::decide::submission::Submission;
use depgate_core::decide::{Confirm, audit, delete, mutate, submission, validate};
use depgate_core::evaluate::protection::is_for_protectors;
use depgate_core::kube::object::{ObjectKey, well_known};
use depgate_core::kube::request::Request;
use depgate_core::parking::with_true_marks;
use depgate_core::state::record::Record;
use depgate_core::state::world::{Blind, World};
use futures::future::BoxFuture;
use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use self::hold::{Held, Holds};
use self::new_protectors::NewProtectors;
use crate::api::{Depth, Error};
use crate::cache::{Cache, CaughtUp, Consistency};
use crate::controller::{register_protection, release, remember_on_workload};
pub use crate::deprecated::admission::*;
use crate::events::Events;
use crate::metrics::METRICS;
use crate::revisions;

/// What the API server asks for.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub enum Call {
    Mutate,
    Validate,
    Delete,
    Sync,
    Audit,
}

/// What all steps work with.
pub struct Admission {
    cache: Arc<Cache>,
    events: Events,
    holds: Holds,
    new_protectors: NewProtectors,
}

impl Admission {
    /// Once `draining` is cancelled, no request is held any longer.
    pub fn new(cache: Arc<Cache>, events: Events, draining: CancellationToken) -> Self {
        Self {
            holds: Holds::new(cache.clone(), events.clone(), draining),
            new_protectors: NewProtectors::default(),
            cache,
            events,
        }
    }

    /// Whether this replica is stopping.
    pub fn is_draining(&self) -> bool {
        self.holds.draining.is_cancelled()
    }

    /// Gives a request's objects the entries of kpt's annotation and of the rules, as the settings say.
    pub fn adopt_entries(&self, request: &mut Request) -> Result<(), Refusal> {
        let config = self.cache.config();
        // A mistake in the stored object must not refuse the write that corrects it.
        let _ = request.old.as_mut().map(|old| config.adopt(&request.key, old));
        Ok(config.adopt(&request.key, &mut request.object)?)
    }

    /// Whether `audit` is on for the objects of this namespace.
    #[doc(hidden)]
    pub fn audits(&self, namespace: &str) -> bool {
        self.cache.config().audit.covers(namespace)
    }

    /// Answers one call, and gives the name of its step in the metrics.
    ///
    /// A future that is not boxed is compiled again in each crate that awaits it, with all that it calls.
    #[doc(hidden)]
    pub fn run<'a>(
        &'a self,
        call: Call,
        request: &'a Request,
        max_hold: Duration,
    ) -> (&'static str, BoxFuture<'a, Answer>) {
        match call {
            Call::Mutate => ("mutate", Box::pin(self.mutate(request))),
            Call::Validate => ("validate", Box::pin(self.validate(request, max_hold))),
            Call::Delete => ("delete", Box::pin(self.delete(request, max_hold))),
            Call::Sync => ("sync", Box::pin(self.sync(request))),
            Call::Audit => ("audit", Box::pin(self.audit(request))),
        }
    }

    /// Admits the write, and reports what enforcement would have done with it.
    #[doc(hidden)]
    pub async fn audit(&self, request: &Request) -> Answer {
        let Some(finding) = self.cache.view().decide(|world| audit::audit(world, request)).await.outcome else {
            return Ok(Admitted::default());
        };
        if !request.dry_run {
            METRICS.count_audited(&finding);
            self.events.emit_once(&Record::of(request.key.clone(), &request.object), Reason::Audited, &finding.words());
        }
        Ok(Admitted::warning(vec![format!("audit: {} {}", request.key, finding.words())]))
    }

    /// The same request gives the same patch, so a second apply changes nothing.
    pub async fn mutate(&self, request: &Request) -> Answer {
        let object = with_true_marks(request);
        let mut view = self.cache.view();
        view.reads_for_suggestions = false;
        let write = view.decide(|world| submission::read(world, request, &object)).await.outcome;
        let write = write.inspect_err(|refusal| self.report(request, refusal))?;
        let mutation = view.decide(|world| mutate::mutate(world, &write, &object)).await.outcome;
        let mutation = mutation.inspect_err(|refusal| self.report(request, refusal))?;
        mutation.lineage.iter().for_each(|lineage| remember_on_workload(&self.cache, lineage, &mutation.marks.met));
        Ok(mutation.answer(request, object, view.config()))
    }

    /// May keep the request open for up to `max_hold`.
    pub async fn validate(&self, request: &Request, max_hold: Duration) -> Answer {
        let hold = Hold { since: Timestamp::now(), limit: max_hold, stalled_since: None };
        let mut view = self.cache.view();
        let write = view.decide(|world| submission::read(world, request, &request.object)).await.outcome;
        let write = write.inspect_err(|refusal| self.report(request, refusal))?;
        let (mut verdict, mut full) = (view.decide(|world| validate::validate(world, &write)).await.outcome, None);
        let (record, caught_up) = (&write.record, std::mem::take(&mut view.caught_up));
        drop(view);
        if verdict.action != Action::Admit && request.old.is_none() {
            // This comes before the cycle check, so that of two racing requests at least one sees the other.
            self.cache.remember_pending(record.clone());
        }
        if verdict.action != Action::Admit && write.policy.timeout.is_some() {
            self.cache.held_since.get_with_by_ref(&record.key, || hold.since);
        }
        let holds = verdict.obstacles.holds();
        let cycle = self.cache.view().decide(|world| validate::check_cycle(world, &write, holds)).await.outcome;
        if cycle.is_ok() && verdict.action == Action::Hold {
            let held = Held { user: &request.user, record, hold, caught_up };
            let decide = |world: &dyn World, hold: &Hold, now| validate::held(world, &write, hold, now);
            (verdict, full) = Box::pin(self.holds.hold(held, decide)).await;
        }
        if !request.dry_run && (cycle.is_err() || verdict.action == Action::Admit) {
            self.cache.forget_pending(&record.key);
            if write.policy.timeout.is_some() && write.changes_content {
                self.cache.held_since.invalidate(&record.key);
            }
        }
        if let Err((refusal, public)) = cycle {
            self.report(request, &Refusal::Forbidden(public));
            return Err(refusal);
        }
        let admitted = self.answer(record, &verdict, |world| validate::answer(world, &write, &verdict, full)).await?;
        if write.policy.protects() && !request.dry_run {
            // This comes before the dependent is stored, so that a delete right behind it is seen.
            let register = async {
                register_protection(&self.cache, record).await?;
                self.new_protectors.announce(&self.cache).await
            };
            let registered = Box::pin(register).await;
            registered.map_err(|blind| Refusal::Retry(format!("deletion order is not in force yet: {blind}")))?;
        }
        if write.policy.when.sync && !request.dry_run {
            Box::pin(self.watch_source_of(record)).await;
        }
        if admitted.is_parked {
            let locked = Box::pin(self.lock_revisions(&write)).await;
            locked.map_err(|blind| Refusal::Retry(format!("cannot park this update yet: {blind}")))?;
        }
        Ok(admitted)
    }

    /// This comes before the update is stored, since the workload's controller acts on it at once.
    async fn lock_revisions(&self, write: &Submission<'_>) -> Result<(), Blind> {
        let keys = self.cache.view().settle(|view| validate::locks(view, write), |_| Confirm::Nothing).await?;
        let Some(old) = &write.request.old else { return Ok(()) };
        let lock = revisions::lock(&old["metadata"]["resourceVersion"]);
        for key in keys {
            revisions::patch(self.cache.api(), &self.cache.catalog(), &key, &lock).await?;
        }
        Ok(())
    }

    /// A GitOps controller may be the only client that hears a refusal, so it goes into an Event too.
    fn report(&self, request: &Request, refusal: &Refusal) {
        if let (Refusal::Forbidden(message), false) = (refusal, request.dry_run) {
            self.events.emit_once(&Record::of(request.key.clone(), &request.object), Reason::Refused, message);
        }
    }

    /// May keep the request open for up to `max_hold`. The request's object is the one to be deleted.
    pub async fn delete(&self, request: &Request, max_hold: Duration) -> Answer {
        let record = &Record::of(request.key.clone(), &request.object);
        let hold = Hold { since: Timestamp::now(), limit: max_hold, stalled_since: None };
        let decide = |world: &dyn World, hold: &Hold, now| delete::delete(world, request, record, hold, now);
        let mut unopposed = None;
        if self.cache.consistency == Consistency::Confirmed && self.new_protectors.are_all_watched(&self.cache).await {
            let mut view = self.cache.view();
            view.is_trusted = |query| is_for_protectors(query) || *query.kind() == well_known::VALIDATING_WEBHOOKS;
            let verdict = view.decide(|world| decide(world, &hold, hold.since)).await.outcome;
            unopposed = verdict.obstacles.is_empty().then_some(verdict);
        }
        let held = Held { user: &request.user, record, hold, caught_up: CaughtUp::default() };
        let verdict = match unopposed {
            Some(verdict) => verdict,
            None => self.holds.hold(held, decide).await.0,
        };
        let mut admitted =
            self.answer(record, &verdict, |world| delete::answer(world, request, record, &verdict)).await?;
        if delete::must_release_first(request, record) {
            let warning = self.release_before_delete(&record.key).await;
            let refusal = |error| Refusal::Retry(format!("cannot unpark {} for its clean-up: {error}", record.key));
            admitted
                .warnings
                .extend(warning.or_else(|error| if error.is(404) { Ok(None) } else { Err(refusal(error)) })?);
        }
        Ok(admitted)
    }

    /// Writes the verdict's Event, and words the answer, which may take access reviews.
    async fn answer<T>(&self, record: &Record, verdict: &Verdict<T>, words: impl Fn(&dyn World) -> Answer) -> Answer {
        self.events.emit_verdict(record, verdict);
        self.cache.view().settle(|view| words(view), |_| Confirm::Nothing).await
    }

    /// Gives a warning if the object stays parked. It goes by the stored marks, since a review may be forged.
    async fn release_before_delete(&self, key: &ObjectKey) -> Result<Option<String>, Error> {
        let Some(kind) = self.cache.catalog().get(&key.kind).cloned() else { return Ok(None) };
        // Another webhook may yet refuse this delete, and a release cannot be taken back. A dry run tells beforehand.
        if let Err(error) = self.cache.api().dry_run_delete(&kind, key).await {
            let advice = "if it is deleted all the same, Flux may skip its clean-up";
            return Ok(Some(format!("{key} stays parked; {advice}. depgate's dry run of this delete failed: {error}")));
        }
        let Some(object) = self.cache.api().get(&kind, key, Depth::Whole).await? else { return Ok(None) };
        let stored = Record::of(key.clone(), &object);
        if let Some(parking) = stored.parking() {
            release(&self.cache, &stored, parking, &stored.marks().met).await?;
            self.events.emit(&stored, Reason::Released, BEING_DELETED);
        }
        Ok(None)
    }
}
