//! Waiting, and doing many things at once.

use std::time::Duration;

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use tokio::time::{sleep, timeout};

/// Long enough for a list of 100,000 objects on a busy machine.
const LIMIT: Duration = Duration::from_secs(300);
const PAUSE: Duration = Duration::from_millis(50);

/// Fails, naming `what`, if `work` does or if it takes too long.
pub async fn in_time<T>(what: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
    let outcome = timeout(LIMIT, work).await.map_err(anyhow::Error::from).flatten();
    outcome.with_context(|| format!("while waiting for {what}"))
}

/// Polls `check` until it passes. Too coarse for anything that is timed.
pub async fn until(what: &str, mut check: impl AsyncFnMut() -> Result<bool>) -> Result<()> {
    let poll = async {
        while !check().await? {
            sleep(PAUSE).await;
        }
        Ok(())
    };
    in_time(what, poll).await
}

/// Runs the jobs, `at_once` at a time. The results come in the order in which they end.
pub async fn concurrently<T>(
    at_once: usize,
    jobs: impl IntoIterator<Item = impl Future<Output = Result<T>>>,
) -> Result<Vec<T>> {
    stream::iter(jobs).buffer_unordered(at_once).try_collect().await
}
