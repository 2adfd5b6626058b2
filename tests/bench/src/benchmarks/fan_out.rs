//! From one dependency turning ready until all pods parked on it are released and have their Events.

use std::time::Instant;

use anyhow::{Result, ensure};

use crate::parked::{DEPENDENCY, PARKED, make_ready, park_pods, release_bare, watch_events};
use crate::report::{Row, Table, Target, Unit};
use crate::site::Site;
use crate::stats::{Samples, turns};
use crate::wait::{concurrently, until};
use crate::{Settings, objects};

/// The baseline gets whichever of these is fastest in a trial.
const CONCURRENCIES: [usize; 3] = [8, 32, 128];

#[derive(Clone, Copy, Eq, Hash, PartialEq)]
enum Arm {
    Depgate,
    Bare,
    Control,
}

pub async fn measure(site: &Site, settings: &Settings) -> Result<Table> {
    let (count, rounds) = settings.size((1000, 3), (150, 1));
    // Opens the baseline's connections, which are then in no figure.
    release(site, "warm-up", CONCURRENCIES[2], Some(CONCURRENCIES[2])).await?;
    let mut best = (f64::INFINITY, 0);
    for at_once in CONCURRENCIES {
        let (seconds, _) = release(site, &format!("trial-{at_once}"), count / 2, Some(at_once)).await?;
        if seconds < best.0 {
            best = (seconds, at_once);
        }
    }

    let (mut times, mut cpu) = (Samples::new(), Samples::new());
    for (turn, arm) in turns(&[Arm::Depgate, Arm::Bare, Arm::Control], rounds).into_iter().enumerate() {
        let bare = (arm != Arm::Depgate).then_some(best.1);
        let (seconds, cpu_seconds) = release(site, &format!("turn-{turn}"), count, bare).await?;
        times.add(arm, seconds);
        cpu.add(arm, cpu_seconds);
    }
    let bare = times.median(Arm::Bare);
    let row = Row::new(format!("{count} Pods released, with Events"), Unit::Seconds, times.median(Arm::Depgate));
    let rows = vec![
        row.beside("bare", bare).control(times.median(Arm::Control) / bare).target(Target::Within(1.25)),
        Row::new("CPU per release", Unit::Seconds, cpu.median(Arm::Depgate) / count as f64),
    ];
    let note = format!("The median of {rounds} rounds. The baseline was fastest with {} at once.", best.1);
    Ok(Table { rows, note })
}

/// Parks `count` pods and has them released: by the driver, `bare` at once, or else by depgate. Gives the time that
/// took, and depgate's CPU time.
async fn release(site: &Site, namespace: &str, count: usize, bare: Option<usize>) -> Result<(f64, f64)> {
    let pods = park_pods(site, namespace, count).await?;
    site.process().idle().await?;
    let mut events = watch_events(site, namespace, "Released").await?;
    let cpu = site.process().cpu_timer()?;
    if bare.is_none() {
        make_ready(site, namespace, DEPENDENCY).await?;
    }
    let started = Instant::now();
    let writes = async {
        let Some(at_once) = bare else { return Ok(()) };
        concurrently(at_once, pods.iter().map(|pod| release_bare(site, pod))).await.map(drop)
    };
    tokio::try_join!(writes, events.count(count))?;
    let mut took = started.elapsed();
    // An Event follows its release, so the first look finds none parked. If it does find one, the clock runs on.
    let path = objects::pods(namespace);
    until("the last release", async || {
        let is_done = site.api.list(&format!("{path}?{PARKED}")).await?.is_empty();
        took = if is_done { took } else { started.elapsed() };
        Ok(is_done)
    })
    .await?;
    let cpu = cpu.seconds()?;

    let stored = site.api.read(&path).await?;
    let ungated =
        stored["items"].as_array().into_iter().flatten().filter(|pod| pod["spec"]["schedulingGates"].is_null());
    ensure!(ungated.count() == count, "not all of {count} pods have lost their gate");
    Ok((took.as_secs_f64(), cpu))
}
