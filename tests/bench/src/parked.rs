//! Parks pods, and releases them without depgate.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::client::{METADATA, Watch};
use crate::objects;
use crate::site::Site;
use crate::wait::concurrently;

/// The query that selects parked objects.
pub const PARKED: &str = "labelSelector=depends-on/parked";
/// The Widget that [`park_pods`] parks them on.
pub const DEPENDENCY: &str = "db";
const CREATES_AT_ONCE: usize = 16;

/// Watches the Events that have this reason.
pub async fn watch_events(site: &Site, namespace: &str, reason: &str) -> Result<Watch> {
    site.api.watch(&objects::events(namespace), &format!("fieldSelector=reason%3D{reason}"), METADATA).await
}

/// Makes a namespace with `count` pods that are parked on an unready Widget. Gives their metadata once depgate has
/// written the Event of each.
pub async fn park_pods(site: &Site, namespace: &str, count: usize) -> Result<Vec<Value>> {
    site.namespace(namespace).await?;
    site.api.post(&objects::widgets(namespace), objects::widget(DEPENDENCY, false)).await?;
    let mut events = watch_events(site, namespace, "Parked").await?;
    let (path, entry) = (objects::pods(namespace), format!("widget/{DEPENDENCY}"));
    let create =
        |index| site.api.post(&path, objects::after(objects::unscheduled_pod(&format!("pod-{index}")), &entry));
    tokio::try_join!(concurrently(CREATES_AT_ONCE, (0..count).map(create)), events.count(count))?;
    let parked = site.api.list(&format!("{path}?{PARKED}")).await?;
    ensure!(parked.len() == count, "{} of {count} pods are parked", parked.len());
    Ok(parked)
}

/// Makes a Widget ready.
pub async fn make_ready(site: &Site, namespace: &str, name: &str) -> Result<()> {
    site.api.patch(&format!("{}/{name}", objects::widgets(namespace)), objects::readiness(true)).await.map(drop)
}

/// Sends the patch and then the Event of a release, as depgate's account. `pod` is the parked pod's metadata.
pub async fn release_bare(site: &Site, pod: &Value) -> Result<()> {
    let (namespace, name) = pod["namespace"].as_str().zip(pod["name"].as_str()).context("a pod has no name")?;
    let patch = json!({
        "metadata": {
            "resourceVersion": pod["resourceVersion"],
            "labels": {"depends-on/parked": null},
            "annotations": {"depends-on/parked-by": null, "depends-on/waiting-for": null},
        },
        "spec": {"schedulingGates": [{"name": "depends-on/gate", "$patch": "delete"}]},
    });
    site.api_as_depgate.patch(&format!("{}/{name}?fieldManager=depgate", objects::pods(namespace)), patch).await?;
    let now = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
    let event = json!({
        "metadata": {"generateName": "depgate-"},
        "involvedObject": {"apiVersion": "v1", "kind": "Pod", "namespace": namespace, "name": name, "uid": pod["uid"]},
        "reason": "Released",
        "message": "its dependencies are ready",
        "type": "Normal",
        "source": {"component": "depgate"},
        "reportingComponent": "depgate",
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    });
    site.api_as_depgate.post(&objects::events(namespace), event).await.map(drop)
}
