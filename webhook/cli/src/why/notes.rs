//! The waits that the tree of dependencies does not show. What the user may not read is left out.

use std::sync::Arc;

use depgate_cluster::api::{Api, Depth};
use depgate_cluster::cache::Cache;
use depgate_cluster::revisions::{self, Workload};
use depgate_core::decide::advice;
use depgate_core::evaluate::shortened;
use depgate_core::kube::object::{ObjectKey, well_known};
use depgate_core::parking::rollout::latest;
use depgate_core::state::parking::CONTAINER;
use depgate_core::state::record::Record;
use depgate_core::state::rollout::images_of;
use depgate_core::text::plain;
use depgate_server::{Health, health};
use k8s_openapi::api::core::v1::Event;
use kube::api::ListParams;
use serde_json::Value;

use crate::pods;

/// A selector can match many objects, and each costs a few reads.
const MAX_OBJECTS: usize = 10;

pub async fn on_stored(cache: &Cache, namespace: &str, roots: &[Arc<Record>]) -> Vec<String> {
    let mut notes = Vec::new();
    for root in roots.iter().take(MAX_OBJECTS) {
        notes.extend(versions(cache, root).await);
        notes.extend(gates(cache, root).await);
        notes.extend(turned_away(cache.api(), &root.key).await);
    }
    finish(cache, namespace, notes, roots.iter().any(|root| root.parking().is_some())).await
}

/// A create that is held or refused is not stored, so only its Event tells of it.
pub async fn on_absent(cache: &Cache, namespace: &str, keys: impl Iterator<Item = &ObjectKey>) -> Vec<String> {
    let mut notes = Vec::new();
    for key in keys {
        notes.extend(turned_away(cache.api(), key).await);
    }
    finish(cache, namespace, notes, false).await
}

pub async fn finish(cache: &Cache, namespace: &str, mut notes: Vec<String>, is_any_parked: bool) -> Vec<String> {
    const STUCK: &str = "so nothing is released; `depgate release` still works";
    notes.extend(match health(cache.api(), namespace).await {
        Health::Down(words) => Some(format!("depgate does not answer, {STUCK}. The API server says: {words}")),
        Health::NoLeader => Some(format!("depgate has no leader, {STUCK}. Its log says why")),
        Health::NotCalled if is_any_parked => Some(format!("depgate's webhooks are not installed, {STUCK}")),
        Health::NotCalled | Health::Unknown | Health::Working => None,
    });
    notes.iter().map(|note| plain(note, 1500)).collect()
}

/// For a parked update: which version serves, and which waits.
async fn versions(cache: &Cache, record: &Record) -> Option<String> {
    let (key, parking) = (&record.key, record.parking().filter(|parking| parking.is_update())?);
    let images = async {
        let workload = Workload::new(record, &record.rollout()?.selector);
        let mut served = revisions::list(cache.api(), &cache.catalog(), &workload).await.ok()?;
        served.retain(|revision| revision.has_served);
        let serving = served.iter().find(|it| parking.serving() == Some(&it.version)).or(latest(&served))?;
        let waiting = images_of(&read(cache, key).await?["spec"]["template"]);
        Some(format!("revision {} ({}) serves, and the new version ({waiting}) waits", serving.number, serving.images))
    };
    let words = images.await.unwrap_or_else(|| match parking.sync() {
        Some(revision) => format!("what it has applied stays, and the sync of {} waits", shortened(revision)),
        None => "the earlier version serves, and the stored one waits".into(),
    });
    let side_effect = advice::side_effect(&cache.config(), key, parking).map(|words| format!("; {words}"));
    Some(format!("{key}: {words}{}. {}", side_effect.unwrap_or_default(), advice::to_release(key)))
}

/// For a pod or a workload: the probes that keep containers from starting.
async fn gates(cache: &Cache, record: &Record) -> Option<String> {
    let pods = match &record.key {
        key if key.kind == well_known::POD => vec![read(cache, key).await?],
        key if key.kind.is_workload() && record.dependent.is_some() => {
            pods::of_workload(cache.api(), &cache.catalog(), key, &record.uid).await.ok()?
        }
        _ => return None,
    };
    let mut waiting = pods.iter().filter_map(|pod| Some((ObjectKey::of(pod), pods::awaited_probes(pod)?)));
    let (pod, probes) = waiting.next()?;
    let others = Some(waiting.count()).filter(|count| *count > 0).map(|count| format!(", like {count} more"));
    Some(format!(
        "{pod} waits at its gate for {}{}; `kubectl logs {} -c {CONTAINER}` has the latest answer. {}",
        probes.iter().map(ToString::to_string).collect::<Vec<_>>().join(" and "),
        others.unwrap_or_default(),
        advice::arguments(&pod),
        advice::to_release(&record.key),
    ))
}

/// What depgate last said of an object, if that was no to a write or a delete.
async fn turned_away(api: &Api, key: &ObjectKey) -> Option<String> {
    let name = key.name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
    let fields = format!("source=depgate,involvedObject.kind={},involvedObject.name={name}", key.kind.kind);
    let namespace = if key.namespace.is_empty() { "default" } else { &key.namespace };
    let events = kube::Api::<Event>::namespaced(api.client(), namespace);
    let events = api.in_time(events.list(&ListParams::default().fields(&fields))).await.ok()?;
    let order =
        |event: &Event| event.metadata.resource_version.as_ref().and_then(|version| version.parse::<u64>().ok());
    let last = events.into_iter().max_by_key(order)?;
    let (time, message) = (last.last_timestamp?.0, last.message?);
    let what = match last.reason?.as_str() {
        "Held" => "a request was held",
        "Refused" => "a write was refused",
        "Audited" => "audit let a write through",
        "TimedOut" => "a deadline passed",
        _ => return None,
    };
    Some(format!("{key}: {what} at {time}: {message}"))
}

async fn read(cache: &Cache, key: &ObjectKey) -> Option<Value> {
    cache.api().get(cache.catalog().get(&key.kind)?, key, Depth::Whole).await.ok()?
}
