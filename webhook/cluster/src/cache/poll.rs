//! Stands in for a watch that cannot open yet, as while an API server that has restarted fills its watch cache.

use std::time::Duration;

use depgate_core::kube::query::Query;
use foldhash::HashMap;
use futures::future::join_all;
use tokio::time::{sleep, timeout};

use super::confirm::versions;
use super::feed::{Feed, Health};
use crate::api::Api;

const PAUSE: Duration = Duration::from_millis(500);
/// However many wait, an API server that is starting gets no more reads than this in each pause.
const READS_PER_PAUSE: usize = 16;
const READ_WAIT: Duration = Duration::from_secs(2);

/// Reads the named objects that someone waits on, in turns, and wakes the waiters of each that has changed.
pub async fn poll_while_blind(api: &Api, feed: &Feed) {
    while feed.reaches(|health| *health == Health::Syncing).await {
        let (mut seen, mut due) = (HashMap::default(), Vec::new());
        sleep(PAUSE).await;
        while feed.is_blind() {
            if due.is_empty() {
                due = feed.index.waited_on(&feed.scope, usize::MAX);
                due.retain(|query| matches!(query, Query::Named(_)));
            }
            let turn = due.split_off(due.len().saturating_sub(READS_PER_PAUSE));
            let answers = join_all(turn.iter().map(|query| timeout(READ_WAIT, versions(api, feed, query)))).await;
            for (query, answer) in turn.into_iter().zip(answers) {
                if let Ok(Ok(now)) = answer
                    && seen.insert(query.clone(), now.clone()) != Some(now)
                {
                    feed.index.wake_within(&query);
                }
            }
            sleep(PAUSE).await;
        }
    }
}
