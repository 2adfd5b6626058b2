//! Memory, review latency and CPU per watch event, by the size of one watched kind.
//!
//! Each size has a depgate of its own, and they take turns: a full API server is slower, and slows what runs beside it.

mod one_named;
mod outages;
mod stage;
mod widgets;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use self::stage::Stage;
use crate::report::{MIB, Row, Table, Target, Unit};
use crate::reviews::Reviews;
use crate::servers::{READINESS, Server, Store};
use crate::site::{CACHED, Site};
use crate::stats::{Samples, turns};
use crate::{Settings, objects};

const SMALLEST: usize = 1000;
/// What counts as flat over a hundredfold growth.
const FLAT: Target = Target::Within(1.1);
/// The first two stages, both of the smallest size.
const BASELINE: usize = 0;
const CONTROL: usize = 1;

pub async fn measure(site: &Site, settings: &Settings) -> Result<Table> {
    let (depgate, idle) = (site.process(), site.process().resident()?);
    let opa = Server::opa(site, Store::Small, READINESS).await?;
    opa.process().idle().await?;
    let memory = |measure: &str, bytes| Row::new(format!("Resident memory, {measure}"), Unit::Bytes, bytes);
    let mut rows =
        vec![memory("idle", idle).beside("OPA", opa.process().resident()?).target(Target::AtMost(24.0 * MIB))];

    let largest = settings.objects.map_or(settings.size(100_000, 2000), |count| count as usize);
    let tenfold = std::iter::successors(Some(SMALLEST * 10), |size| Some(size * 10));
    let reviews = Reviews::new(site).await?;
    widgets::create_namespaces(site).await?;
    // An entry with a path takes the requester's own right to read.
    let binding = json!({
        "metadata": {"name": "developers"},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "Group", "name": "developers"}],
    });
    site.api.post("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", binding).await?;
    let (mut stages, mut replicas) = (Vec::new(), Vec::new());
    for (index, size) in [SMALLEST; 2].into_iter().chain(tenfold.take_while(|size| *size < largest)).enumerate() {
        // As long as "Widget", so that each kind's reviews and events are too.
        let kind = format!("Part{index:02}");
        site.define(&kind).await?;
        let replica = site.start_replica(&[CACHED])?;
        stages.push(Stage::grow(site, &reviews, &replica, &kind, size).await?);
        replicas.push(replica);
    }
    stages.push(Stage::grow(site, &reviews, &site.depgate, objects::WIDGET, largest).await?);
    let growth = growth(&stages, settings.size(40, 4)).await?;
    drop(replicas);
    let (stage, loaded) = (stages.pop().context("there is no stage")?, depgate.resident()?);

    let (plain, with_path) = stage.memory_around("for=jsonpath={.spec.members[0].port}=5432").await?;
    rows.push(
        memory("one of them named with jsonpath", with_path).beside("before", plain).target(Target::Within(1.02)),
    );

    rows.extend(one_named::measure(site, &reviews, &stage, settings.size(5, 1)).await?);
    depgate.reset_peak()?;
    let (outages, relist_time) = outages::measure(site, &stage).await?;
    let peak = depgate.peak()?;
    stage.review_latencies().await?;

    stage.widgets.load_into(&opa).await?;
    opa.process().idle().await?;
    let (in_opa, policy) = (opa.process().resident()?, opa.endpoint(site, "/")?);
    reviews.load(&policy, 1, Duration::from_millis(200), |number| stage.widgets.dependent(number)).await?;
    ensure!(!reviews.allows(&policy, &stage.widgets.after("absent")).await?, "OPA allows an absent dependency");
    for (measure, bytes) in [(format!("{largest} objects"), loaded), ("peak during their relist".into(), peak)] {
        rows.push(memory(&measure, bytes).beside("OPA", in_opa).target(Target::AtMost(64.0 * MIB)));
    }
    rows.extend(growth.into_iter().chain(outages));
    let note = format!("Objects of {} bytes. The relist after the restart took {relist_time:.1?}.", widgets::SIZE);
    Ok(Table { rows, note })
}

/// Each larger size beside the smallest.
async fn growth(stages: &[Stage<'_>], rounds: usize) -> Result<Vec<Row>> {
    let (mut latencies, mut events) = (Samples::new(), Samples::new());
    let order = turns(&(0..stages.len()).collect::<Vec<_>>(), rounds);
    for &index in &order {
        stages[index].review_latencies().await?.into_iter().for_each(|latency| latencies.add(index, latency));
    }
    for &index in &order {
        events.add(index, stages[index].cpu_per_event().await?);
    }
    let mut rows = Vec::new();
    for (measure, samples, percent) in
        [("Review p50", &latencies, 50), ("Review p99", &latencies, 99), ("CPU per event", &events, 50)]
    {
        let of = |index| samples.percentile(index, percent);
        for (index, stage) in stages.iter().enumerate().skip(CONTROL + 1) {
            let row = Row::new(format!("{measure}, {} objects", stage.widgets.count), Unit::Seconds, of(index));
            let row = row.beside(format!("{SMALLEST} objects"), of(BASELINE));
            rows.push(row.control(of(CONTROL) / of(BASELINE)).target(FLAT));
        }
    }
    Ok(rows)
}
