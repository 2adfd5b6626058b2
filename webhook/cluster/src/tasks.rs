//! Supervises background tasks. One that fails is started again, or else fails the liveness probe.

use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use parking_lot::Mutex;

use crate::metrics::METRICS;

static DEAD: Mutex<Vec<&'static str>> = Mutex::new(Vec::new());

/// The vital tasks that have ended. Only a restart of the process brings them back.
pub fn dead() -> Vec<&'static str> {
    DEAD.lock().clone()
}

pub fn report_dead(task: &'static str) {
    tracing::error!(task, "a background task has ended, so /healthz fails from now on");
    METRICS.task_failures.get_or_create(&[("task", task)]).inc();
    DEAD.lock().push(task);
}

/// Starts a task that should never end, and that cannot be started again.
pub fn spawn_vital(task: &'static str, work: impl Future + Send + 'static) {
    tokio::spawn(AssertUnwindSafe(work).catch_unwind().map(move |_| report_dead(task)));
}

/// Runs `work`. If it panics, gives None, and the caller starts it again after a pause.
pub(crate) async fn catch_panic<T>(task: &'static str, work: impl Future<Output = T>) -> Option<T> {
    let outcome = AssertUnwindSafe(work).catch_unwind().await.ok();
    if outcome.is_none() {
        tracing::error!(task, "a background task has panicked, and starts again");
        METRICS.task_failures.get_or_create(&[("task", task)]).inc();
    }
    outcome
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_vital_task_is_reported_whether_it_ends_or_panics() {
        spawn_vital("runs", std::future::pending::<()>());
        spawn_vital("ends", async {});
        spawn_vital("panics", async { panic!("on purpose") });
        while dead().len() < 2 {
            tokio::task::yield_now().await;
        }
        assert_eq!(dead(), ["ends", "panics"]);
    }

    #[tokio::test]
    async fn a_panic_is_counted_and_leaves_the_caller_running() {
        assert_eq!(catch_panic("flaky", async { panic!("on purpose") }).await, None::<()>);
        assert_eq!(catch_panic("flaky", async { 7 }).await, Some(7));
        assert!(METRICS.render().contains("depgate_task_failures_total{task=\"flaky\"} 1\n"));
    }
}
