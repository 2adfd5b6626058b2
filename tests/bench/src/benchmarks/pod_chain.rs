//! A chain of pods, each of which waits for the one before, from the first one's create until the last is ready.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use http::StatusCode;
use serde_json::json;
use tokio::time::interval_at;

use crate::client::{JSON, has_status};
use crate::parked::watch_events;
use crate::report::{Row, Table, Target, Unit};
use crate::site::Site;
use crate::stats::percentile;
use crate::{Settings, objects};

const POLL_PERIOD: Duration = Duration::from_secs(2);

pub async fn measure(site: &Site, settings: &Settings) -> Result<Table> {
    let (length, rounds) = settings.size((20, 5), (5, 1));
    let mut parked = Vec::new();
    for round in 0..rounds {
        parked.push(parked_chain(site, &format!("parked-{round}"), length).await?);
    }
    // These sleep nearly all the time, so they can run side by side.
    let polled = async |round| polled_chain(site, &format!("polled-{round}"), length).await;
    let polled = try_join_all((0..rounds).map(polled)).await?;
    let (parked, polled) = (percentile(&parked, 50), percentile(&polled, 50));
    let row = Row::new(format!("Chain of {length} Pods"), Unit::Seconds, parked);
    Ok(Table {
        rows: vec![row.beside(format!("polled every {POLL_PERIOD:?}"), polled).target(Target::Within(0.05))],
        note: format!("The median of {rounds} chains: {:.1} times sooner.", polled / parked),
    })
}

fn name_of(link: usize) -> String {
    format!("link-{link:02}")
}

async fn parked_chain(site: &Site, namespace: &str, length: usize) -> Result<f64> {
    site.namespace(namespace).await?;
    for link in 1..=length {
        let pod = objects::after(objects::pod(&name_of(link)), &format!("pod/{}", name_of(link - 1)));
        site.api.post(&objects::pods(namespace), pod).await?;
    }
    watch_events(site, namespace, "Parked").await?.count(length).await?;
    site.process().idle().await?;
    time(site, namespace, length).await
}

/// The driver plays each pod's init container, and takes a scheduling gate off where that would exit.
async fn polled_chain(site: &Site, namespace: &str, length: usize) -> Result<f64> {
    site.namespace(namespace).await?;
    let path = objects::pods(namespace);
    for link in 1..=length {
        let mut pod = objects::pod(&name_of(link));
        pod["spec"]["schedulingGates"] = json!([{"name": "example.com/poll"}]);
        site.api.post(&path, pod).await?;
    }
    let poll = async |link: usize| {
        // Pollers that start together lose a whole period on each link. At random phases they lose half of one.
        let phase = POLL_PERIOD.mul_f64(RandomState::new().hash_one(link) as f64 / u64::MAX as f64);
        let mut ticks = interval_at((Instant::now() + phase).into(), POLL_PERIOD);
        loop {
            ticks.tick().await;
            match site.api.read(&format!("{path}/{}", name_of(link - 1))).await {
                Ok(pod) if objects::is_ready(&pod) => break,
                Err(error) if !has_status(&error, StatusCode::NOT_FOUND) => return Err(error),
                _ => {}
            }
        }
        site.api.patch(&format!("{path}/{}", name_of(link)), json!({"spec": {"schedulingGates": null}})).await
    };
    Ok(tokio::try_join!(time(site, namespace, length), try_join_all((1..=length).map(poll)))?.0)
}

/// Creates the root, and waits until the last link is ready.
async fn time(site: &Site, namespace: &str, length: usize) -> Result<f64> {
    let path = objects::pods(namespace);
    let mut last = site.api.watch(&path, &format!("fieldSelector=metadata.name%3D{}", name_of(length)), JSON).await?;
    let started = Instant::now();
    site.api.post(&path, objects::pod(&name_of(0))).await?;
    last.find(|event| objects::is_ready(&event["object"])).await?;
    let seconds = started.elapsed().as_secs_f64();

    let pods = site.api.read(&path).await?;
    let pods = pods["items"].as_array().context("the list has no items")?;
    ensure!(pods.len() == length + 1 && pods.iter().all(objects::is_ready), "the last pod is ready before another");
    let versions = pods.iter().map(|pod| objects::version(&pod["metadata"])).collect::<Result<Vec<_>>>()?;
    ensure!(versions.is_sorted(), "the pods in {namespace} did not turn ready in order");
    Ok(seconds)
}
