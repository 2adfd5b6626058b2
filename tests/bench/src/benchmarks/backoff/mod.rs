//! What parked workloads cost while they wait, and how soon they scale and roll out once their controllers have
//! backed off fully.

mod pods;
mod workloads;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use http::{Method, StatusCode};
use serde_json::json;

use self::pods::Pods;
use self::workloads::{NAMESPACE, NEW, OLD, PARKED, Workload};
use crate::audit::Write;
use crate::client::{JSON, has_status};
use crate::parked::{DEPENDENCY, make_ready};
use crate::report::{Row, Table, Target, Unit};
use crate::site::Site;
use crate::wait::until;
use crate::{Settings, objects};

const TARGET: Target = Target::AtMost(2.0);
/// A scale that takes longer is reported as endless, so that the other figures of the hour are not lost.
const SCALE_PATIENCE: Duration = Duration::from_secs(30);
/// Past the controllers' longest back-off, so that a rollout that waits for it still gives a figure.
const ROLLOUT_PATIENCE: Duration = Duration::from_secs(1100);

pub async fn measure(site: &Site, settings: &Settings) -> Result<Table> {
    let seconds = settings.wait_minutes.map_or(settings.size(3600, 10), |minutes| u64::from(minutes) * 60);
    let wait = Duration::from_secs(seconds);
    site.namespace(NAMESPACE).await?;
    let mut pods = Pods::follow(site, wait).await?;
    start_old_versions(site, &mut pods).await?;

    let earlier = site.audit_log().writes()?.len();
    park(site).await?;
    // Said now, not after an hour in which nothing backed off.
    until("a create to be refused", async || {
        Ok(site.audit_log().writes()?[earlier..].iter().any(Write::is_refused_as_parked))
    })
    .await?;
    pods.stay(wait).await?;
    let mut rows = costs(&site.audit_log().writes()?[earlier..])?;
    rows.extend(scales(site, &mut pods).await?);
    rows.extend(rollouts(site, settings, &mut pods).await?);
    let note = format!(
        "Parked for {wait:?}, which the counts cover. Each time is one sample; inf is more than {SCALE_PATIENCE:?}. \
         A rollout starts with the first pod that is made or deleted."
    );
    Ok(Table { rows, note })
}

async fn start_old_versions(site: &Site, pods: &mut Pods) -> Result<()> {
    site.api.post(&objects::widgets(NAMESPACE), objects::widget(DEPENDENCY, true)).await?;
    let changed: Vec<Workload> =
        PARKED.into_iter().filter(|each| each.is_changed).flat_map(|each| [each, each.twin()]).collect();
    for workload in &changed {
        send(site, Method::POST, &workload.collection(), workload.manifest(OLD).to_string()).await?;
    }
    pods.rolled_out(&changed, false).await?;
    site.process().idle().await
}

async fn park(site: &Site) -> Result<()> {
    site.api.patch(&format!("{}/{DEPENDENCY}", objects::widgets(NAMESPACE)), objects::readiness(false)).await?;
    for workload in PARKED {
        submit(site, workload).await?;
        ensure_parked(site, workload).await?;
    }
    Ok(())
}

async fn ensure_parked(site: &Site, workload: Workload) -> Result<()> {
    let stored = site.api.read(&workload.path()).await?;
    ensure!(stored["metadata"]["labels"]["depends-on/parked"] == "true", "{} is not parked", workload.name());
    Ok(())
}

/// Writes the new version.
async fn submit(site: &Site, workload: Workload) -> Result<()> {
    let manifest = workload.manifest(NEW);
    if workload.is_changed {
        let patch = json!({"spec": {"template": manifest["spec"]["template"]}});
        send(site, Method::PATCH, &workload.path(), patch.to_string()).await
    } else {
        send(site, Method::POST, &workload.collection(), manifest.to_string()).await
    }
}

/// Tries again after a 429, as any stock client does.
async fn send(site: &Site, method: Method, path: &str, body: String) -> Result<()> {
    until(path, async || match site.api.send(method.clone(), path, JSON, body.clone()).await {
        Err(error) if has_status(&error, StatusCode::TOO_MANY_REQUESTS) => Ok(false),
        answer => answer.map(|_| true),
    })
    .await
}

fn costs(writes: &[Write]) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for workload in PARKED {
        let (name, title) = (workload.name(), workload.title());
        let own = || writes.iter().filter(|write| write.is_about(&name));
        let refused = own().filter(|write| write.is_refused_as_parked()).count();
        let events = own().filter(|write| write.is_stored_event()).count();
        // depgate writes one when it parks.
        ensure!(events > 0, "the audit log has no Event of {name}");
        rows.push(Row::new(format!("{title}: refused writes"), Unit::Count, refused as f64));
        rows.push(Row::new(format!("{title}: writes of Events"), Unit::Count, events as f64));
    }
    Ok(rows)
}

async fn scales(site: &Site, pods: &mut Pods) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for workload in PARKED.into_iter().filter(|each| each.scales()) {
        for (step, replicas) in [("up", workload.size() + 1), ("to zero", 0), ("from zero", workload.size())] {
            let parked = scale(site, pods, workload, replicas).await?;
            let twin = scale(site, pods, workload.twin(), replicas).await?;
            let row = Row::new(format!("{}: scaled {step}", workload.title()), Unit::Seconds, parked);
            rows.push(row.beside("not parked", twin).target(TARGET));
        }
    }
    Ok(rows)
}

/// The seconds until the number of pods follows.
async fn scale(site: &Site, pods: &mut Pods, workload: Workload, replicas: usize) -> Result<f64> {
    let body = json!({
        "apiVersion": "autoscaling/v1",
        "kind": "Scale",
        "metadata": {"name": workload.name(), "namespace": NAMESPACE},
        "spec": {"replicas": replicas},
    });
    let started = Instant::now();
    send(site, Method::PUT, &format!("{}/scale", workload.path()), body.to_string()).await?;
    let has_followed = pods.reach(workload, replicas, SCALE_PATIENCE).await?;
    let seconds = if has_followed { started.elapsed().as_secs_f64() } else { f64::INFINITY };
    // Else a late delete would pass for the next step.
    pods.settle().await?;
    Ok(seconds)
}

async fn rollouts(site: &Site, settings: &Settings, pods: &mut Pods) -> Result<Vec<Row>> {
    // Whatever the scaling has set off shows before new pods are allowed.
    pods.stay(Duration::from_secs(1)).await?;
    for workload in PARKED {
        ensure_parked(site, workload).await?;
    }
    let patience = settings.size(ROLLOUT_PATIENCE, Duration::from_secs(60));
    pods.may_be_new = true;
    let started = Instant::now();
    let release = make_ready(site, NAMESPACE, DEPENDENCY);
    let (released, ()) = tokio::try_join!(pods.first_steps(&PARKED, started, patience), release)?;
    pods.rolled_out(&PARKED, true).await?;

    // The twins go next, and all at once too, so that neither arm slows the other.
    let twins = PARKED.map(Workload::twin);
    let started = Instant::now();
    let writes = try_join_all(twins.map(|twin| submit(site, twin)));
    let (unparked, _) = tokio::try_join!(pods.first_steps(&twins, started, patience), writes)?;
    pods.rolled_out(&twins, true).await?;

    let row = |(index, workload): (usize, Workload)| {
        let row = Row::new(format!("{}: ready to rollout", workload.title()), Unit::Seconds, released[index]);
        row.beside("not parked, from its write", unparked[index]).target(TARGET)
    };
    Ok(PARKED.into_iter().enumerate().map(row).collect())
}
