//! What one entry costs a new replica, if it names one object of a large kind.

use std::time::Instant;

use anyhow::{Result, ensure};

use super::stage::Stage;
use super::widgets::Widgets;
use crate::process::Process;
use crate::report::{Row, Target, Unit};
use crate::reviews::{Dependent, Endpoint, Reviews};
use crate::site::Site;
use crate::stats::{Samples, turns};

/// The changes to other objects of the large kind, while the CPU time is counted.
const CHANGES: usize = 200;

#[derive(Clone, Copy, Eq, Hash, PartialEq)]
enum Arm {
    Large,
    Single,
    Control,
}

pub async fn measure(site: &Site, reviews: &Reviews, large: &Stage<'_>, rounds: usize) -> Result<Vec<Row>> {
    site.define("Single").await?;
    let single = Widgets::new(site, "Single").await?.add_marker("named").await?;
    let among_many = large.widgets.add_marker("named").await?;
    let (mut first, mut cpu, mut memory) = (Samples::new(), Samples::new(), Samples::new());
    for arm in turns(&[Arm::Large, Arm::Single, Arm::Control], rounds) {
        let replica = site.start_replica(&[])?;
        let process = Process(replica.pid());
        let validate = Endpoint::of_depgate(site, &replica, "/validate")?;
        let dependent = if arm == Arm::Large { &among_many } else { &single };
        // Opens the connection.
        reviews.allows(&validate, &Dependent { entries: String::new(), ..dependent.clone() }).await?;
        process.idle().await?;
        let (timer, started) = (process.cpu_timer()?, Instant::now());
        ensure!(reviews.allows(&validate, dependent).await?, "the first answer for {} is no", dependent.entries);
        first.add(arm, started.elapsed().as_secs_f64());
        large.change(CHANGES).await?;
        process.idle().await?;
        cpu.add(arm, timer.seconds()?);
        memory.add(arm, process.resident()?);
    }
    let row = |(measure, unit, samples): (&str, Unit, &Samples<Arm>)| {
        let of = |arm| samples.median(arm);
        let row = Row::new(format!("One named of {}: {measure}", large.widgets.count), unit, of(Arm::Large));
        row.beside("a kind with one", of(Arm::Single))
            .control(of(Arm::Control) / of(Arm::Single))
            .target(Target::Within(2.0))
    };
    Ok([("first answer", Unit::Seconds, &first), ("CPU", Unit::Seconds, &cpu), ("memory", Unit::Bytes, &memory)]
        .map(row)
        .into())
}
