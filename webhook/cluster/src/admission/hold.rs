//! Keeps a request open until its dependencies are ready, or says 429.

use std::sync::{Arc, Weak};
use std::time::Duration;

use depgate_core::evaluate::Evaluation;
use depgate_core::object::ObjectKey;
use depgate_core::policy::Mode;
use tokio::time::{Instant, sleep_until};

use super::review::Review;
use super::{Admission, Admitted, Answer, Refusal};
use crate::cache::{Confirm, InStep, Subscription, View};
use crate::events::Reason;

/// A stalled wait may be for a later object of the same apply, which cannot arrive while this one is held.
pub(super) const STALLED_HOLD: Duration = Duration::from_secs(1);
const NEXT_CALL_WITHIN: Duration = Duration::from_secs(5);
const ADVICE: &str = "If that comes later in the same apply, it cannot arrive while this object is held: \
                      split the two, or put depends-on on the workload instead";

/// Keeps watching for a client that was told to call again, so that a Job that ends and expires in between still counts.
pub(super) struct BetweenCalls(moka::sync::Cache<ObjectKey, Weak<Subscription>>);

impl Default for BetweenCalls {
    fn default() -> Self {
        Self(moka::sync::Cache::builder().max_capacity(4096).time_to_live(NEXT_CALL_WITHIN).build())
    }
}

impl BetweenCalls {
    fn keep(&self, key: &ObjectKey, subscription: Arc<Subscription>) {
        self.0.insert(key.clone(), Arc::downgrade(&subscription));
        tokio::spawn(async move {
            tokio::time::sleep(NEXT_CALL_WITHIN).await;
            drop(subscription);
        });
    }

    fn resume(&self, key: &ObjectKey) -> Option<Arc<Subscription>> {
        self.0.remove(key)?.upgrade()
    }
}

impl Admission {
    /// `unmet` is the first look, which did not hold.
    pub(super) async fn wait(
        &self,
        review: &Review<'_>,
        unmet: Evaluation,
        mut in_step: InStep,
        deadline: Instant,
    ) -> Answer {
        if review.policy.mode == Mode::Deny {
            return Err(Refusal::Denied(self.report(review, &unmet).await));
        }
        let _seat = match self.seats.take(&review.request.user, self.cache.config().max_held) {
            Ok(seat) => seat,
            Err(limit) => {
                let message = self.report(review, &unmet).await;
                return Err(Refusal::Retry(format!("{message} (not held: {limit} is reached)")));
            }
        };
        let key = &review.record.key;
        let subscription = self.between_calls.resume(key).unwrap_or_else(|| Arc::new(self.cache.subscribe()));
        let decide = |view: &View<'_>| {
            let evaluation = review.evaluate(view);
            let is_stalled = evaluation.is_stalled(view);
            (evaluation, is_stalled)
        };
        let confirm = |(evaluation, _): &(Evaluation, bool)| {
            if evaluation.holds() { Confirm::Everything } else { Confirm::Nothing }
        };
        let mut give_up = None;
        let mut is_reported = false;
        loop {
            let mut view = subscription.view();
            view.in_step = in_step;
            let (evaluation, is_stalled) = view.settle(decide, confirm).await;
            if evaluation.holds() {
                return Ok(Admitted::default());
            }
            give_up = (is_stalled || view.has_failed_read())
                .then(|| give_up.unwrap_or_else(|| Instant::now() + STALLED_HOLD));
            in_step = std::mem::take(&mut view.in_step);
            drop(view);
            if !std::mem::replace(&mut is_reported, true) {
                self.report(review, &evaluation).await;
            }
            tokio::select! {
                biased;
                () = self.draining.cancelled() => {}
                () = sleep_until(give_up.unwrap_or(deadline).min(deadline)) => {}
                () = subscription.changed() => continue,
            }
            self.between_calls.keep(key, subscription.clone());
            let message = self.report(review, &evaluation).await;
            let stop = if message.ends_with('?') { "" } else { "." };
            return Err(Refusal::Retry(if is_stalled { format!("{message}{stop} {ADVICE}") } else { message }));
        }
    }

    /// Writes the Event, and gives the words for the client.
    async fn report(&self, review: &Review<'_>, evaluation: &Evaluation) -> String {
        self.events.emit_once(&review.record, Reason::Held, &self.public_message(review, evaluation));
        let sight = self.sight(review, evaluation.mentions().collect()).await;
        evaluation.message(&|key| sight.sees(key))
    }
}
