//! From one dependency turning ready until all that is parked on it is released and has its Event.

use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::Settings;
use crate::parked::{DEPENDENCY, PARKED, Parkable, make_ready, park, release_bare, watch_events};
use crate::report::{MIB, Row, Table, Target, Unit};
use crate::site::Site;
use crate::stats::{Samples, turns};
use crate::wait::{concurrently, until};

/// The baseline gets whichever of these is fastest in a trial.
const CONCURRENCIES: [usize; 3] = [8, 32, 128];

#[derive(Clone, Copy, Eq, Hash, PartialEq)]
enum Arm {
    Depgate,
    Bare,
    Control,
}

pub async fn measure(site: &Site, settings: &Settings, kind: Parkable) -> Result<Table> {
    let (count, rounds) = settings.size(if kind == Parkable::Pod { (1000, 3) } else { (10_000, 1) }, (150, 1));
    // Opens the baseline's connections, which are then in no figure.
    release(site, kind, "warm-up", CONCURRENCIES[2], Some(CONCURRENCIES[2])).await?;
    let mut best = (f64::INFINITY, 0);
    for at_once in CONCURRENCIES {
        let (seconds, _) = release(site, kind, &format!("trial-{at_once}"), count.min(1000) / 2, Some(at_once)).await?;
        if seconds < best.0 {
            best = (seconds, at_once);
        }
    }

    site.process().reset_peak()?;
    let (mut times, mut cpu) = (Samples::new(), Samples::new());
    for (turn, arm) in turns(&[Arm::Depgate, Arm::Bare, Arm::Control], rounds).into_iter().enumerate() {
        let bare = (arm != Arm::Depgate).then_some(best.1);
        let (seconds, cpu_seconds) = release(site, kind, &format!("turn-{turn}"), count, bare).await?;
        times.add(arm, seconds);
        cpu.add(arm, cpu_seconds);
    }
    let bare = times.median(Arm::Bare);
    let row = Row::new(format!("{count} {kind:?}s released, with Events"), Unit::Seconds, times.median(Arm::Depgate));
    let rows = vec![
        row.beside("bare", bare).control(times.median(Arm::Control) / bare).target(Target::Within(1.25)),
        Row::new("CPU per release", Unit::Seconds, cpu.median(Arm::Depgate) / count as f64),
        Row::new("Resident memory, peak", Unit::Bytes, site.process().peak()?).target(Target::AtMost(128.0 * MIB)),
    ];
    let note = format!("The median of {rounds} rounds. The baseline was fastest with {} at once.", best.1);
    Ok(Table { rows, note })
}

/// Parks `count` objects and has them released: by the driver, `bare` at once, or else by depgate. Gives the time that
/// took, and depgate's CPU time.
async fn release(
    site: &Site,
    kind: Parkable,
    namespace: &str,
    count: usize,
    bare: Option<usize>,
) -> Result<(f64, f64)> {
    let parked = park(site, kind, namespace, count).await?;
    site.process().idle().await?;
    let mut events = watch_events(site, namespace, "Released").await?;
    let cpu = site.process().cpu_timer()?;
    if bare.is_none() {
        make_ready(site, namespace, DEPENDENCY).await?;
    }
    let started = Instant::now();
    let writes = async {
        let Some(at_once) = bare else { return Ok(()) };
        concurrently(at_once, parked.iter().map(|each| release_bare(site, kind, each))).await.map(drop)
    };
    tokio::try_join!(writes, events.count(count))?;
    let mut took = started.elapsed();
    // An Event follows its release, so the first look finds none parked. If it does find one, the clock runs on.
    let path = kind.path(namespace);
    until("the last release", async || {
        let is_done = site.api.list(&format!("{path}?{PARKED}")).await?.is_empty();
        took = if is_done { took } else { started.elapsed() };
        Ok(is_done)
    })
    .await?;
    let cpu = cpu.seconds()?;

    let stored = site.api.read(&path).await?;
    let is_released = |each: &&Value| {
        each["spec"]["schedulingGates"].is_null() && each["metadata"]["annotations"]["depends-on/parked-by"].is_null()
    };
    let released = stored["items"].as_array().into_iter().flatten().filter(is_released);
    ensure!(released.count() == count, "not all of {count} have lost their gate and their mark");
    Ok((took.as_secs_f64(), cpu))
}
