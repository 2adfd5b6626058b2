//! The delete of a ConfigMap that nothing protects, by how many objects protect other ConfigMaps.

use std::time::Instant;

use anyhow::{Result, ensure};
use http::{Method, StatusCode};

use crate::client::{JSON, has_status};
use crate::report::{Row, Table, Target, Unit};
use crate::site::{BARE, BARE_CONTROL, Site};
use crate::stats::{Samples, turns};
use crate::wait::concurrently;
use crate::{Settings, objects};

const NAMESPACE: &str = "shop";
const ALLOWANCE: f64 = 1.3;

pub async fn measure(site: &Site, settings: &Settings) -> Result<Table> {
    let (many, rounds) = settings.size((1000, 300), (100, 20));
    site.namespace(NAMESPACE).await?;
    let (mut rows, mut protectors) = (Vec::new(), 0);
    for count in [1, many] {
        concurrently(16, (protectors..count).map(|number| protect(site, number))).await?;
        protectors = count;
        let answer = delete(site, NAMESPACE, &format!("kept-{}", count - 1)).await;
        ensure!(answer.is_err_and(|error| has_status(&error, StatusCode::TOO_MANY_REQUESTS)), "nothing is protected");
        if count == many {
            rows.push(row(site, &format!("{count} protectors, just made"), rounds / 3).await?);
        }
        rows.push(row(site, &format!("{count} protector{}", if count == 1 { "" } else { "s" }), rounds).await?);
    }
    Ok(Table { rows, note: format!("{rounds} deletes for each arm, one at a time.") })
}

async fn row(site: &Site, state: &str, rounds: usize) -> Result<Row> {
    let mut samples = Samples::new();
    for namespace in turns(&[NAMESPACE, BARE, BARE_CONTROL], rounds) {
        site.api.post(&objects::config_maps(namespace), objects::config_map("free")).await?;
        samples.add(namespace, delete(site, namespace, "free").await?);
    }
    let (row, bare) =
        (Row::new(format!("Delete p50, {state}"), Unit::Seconds, samples.median(NAMESPACE)), samples.median(BARE));
    Ok(row.beside("no webhook", bare).control(samples.median(BARE_CONTROL) / bare).target(Target::Within(ALLOWANCE)))
}

async fn protect(site: &Site, number: usize) -> Result<()> {
    let name = format!("kept-{number}");
    site.api.post(&objects::config_maps(NAMESPACE), objects::config_map(&name)).await?;
    let mut keeper = objects::after(objects::widget(&name, true), &format!("configmap/{name}"));
    keeper["metadata"]["annotations"]["depends-on/when"] = "delete".into();
    keeper["metadata"]["annotations"]["depends-on/mode"] = "deny".into();
    site.api.post(&objects::widgets(NAMESPACE), keeper).await.map(drop)
}

async fn delete(site: &Site, namespace: &str, name: &str) -> Result<f64> {
    let started = Instant::now();
    site.api.send(Method::DELETE, &format!("{}/{name}", objects::config_maps(namespace)), JSON, String::new()).await?;
    Ok(started.elapsed().as_secs_f64())
}
