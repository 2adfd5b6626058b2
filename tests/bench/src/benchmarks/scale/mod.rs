//! Memory, review latency and CPU per watch event, as one watched kind grows.

mod widgets;

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use self::widgets::{Widgets, namespace_of};
use crate::report::{MIB, Row, Table, Target, Unit};
use crate::reviews::{Dependent, Endpoint, Reviews};
use crate::servers::{Server, Store};
use crate::site::Site;
use crate::stats::{Samples, turns};
use crate::wait::until;
use crate::{Settings, objects};

const SMALLEST: usize = 1000;
/// How far the load may run ahead of depgate's watch.
const BATCH: usize = 2000;
/// What counts as flat over a hundredfold growth.
const FLAT: Target = Target::Within(1.25);
const STRETCH: Duration = Duration::from_millis(200);
const EVENTS_PER_ROUND: usize = 200;

#[derive(Clone, Copy, Eq, Hash, PartialEq)]
enum Figure {
    Review,
    /// The empty handler's latency at the same time, which shows how the machine drifts between sizes.
    EmptyReview,
    Event,
    /// CPU per event in every other round.
    EventControl,
}

struct Probe<'a> {
    site: &'a Site,
    reviews: Reviews,
    validate: Endpoint,
    empty: Endpoint,
    /// Counts the writes, so that each changes something.
    writes: Cell<usize>,
}

pub async fn measure(site: &Site, settings: &Settings) -> Result<Table> {
    let (depgate, idle) = (site.process(), site.process().resident()?);
    let (opa, empty) = (Server::opa(site, Store::Small).await?, Server::empty_handler(site, settings).await?);
    opa.process().idle().await?;
    let memory = |measure: &str, bytes| Row::new(format!("Resident memory, {measure}"), Unit::Bytes, bytes);
    let mut rows =
        vec![memory("idle", idle).beside("OPA", opa.process().resident()?).target(Target::AtMost(16.0 * MIB))];

    let probe = Probe {
        site,
        reviews: Reviews::new(site).await?,
        validate: Endpoint::of_depgate(site, "/validate")?,
        empty: empty.endpoint(site, "/validate")?,
        writes: Cell::new(0),
    };
    let largest = settings.objects.map_or(settings.size(100_000, 2000), |count| count as usize);
    let tenfold = std::iter::successors(Some(SMALLEST), |size| Some(size * 10));
    let mut widgets = Widgets::new(site).await?;
    let mut stages = Vec::new();
    // This starts the watch, which then sees the kind grow.
    probe.catch_up().await?;
    for size in tenfold.take_while(|size| *size < largest).chain([largest]) {
        let started = Instant::now();
        while widgets.count < size {
            widgets.grow_to(size.min(widgets.count + BATCH)).await?;
            probe.catch_up().await?;
        }
        eprintln!("scale: {size} objects after {:.0?} more", started.elapsed());
        depgate.idle().await?;
        stages.push((size, probe.sample(&widgets, settings.size(5, 2)).await?));
    }
    let loaded = depgate.resident()?;

    depgate.reset_peak()?;
    let (cpu, started) = (depgate.cpu_timer()?, Instant::now());
    probe.force_relist().await?;
    let (relist_time, relist_cpu, peak) = (started.elapsed(), cpu.seconds()?, depgate.peak()?);
    probe.reviews.load(&probe.validate, 1, STRETCH, |number| widgets.dependent(number)).await?;

    widgets.load_into(&opa).await?;
    opa.process().idle().await?;
    let (in_opa, policy) = (opa.process().resident()?, opa.endpoint(site, "/")?);
    probe.reviews.load(&policy, 1, STRETCH, |number| widgets.dependent(number)).await?;
    ensure!(!probe.reviews.allows(&policy, &after_widget("absent")).await?, "OPA allows an absent dependency");
    for (measure, bytes) in [(format!("{largest} objects"), loaded), ("peak during their relist".into(), peak)] {
        rows.push(memory(&measure, bytes).beside("OPA", in_opa).target(Target::AtMost(64.0 * MIB)));
    }
    rows.extend(growth(&stages));
    let note = format!(
        "Objects of {} bytes. The relist took {relist_time:.1?}, and {relist_cpu:.2}s of depgate's CPU.",
        widgets::SIZE
    );
    Ok(Table { rows, note })
}

/// Each size beside the first.
fn growth(stages: &[(usize, Samples<Figure>)]) -> Vec<Row> {
    let (_, first) = &stages[0];
    let mut rows = Vec::new();
    for (measure, figure, percent) in
        [("Review p50", Figure::Review, 50), ("Review p99", Figure::Review, 99), ("CPU per event", Figure::Event, 50)]
    {
        for (size, samples) in &stages[1..] {
            let of = |samples: &Samples<Figure>, figure| samples.percentile(figure, percent);
            let noise = match figure {
                Figure::Review => of(samples, Figure::EmptyReview) / of(first, Figure::EmptyReview),
                _ => of(first, Figure::EventControl) / of(first, figure),
            };
            let row = Row::new(format!("{measure}, {size} objects"), Unit::Seconds, of(samples, figure));
            rows.push(row.beside(format!("{SMALLEST} objects"), of(first, figure)).control(noise).target(FLAT));
        }
    }
    rows
}

fn after_widget(name: &str) -> Dependent {
    Dependent { namespace: namespace_of(0), entries: format!("widget/{name}") }
}

impl Probe<'_> {
    async fn sample(&self, widgets: &Widgets<'_>, rounds: usize) -> Result<Samples<Figure>> {
        let mut samples = Samples::new();
        for (figure, endpoint) in turns(&[(Figure::Review, &self.validate), (Figure::EmptyReview, &self.empty)], rounds)
        {
            let load = self.reviews.load(endpoint, 1, STRETCH, |number| widgets.dependent(number)).await?;
            load.latencies.into_iter().for_each(|latency| samples.add(figure, latency));
        }
        let has_control = widgets.count == SMALLEST;
        let figures: &[Figure] = if has_control { &[Figure::Event, Figure::EventControl] } else { &[Figure::Event] };
        for figure in turns(figures, rounds) {
            let first = self.writes.replace(self.writes.get() + EVENTS_PER_ROUND);
            let cpu = self.site.process().cpu_timer()?;
            widgets.touch(first..first + EVENTS_PER_ROUND).await?;
            self.catch_up().await?;
            samples.add(figure, cpu.seconds()? / (EVENTS_PER_ROUND + 1) as f64);
        }
        Ok(samples)
    }

    /// Waits until depgate's watch has delivered a new Widget, and so every write before it.
    async fn catch_up(&self) -> Result<()> {
        let name = format!("marker-{}", self.writes.replace(self.writes.get() + 1));
        self.site.api.post(&objects::widgets(&namespace_of(0)), objects::widget(&name, true)).await?;
        // A review that comes too early is refused, and a refusal costs more than an event.
        tokio::time::sleep(Duration::from_millis(20)).await;
        until("depgate's watch to catch up", async || self.reviews.allows(&self.validate, &after_widget(&name)).await)
            .await
    }

    /// Breaks every watch, and waits until all are back.
    async fn force_relist(&self) -> Result<()> {
        let (site, proxy) = (self.site, self.site.proxy.as_ref().context("there is no proxy to cut")?);
        let watches = |health| site.metric("watches", health);
        let earlier = site.audit_log().requests()?.len();
        proxy.cut();
        until("the watches to break", async || Ok(watches("live")? == 0.0)).await?;
        proxy.mend();
        until("the relist", async || Ok(watches("syncing")? + watches("broken")? == 0.0)).await?;
        let has_listed = site.audit_log().requests()?[earlier..].iter().any(|request| {
            request.resource() == "widgets"
                && (request.verb == "list" || request.uri.contains("sendInitialEvents=true"))
        });
        ensure!(has_listed, "depgate has not listed the Widgets again, so this is not the peak of a relist");
        self.catch_up().await
    }
}
