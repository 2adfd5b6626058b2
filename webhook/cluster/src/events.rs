//! Kubernetes Events about dependents, written in the background so that they delay no answer and no release.

use std::sync::Arc;
use std::time::Duration;

use depgate_core::decide::answer::Reason;
use depgate_core::decide::hold::{Action, Verdict};
use depgate_core::kube::object::ObjectKey;
use depgate_core::state::record::Record;
use depgate_core::text::plain;
use futures::StreamExt;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::cache::Cache;
use crate::metrics::METRICS;
use crate::tasks;

const QUEUE: usize = 20_000;
const PARALLEL_WRITES: usize = 8;

#[derive(Clone, Eq, Hash, PartialEq)]
struct Event {
    key: ObjectKey,
    uid: Box<str>,
    reason: Reason,
    message: String,
}

#[derive(Clone)]
pub struct Events {
    queue: mpsc::Sender<Event>,
    recent: moka::sync::Cache<Event, ()>,
}

impl Events {
    pub fn start(cache: Arc<Cache>) -> Self {
        let (queue, mut queued) = mpsc::channel(QUEUE);
        tasks::spawn_vital("events", async move {
            let events = futures::stream::poll_fn(|context| queued.poll_recv(context));
            events.for_each_concurrent(PARALLEL_WRITES, |event| write(&cache, event)).await;
            // The queue closes when the server stops, and that is no failure.
            std::future::pending::<()>().await;
        });
        Self {
            queue,
            recent: moka::sync::Cache::builder().max_capacity(1024).time_to_live(Duration::from_secs(60)).build(),
        }
    }

    pub fn emit(&self, record: &Record, reason: Reason, message: &str) {
        let event = Event::new(record, reason, message);
        tracing::info!(object = %event.key, ?reason, detail = event.message, "event");
        if self.queue.try_send(event).is_err() {
            tracing::warn!(object = %record.key, "the Event queue is full; dropped one");
        }
    }

    /// The same, unless it was said in the last minute: a held client calls again and again.
    pub fn emit_once(&self, record: &Record, reason: Reason, message: &str) {
        if self.is_news(record, reason, message) {
            self.emit(record, reason, message);
        }
    }

    /// The same for the Event of an admission verdict. It also counts a deadline that has passed.
    pub(crate) fn emit_verdict<T>(&self, record: &Record, verdict: &Verdict<T>) {
        let Some((reason, message)) = verdict.event.as_ref().filter(|(reason, it)| self.is_news(record, *reason, it))
        else {
            return;
        };
        if *reason == Reason::TimedOut {
            METRICS.count_timeout(verdict.action == Action::Admit);
        }
        self.emit(record, *reason, message);
    }

    fn is_news(&self, record: &Record, reason: Reason, message: &str) -> bool {
        // Each attempt at a create has a new uid.
        self.recent.entry(Event { uid: "".into(), ..Event::new(record, reason, message) }).or_insert(()).is_fresh()
    }
}

impl Event {
    fn new(record: &Record, reason: Reason, message: &str) -> Self {
        Self { key: record.key.clone(), uid: record.uid.clone(), reason, message: plain(message, 1000) }
    }
}

/// Writes one Event and waits for that, for a command that is about to exit.
pub async fn write_now(cache: &Cache, record: &Record, reason: Reason, message: &str) {
    write(cache, Event::new(record, reason, message)).await;
}

async fn write(cache: &Cache, event: Event) {
    let namespace = if event.key.namespace.is_empty() { "default" } else { &event.key.namespace };
    let api_version = cache.catalog().get(&event.key.kind).map(|kind| kind.api_version());
    let path = format!("/api/v1/namespaces/{namespace}/events");
    if let Err(error) = cache.api().create(&path, &body(&event, api_version)).await {
        tracing::warn!(object = %event.key, %error, "cannot write an Event");
    }
}

fn body(event: &Event, api_version: Option<String>) -> Value {
    let Event { key, uid, reason, message } = event;
    let is_normal =
        matches!(reason, Reason::Parked | Reason::Released | Reason::Cancelled | Reason::Held | Reason::Skipped);
    let now = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
    json!({
        "metadata": {"generateName": "depgate-"},
        "involvedObject": {
            "apiVersion": api_version, "kind": key.kind.kind, "namespace": key.namespace, "name": key.name, "uid": uid,
        },
        "reason": reason,
        "message": message,
        "type": if is_normal { "Normal" } else { "Warning" },
        "source": {"component": "depgate"},
        "reportingComponent": "depgate",
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    })
}
