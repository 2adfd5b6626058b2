//! The task of one parked object: keeps its marks and Events current, then releases it.

use std::sync::Arc;
use std::time::Duration;

use depgate_core::evaluate::sentence;
use depgate_core::evaluate::{Cause, Evaluation, Lineage, evaluate_record, met_for_pods};
use depgate_core::keys;
use depgate_core::object::ObjectKey;
use depgate_core::parking::Parking;
use depgate_core::record::{Dependent, Met, Record};
use depgate_core::sidecar;
use depgate_core::tenancy::Sight;
use serde_json::json;
use smol_str::SmolStr;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use super::Controller;
use super::release::{is_newer, patch_exactly, release, remember_on_workload};
use crate::api::Error;
use crate::cache::{Confirm, Subscription, View};
use crate::events::Reason;
use crate::metrics::ParkedCount;

/// A new reason is written only once it has stood this long, so that a rollout's every step costs no write.
const MARK_DELAY: Duration = Duration::from_millis(500);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(15);

pub async fn tend(controller: Arc<Controller>, key: ObjectKey, woken: Arc<Notify>) {
    let subscription = controller.cache.subscribe_with(woken.clone());
    let mut task = Task {
        controller: &controller,
        subscription,
        count: ParkedCount::new(),
        greeted: None,
        written_over: None,
        mark_due: None,
    };
    let mut retry = FIRST_RETRY;
    woken.notified().await;
    while let Some(record) = controller.parked_or_forget(&key) {
        // Boxed, so that a waiting task is small.
        let again_at = match Box::pin(task.step(&record)).await {
            Ok(Next::Wake(again_at)) => {
                retry = FIRST_RETRY;
                again_at
            }
            outcome => {
                if let Some(error) = outcome.err().filter(|error| !error.is(409) && !error.is(404)) {
                    tracing::warn!(object = %key, %error, "cannot write to a parked object");
                }
                retry = LAST_RETRY.min(retry * 2);
                Some(Instant::now() + retry)
            }
        };
        drop(record);
        tokio::select! {
            () = woken.notified() => {}
            () = sleep_until(again_at.unwrap_or_else(Instant::now)), if again_at.is_some() => {}
        }
    }
    controller.graph_changed.notify_one();
}

enum Next {
    /// On the next change, or at this time.
    Wake(Option<Instant>),
    /// A read failed, and no watch will tell when it would succeed.
    Retry,
}

struct Task<'a> {
    controller: &'a Controller,
    subscription: Subscription,
    count: ParkedCount,
    /// The uid of the object whose first Event is written.
    greeted: Option<Box<str>>,
    /// The version that depgate has replaced; the watch will bring the next.
    written_over: Option<SmolStr>,
    mark_due: Option<Instant>,
}

impl Task<'_> {
    async fn step(&mut self, record: &Record) -> Result<Next, Error> {
        let Some(dependent @ Dependent { parking: Some(parking), .. }) = record.dependent.as_deref() else {
            return self.follow(record).await;
        };
        // A gated pod has nothing to finalize, and ungating it would start it early.
        let stays_for_good = record.terminating && !matches!(parking, Parking::Field { .. });
        if stays_for_good || self.written_over.as_ref() == Some(&record.version) {
            return Ok(Next::Wake(None));
        }
        let _permit = self.controller.steps.acquire().await;
        if record.terminating {
            let why = "it is being deleted, and its controller has to finalize it";
            return self.release(record, parking, &dependent.met, Some((Reason::Released, why))).await;
        }
        let policy = match &dependent.policy {
            Ok(policy) => policy,
            Err(error) => {
                return self.mark(record, dependent, &dependent.met, &error.0, Reason::DependencyFailed).await;
            }
        };
        if let Some(reason) = &policy.bypass {
            let why = format!("released because depends-on is bypassed: {reason}");
            return self.release(record, parking, &dependent.met, Some((Reason::Bypassed, &why))).await;
        }
        let is_reverted = matches!(parking, Parking::Field { reverted: true, .. });
        let entries = if policy.waits() && !is_reverted { policy.entries_for(parking.is_update()) } else { &[] };
        // A pod that only follows its workload has the workload's Events.
        let is_quiet = policy.entries.is_empty() && matches!(parking, Parking::Gate { workload: Some(_), .. });
        let is_new = self.greeted.replace(record.uid.clone()).as_ref() != Some(&record.uid);
        if is_new && !is_quiet && !dependent.waiting_for.is_empty() {
            let evaluation = evaluate_record(&self.controller.cache.view(), record, entries).0;
            self.controller.events.emit(record, class_of(&evaluation), &sentence(&dependent.waiting_for));
        }

        let decide = |view: &View<'_>| {
            let (mut evaluation, lineage) = evaluate_record(view, record, entries);
            evaluation.suggest(view, &record.key);
            (evaluation, lineage)
        };
        let confirm = |(evaluation, _): &(Evaluation, Option<Lineage>)| {
            if evaluation.holds() || !evaluation.met.0.is_subset(&dependent.met.0) {
                Confirm::Everything
            } else {
                Confirm::Nothing
            }
        };
        let mut view = self.subscription.view();
        let (mut evaluation, lineage) = view.settle(decide, confirm).await;
        let (has_failed_read, sight) =
            (view.has_failed_read(), Sight::of_namespace(&view, &record.key.namespace, &evaluation));
        drop(view);
        match &lineage {
            Some(lineage) => remember_on_workload(&self.controller.cache, lineage, &evaluation.met),
            None if entries.is_empty() => evaluation.met = dependent.met.clone(),
            None => evaluation.met.0.extend(met_for_pods(&self.controller.cache.catalog(), record).0),
        }
        if evaluation.holds() {
            let why = if entries.is_empty() { "it no longer waits for anything" } else { "its dependencies are ready" };
            return self
                .release(record, parking, &evaluation.met, (!is_quiet).then_some((Reason::Released, why)))
                .await;
        }

        self.controller.graph_changed.notify_one();
        let cycle = self.controller.cycles.lock().get(&record.key).cloned();
        let (mut mark, mut reason) = (evaluation.mark(&|key| sight.sees(key)), class_of(&evaluation));
        if let Some(cycle) = cycle {
            (mark, reason) = (
                format!(
                    "dependency cycle: {}\n{mark}",
                    cycle.path(&record.key, &|key| key.namespace == record.key.namespace)
                ),
                Reason::Cycle,
            );
        }
        let next = self.mark(record, dependent, &evaluation.met, &mark, reason).await?;
        Ok(if has_failed_read { Next::Retry } else { next })
    }

    /// Keeps the signal of a released pod current.
    async fn follow(&mut self, pod: &Record) -> Result<Next, Error> {
        if pod.terminating || pod.is_finished() || self.written_over.as_ref() == Some(&pod.version) {
            return Ok(Next::Wake(None));
        }
        let _permit = self.controller.steps.acquire().await;
        let told = pod.dependent.as_ref().map(|dependent| &dependent.signal);
        let news = |view: &View<'_>| sidecar::followed_signal(view, pod).filter(|signal| Some(signal) != told);
        let mut view = self.subscription.view();
        let news = view.settle(news, |news| if news.is_some() { Confirm::Everything } else { Confirm::Nothing }).await;
        let next = if view.has_failed_read() { Next::Retry } else { Next::Wake(None) };
        drop(view);
        if let Some(signal) = news {
            let patch = json!({"metadata": {"annotations": {keys::SIGNAL: signal}}});
            let written = patch_exactly(&self.controller.cache, pod, patch).await?;
            self.written_over = is_newer(&written, pod).then(|| pod.version.clone());
        }
        Ok(next)
    }

    async fn release(
        &mut self,
        record: &Record,
        parking: &Parking,
        met: &Met,
        event: Option<(Reason, &str)>,
    ) -> Result<Next, Error> {
        let written = release(&self.controller.cache, record, parking, met).await?;
        self.written_over = is_newer(&written, record).then(|| record.version.clone());
        self.count.released(record.dependent.as_ref().map_or("", |dependent| &dependent.parked_since));
        if let Some((reason, why)) = event {
            self.controller.events.emit(record, reason, why);
        }
        Ok(Next::Wake(None))
    }

    async fn mark(
        &mut self,
        record: &Record,
        dependent: &Dependent,
        met: &Met,
        mark: &str,
        reason: Reason,
    ) -> Result<Next, Error> {
        self.count.set(reason, &dependent.parked_since);
        if *met == dependent.met {
            self.mark_due =
                (mark != dependent.waiting_for).then(|| self.mark_due.unwrap_or(Instant::now() + MARK_DELAY));
            if self.mark_due.is_none_or(|due| due > Instant::now()) {
                return Ok(Next::Wake(self.mark_due));
            }
        }
        let mut patch = json!({"metadata": {"annotations": {keys::WAITING_FOR: mark, keys::MET: met.to_json()}}});
        if matches!(dependent.parking, Some(Parking::Gate { sidecar: true, .. })) {
            patch["metadata"]["annotations"][keys::SIGNAL] = sentence(mark).into();
        }
        let written = patch_exactly(&self.controller.cache, record, patch).await?;
        self.written_over = is_newer(&written, record).then(|| record.version.clone());
        self.mark_due = None;
        if mark != dependent.waiting_for {
            self.controller.events.emit(record, reason, &sentence(mark));
        }
        Ok(Next::Wake(None))
    }
}

fn class_of(evaluation: &Evaluation) -> Reason {
    if evaluation.is_blocked_by(&[Cause::Skipped]) {
        Reason::Skipped
    } else if evaluation.is_blocked_by(&[Cause::Failed, Cause::Skipped]) {
        Reason::DependencyFailed
    } else {
        Reason::Parked
    }
}
