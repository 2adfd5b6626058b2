//! Parks pods or Deployments, and releases them without depgate.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::client::{METADATA, Watch};
use crate::objects;
use crate::site::Site;
use crate::wait::concurrently;

/// The query that selects parked objects.
pub const PARKED: &str = "labelSelector=depends-on/parked";
/// The Widget that [`park`] parks them on.
pub const DEPENDENCY: &str = "db";
const CREATES_AT_ONCE: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Parkable {
    Pod,
    Deployment,
}

impl Parkable {
    pub fn path(self, namespace: &str) -> String {
        if self == Self::Pod { objects::pods(namespace) } else { objects::deployments(namespace) }
    }
}

/// Watches the Events that have this reason.
pub async fn watch_events(site: &Site, namespace: &str, reason: &str) -> Result<Watch> {
    site.api.watch(&objects::events(namespace), &format!("fieldSelector=reason%3D{reason}"), METADATA).await
}

/// Makes a namespace with `count` objects that are parked on an unready Widget. Gives their metadata once depgate has
/// written the Event of each.
pub async fn park(site: &Site, kind: Parkable, namespace: &str, count: usize) -> Result<Vec<Value>> {
    site.namespace(namespace).await?;
    site.api.post(&objects::widgets(namespace), objects::widget(DEPENDENCY, false)).await?;
    let mut events = watch_events(site, namespace, "Parked").await?;
    let (path, entry) = (kind.path(namespace), format!("widget/{DEPENDENCY}"));
    let manifest = if kind == Parkable::Pod { objects::unscheduled_pod } else { objects::deployment };
    let create = |index| site.api.post(&path, objects::after(manifest(&format!("app-{index}")), &entry));
    tokio::try_join!(concurrently(CREATES_AT_ONCE, (0..count).map(create)), events.count(count))?;
    let parked = site.api.list(&format!("{path}?{PARKED}")).await?;
    ensure!(parked.len() == count, "{} of {count} are parked", parked.len());
    Ok(parked)
}

/// Makes a Widget ready.
pub async fn make_ready(site: &Site, namespace: &str, name: &str) -> Result<()> {
    site.api.patch(&format!("{}/{name}", objects::widgets(namespace)), objects::readiness(true)).await.map(drop)
}

/// Sends the patch and then the Event of a release, as depgate's account. `parked` is the object's metadata.
pub async fn release_bare(site: &Site, kind: Parkable, parked: &Value) -> Result<()> {
    let (namespace, name) =
        parked["namespace"].as_str().zip(parked["name"].as_str()).context("an object has no name")?;
    let mut patch = json!({
        "metadata": {
            "resourceVersion": parked["resourceVersion"],
            "labels": {"depends-on/parked": null},
            "annotations": {"depends-on/parked-by": null, "depends-on/waiting-for": null},
        },
    });
    if kind == Parkable::Pod {
        patch["spec"] = json!({"schedulingGates": [{"name": "depends-on/gate", "$patch": "delete"}]});
    } else {
        patch["spec"] = json!({"template": {"metadata": {"labels": {"depends-on/unreleased": null}}}});
    }
    let (api_version, kind_name) = (if kind == Parkable::Pod { "v1" } else { "apps/v1" }, format!("{kind:?}"));
    site.api_as_depgate.patch(&format!("{}/{name}?fieldManager=depgate", kind.path(namespace)), patch).await?;
    let now = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
    let event = json!({
        "metadata": {"generateName": "depgate-"},
        "involvedObject": {"apiVersion": api_version, "kind": kind_name, "namespace": namespace, "name": name, "uid": parked["uid"]},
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
