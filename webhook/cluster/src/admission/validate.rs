//! The validating step: refuses cycles, makes what is not parked wait, and tells the client.

use std::time::Duration;

use depgate_core::cycle::{self, Edges, MAX_LINKS, MAX_WALK, TooLarge};
use depgate_core::evaluate::Evaluation;
use depgate_core::parking::Parking;
use depgate_core::request::Request;
use tokio::time::Instant;

use super::review::Review;
use super::{Admission, Admitted, Answer, Refusal};
use crate::cache::{Confirm, InStep, View};
use crate::controller::register_protection;
use crate::events::Reason;

/// How many unmet entries get a warning of their own; the API server cuts long ones short.
const MAX_WARNINGS: usize = 8;

impl Admission {
    /// May keep the request open for up to `max_hold`.
    pub async fn validate(&self, request: &Request, max_hold: Duration) -> Answer {
        let deadline = Instant::now() + max_hold;
        let review = self.review(request, &request.object).await?;
        let Review { policy, record, .. } = &review;
        if let Some(reason) = &policy.bypass {
            return Ok(self.bypass(&review, reason));
        }
        let is_parked = record.parking().is_some_and(|parking| parking.is_in_force(&request.object));
        let was_parked = request.old.as_ref().and_then(Parking::of).is_some();
        let is_gated = !is_parked && (review.changes_content || was_parked) && !review.entries().is_empty();
        let (evaluation, in_step) =
            if is_parked || is_gated { self.first_look(&review, is_parked).await } else { Default::default() };

        let must_wait = is_gated && policy.waits() && !evaluation.holds() && !request.dry_run;
        let is_pending = must_wait && request.old.is_none();
        if is_pending {
            // Before the cycle check, so that of two racing requests one at least sees the other.
            self.cache.remember_pending(record.clone());
        }
        let answer = match self.refuse_cycle(&review, &evaluation).await {
            Err(refusal) => Err(refusal),
            Ok(()) if must_wait => Box::pin(self.wait(&review, evaluation, in_step, deadline)).await,
            Ok(()) => Ok(self.admit(&review, &evaluation, is_parked).await),
        };
        if !request.dry_run && !matches!(answer, Err(Refusal::Retry(_) | Refusal::Denied(_))) {
            self.cache.forget_pending(&record.key);
        }
        if answer.is_ok() && policy.protects() && !request.dry_run {
            // Before the dependent is stored, so that a delete right behind it is seen.
            let registered = Box::pin(register_protection(&self.cache, record)).await;
            registered.map_err(|blind| Refusal::Retry(format!("deletion order is not in force yet: {blind}")))?;
        }
        answer
    }

    fn bypass(&self, review: &Review<'_>, reason: &str) -> Admitted {
        let message = format!("depends-on is bypassed: {reason}");
        // The controller tells of a parked object when it releases it.
        if !review.request.dry_run && review.record.parking().is_none() {
            self.events.emit_once(&review.record, Reason::Bypassed, &message);
        }
        Admitted { bypass: Some(reason.to_owned()), ..Admitted::warning(vec![message]) }
    }

    async fn first_look(&self, review: &Review<'_>, is_parked: bool) -> (Evaluation, InStep) {
        let Review { request, policy, .. } = review;
        let parking = self.parking_for(request, &request.object).await;
        let is_confirmed_already = parking.is_some() && policy.mode.parks() && !request.dry_run;
        let confirm = |evaluation: &Evaluation| {
            if is_parked || is_confirmed_already && evaluation.holds() { Confirm::Nothing } else { Confirm::Everything }
        };
        let mut view = self.cache.view();
        (view.settle(|view| review.evaluate(view), confirm).await, std::mem::take(&mut view.in_step))
    }

    async fn refuse_cycle(&self, review: &Review<'_>, evaluation: &Evaluation) -> Result<(), Refusal> {
        let Review { request, record, .. } = review;
        // A loop that stands already must not block changes to objects that are running.
        let starts_protecting = review.policy.protects() && request.changes_policy();
        let edges = if request.changes_entries() || starts_protecting { Edges::Declared } else { Edges::Waiting };
        let may_close_loop = request.changes_policy() || review.changes_content;
        if request.is_workload_pod() || !may_close_loop || edges == Edges::Waiting && evaluation.holds() {
            return Ok(());
        }
        let walk = |view: &View<'_>| cycle::closed_by(view, record, edges);
        let confirm = |found: &Result<Option<cycle::Cycle>, TooLarge>| match found {
            Ok(Some(_)) => Confirm::Sample,
            Ok(None) if !evaluation.holds() => Confirm::Absences,
            _ => Confirm::Nothing,
        };
        match self.cache.view().settle(walk, confirm).await {
            Ok(None) => Ok(()),
            Ok(Some(cycle)) => {
                let sight = self.sight(review, cycle.0.iter().collect()).await;
                let path = cycle.path(&record.key, &|key| sight.sees(key));
                Err(Refusal::Forbidden(format!("dependency cycle: {path}; remove one of these entries")))
            }
            Err(TooLarge) => Err(Refusal::Forbidden(format!(
                "more than {MAX_WALK} dependents or {MAX_LINKS} links lie behind these entries, too many to check for a \
                 cycle; depend on fewer"
            ))),
        }
    }

    async fn admit(&self, review: &Review<'_>, evaluation: &Evaluation, is_parked: bool) -> Admitted {
        let Review { request, record, .. } = review;
        let lead = match (is_parked, request.dry_run) {
            (true, _) => "is parked,",
            (false, true) => "would be",
            (false, false) => "is admitted in warn mode, instead of",
        };
        if !is_parked && !request.dry_run && !evaluation.holds() {
            self.events.emit_once(
                record,
                Reason::NotReady,
                &format!("{lead} {}", self.public_message(review, evaluation)),
            );
        }
        let sight = self.sight(review, evaluation.mentions().collect()).await;
        let lines = evaluation.lines(&|key| sight.sees(key));
        let shown = lines.iter().take(MAX_WARNINGS).map(|line| format!("{} {lead} waiting for {line}", record.key));
        let rest = (lines.len() > MAX_WARNINGS).then(|| format!("and for {} more", lines.len() - MAX_WARNINGS));
        let was_users = request.old.as_ref().and_then(Parking::of).is_none_or(|parking| parking.is_also_users());
        let suspended = (!was_users && record.parking().is_some_and(Parking::is_also_users)).then(|| {
            format!(
                "{} is now paused by you too, and stays so after its release; unset the field to undo that",
                record.key
            )
        });
        Admitted { is_parked, ..Admitted::warning(shown.chain(rest).chain(suspended).collect()) }
    }
}
