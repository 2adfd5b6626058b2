//! The task of one parked object, followed pod or locked revision: decides at each change, and carries the step out.

use std::sync::Arc;
use std::time::Duration;

use depgate_core::decide::budget::Purpose;
use depgate_core::decide::reconcile::reconcile;
use depgate_core::decide::step::{Memory, Step};
use depgate_core::kube::object::ObjectKey;
use depgate_core::state::record::Record;
use futures::future::OptionFuture;
use jiff::Timestamp;
use smol_str::SmolStr;
use tokio::sync::Notify;
use tokio::time::sleep;

use super::send::Written;
use super::shared::Controller;
use super::writes::write;
use super::{sync, upkeep};
use crate::api::Error;
use crate::cache::Subscription;
use crate::metrics::{METRICS, ParkedCount};
use crate::tasks::catch_panic;

const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(15);

impl Controller {
    /// Makes the object's task look again, and starts one if it has none.
    pub fn wake(self: &Arc<Self>, key: &ObjectKey) {
        let start = || {
            let woken = Arc::new(Notify::new());
            tokio::spawn(self.stopped.clone().run_until_cancelled_owned(run(self.clone(), key.clone(), woken.clone())));
            woken
        };
        self.tasks.lock().entry(key.clone()).or_insert_with(start).notify_one();
    }
}

async fn run(controller: Arc<Controller>, key: ObjectKey, woken: Arc<Notify>) {
    let subscription = controller.cache.subscribe_with(woken.clone());
    let (count, (announced, timed_out, replaced, outdated_since)) = (ParkedCount::new(), Default::default());
    let mut task =
        Task { controller: &controller, subscription, count, announced, timed_out, replaced, outdated_since };
    let mut retry = FIRST_RETRY;
    woken.notified().await;
    while let Some(record) = controller.find_or_forget(&key) {
        let pause = match catch_panic("reconcile", task.step_in_turn(record)).await {
            Some(Ok(Next::Wake(pause))) => {
                retry = FIRST_RETRY;
                pause
            }
            outcome => {
                if let Some(error) = outcome.and_then(Result::err).filter(|error| !error.is(409) && !error.is(404)) {
                    tracing::warn!(object = %key, %error, "cannot write to a parked object");
                }
                retry = LAST_RETRY.min(retry * 2);
                Some(retry)
            }
        };
        tokio::select! {
            () = woken.notified() => {}
            () = sleep(pause.unwrap_or_default()), if pause.is_some() => {}
        }
    }
    controller.graph_changed.notify_one();
}

enum Next {
    /// On the next change, or after this long.
    Wake(Option<Duration>),
    /// A read failed, and no watch will tell when it would succeed.
    Retry,
}

struct Task<'a> {
    controller: &'a Controller,
    subscription: Subscription,
    count: ParkedCount,
    /// The uid of the object whose first Event is written.
    announced: Option<Box<str>>,
    /// The start of the wait whose `TimedOut` Event is written.
    timed_out: Option<SmolStr>,
    /// The version that depgate has written over. The watch will bring the next one.
    replaced: Option<SmolStr>,
    outdated_since: Option<Timestamp>,
}

impl Task<'_> {
    async fn step_in_turn(&mut self, record: Arc<Record>) -> Result<Next, Error> {
        if self.replaced.as_ref() == Some(&record.version) {
            return Ok(Next::Wake(None));
        }
        let _permit = self.controller.lane(&record).acquire_owned().await;
        // The step is boxed only now, so that a task that waits for a change or for its turn is small.
        Box::pin(self.step(record)).await
    }

    async fn step(&mut self, record: Arc<Record>) -> Result<Next, Error> {
        let Controller { cache, events, .. } = self.controller;
        let cycle = self.controller.cycles.lock().get(&record.key).cloned();
        let memory = Memory { cycle, outdated_since: self.outdated_since };
        let mut view = self.subscription.view();
        (view.reads_for_suggestions, view.waits_for_long_lists) = (false, false);
        let decision = view.decide(|world| reconcile(world, &record, &memory, Timestamp::now())).await;
        let (step, mut pause, has_failed_read): (Step, _, _) =
            (decision.outcome, decision.recheck_after, view.has_failed_read());
        drop(view);

        self.outdated_since = step.is_outdated.then(|| self.outdated_since.unwrap_or_else(Timestamp::now));
        let since = record.dependent.as_ref().map_or("", |dependent| &dependent.parked_since);
        if self.announced.replace(record.uid.clone()).as_ref() != Some(&record.uid) {
            step.first_event.iter().for_each(|(reason, message)| events.emit(&record, *reason, message));
        }
        if let Some(reason) = step.waits_as {
            self.count.set(&record.key.namespace, reason, since, step.timed_out.is_some());
            self.controller.graph_changed.notify_one();
        }
        if !step.ends_by_timeout {
            self.report_timeout(&record, &step, since);
        }
        let mut kept_up = Ok(());
        for chore in &step.upkeep {
            match upkeep::carry_out(cache, &record, *chore).await {
                Ok(Written::Deferred(wait)) => pause = pause.into_iter().chain(wait).min(),
                outcome => kept_up = kept_up.and(outcome.map(drop)),
            }
        }
        if let Some((revision, applications)) = &step.refresh {
            for application in applications {
                kept_up = kept_up.and(sync::refresh(cache, application, revision).await.map(drop));
            }
        }
        // A pod's release does not wait for the write to its owner to succeed.
        let owner_written = OptionFuture::from(step.owner_write.as_ref().map(|it| write(cache, it, false))).await;
        if let Some(own) = &step.write {
            match write(cache, own, true).await? {
                Written::Changed => {
                    (self.replaced, self.outdated_since) = (Some(record.version.clone()), None);
                    if own.purpose == Purpose::Release && record.parking().is_some() {
                        self.count.released(since);
                    }
                    self.report_timeout(&record, &step, since);
                    step.event.iter().for_each(|(reason, message)| events.emit(&record, *reason, message));
                }
                Written::Unchanged => {}
                Written::Deferred(wait) => pause = pause.into_iter().chain(wait).min(),
            }
        }
        if let Some(Written::Deferred(wait)) = owner_written.transpose()? {
            pause = pause.into_iter().chain(wait).min();
        }
        kept_up.map(|()| if has_failed_read { Next::Retry } else { Next::Wake(pause) })
    }

    fn report_timeout(&mut self, record: &Record, step: &Step, since: &str) {
        let Some((reason, message)) = &step.timed_out else { return };
        let is_first = self.timed_out.replace(since.into()).is_none_or(|reported| reported != since);
        if is_first || step.ends_by_timeout {
            METRICS.count_timeout(step.ends_by_timeout);
            self.controller.events.emit(record, *reason, message);
        }
    }
}
