//! What one review costs the server, with three ready dependencies and no confirming read.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::report::{Row, Table, Target, Unit};
use crate::reviews::{Dependent, Endpoint, Reviews};
use crate::servers::{NAMES_EXIST, READINESS, Server, Store};
use crate::site::Site;
use crate::stats::{Samples, turns};
use crate::wait::until;
use crate::{Settings, objects};

const NAMESPACE: &str = "shop";
const READY: [&str; 3] = ["db", "cache", "queue"];
const UNREADY: &str = "search";
const CONNECTIONS: usize = 8;
const STRETCH: Duration = Duration::from_millis(400);

#[derive(Clone, Copy, Eq, Hash, PartialEq)]
enum Arm {
    Mutate,
    Validate,
    /// `/validate` with an empty `depends-on`: what reading the review costs, before any dependency.
    NoEntries,
    Opa,
    OpaNames,
    Empty,
    Control,
}

pub async fn measure(site: &Site, settings: &Settings) -> Result<Table> {
    let (opa, empty) = (Server::opa(site, Store::Fast, READINESS).await?, Server::empty_handler(site, settings).await?);
    let opa_names = Server::opa(site, Store::Fast, NAMES_EXIST).await?;
    create_dependencies(site, [&opa, &opa_names]).await?;
    let reviews = Reviews::new(site).await?;
    let mutate = Endpoint::of_depgate(site, &site.depgate, "/mutate")?;
    let validate = Endpoint::of_depgate(site, &site.depgate, "/validate")?;
    let (policy, names) = (opa.endpoint(site, "/")?, opa_names.endpoint(site, "/")?);
    let (baseline, control) = (empty.endpoint(site, "/validate")?, empty.endpoint(site, "/validate")?);

    let (met, unmet) = (depending_on(READY), depending_on([READY[0], READY[1], UNREADY]));
    until("depgate to see the dependencies", async || reviews.allows(&validate, &met).await).await?;
    ensure!(!reviews.allows(&validate, &unmet).await?, "depgate allows a review with an unready dependency");
    ensure!(!reviews.allows(&policy, &unmet).await?, "OPA allows a review with an unready dependency");
    ensure!(!reviews.allows(&names, &depending_on(["absent"; 3])).await?, "OPA allows an absent dependency");
    ensure!(reviews.ask(&mutate, &unmet).await?.patch.is_some(), "depgate does not park on an unready dependency");

    let free = Dependent { entries: String::new(), ..met.clone() };
    let arms = [
        (Arm::Mutate, &mutate, &met),
        (Arm::Validate, &validate, &met),
        (Arm::NoEntries, &validate, &free),
        (Arm::Opa, &policy, &met),
        (Arm::OpaNames, &names, &met),
        (Arm::Empty, &baseline, &met),
        (Arm::Control, &control, &met),
    ];
    let load = async |endpoint, dependent: &Dependent| {
        reviews.load(endpoint, CONNECTIONS, STRETCH, |_| dependent.clone()).await
    };
    for (_, endpoint, dependent) in arms {
        load(endpoint, dependent).await?;
    }
    let rounds = settings.size(10, 2);
    let (mut cpu, mut rates, mut latencies) = (Samples::new(), Samples::new(), Samples::new());
    for (arm, endpoint, dependent) in turns(&arms, rounds) {
        let load = load(endpoint, dependent).await?;
        cpu.add(arm, load.cpu_per_review);
        rates.add(arm, load.rate);
        load.latencies.into_iter().for_each(|latency| latencies.add(arm, latency));
    }

    let mut rows = Vec::new();
    for (measure, unit, samples, percent, targets) in [
        ("CPU per review", Unit::Seconds, &cpu, 50, [0.2, 2.0, 0.15].map(|ratio| Some(Target::Within(ratio)))),
        ("Rate", Unit::PerSecond, &rates, 50, [None; 3]),
        ("Latency p99", Unit::Seconds, &latencies, 99, [None; 3]),
    ] {
        let of = |arm| samples.percentile(arm, percent);
        for (path, arm) in [("/mutate", Arm::Mutate), ("/validate", Arm::Validate)] {
            let row = || Row::new(format!("{measure}, `{path}`"), unit, of(arm));
            let noise = of(Arm::Control) / of(Arm::Empty);
            rows.push(row().beside("OPA", of(Arm::Opa)).target(targets[0]));
            rows.push(row().beside("OPA, names only", of(Arm::OpaNames)).target(targets[2]));
            rows.push(row().beside("empty handler", of(Arm::Empty)).control(noise).target(targets[1]));
        }
    }
    let floor = Row::new("CPU per review, `/validate` with no entries", Unit::Seconds, cpu.median(Arm::NoEntries));
    rows.push(floor.beside("empty handler", cpu.median(Arm::Empty)));
    let size = reviews.object_size;
    let note = format!("A Deployment of {size} bytes; {rounds} rounds of {STRETCH:?} on {CONNECTIONS} connections.");
    Ok(Table { rows, note })
}

fn depending_on(names: [&str; 3]) -> Dependent {
    Dependent { namespace: NAMESPACE.into(), entries: names.map(|name| format!("deployment/{name}")).join(", ") }
}

/// In the cluster, and from there in OPA.
async fn create_dependencies(site: &Site, opas: [&Server; 2]) -> Result<()> {
    let path = objects::deployments(NAMESPACE);
    site.namespace(NAMESPACE).await?;
    let mut unready = objects::deployment(UNREADY);
    unready["spec"]["template"]["spec"]["schedulerName"] = "nobody".into();
    site.api.post(&path, unready).await?;
    site.ready_deployments(NAMESPACE, &READY).await?;
    let mut stored = Vec::new();
    for name in READY.into_iter().chain([UNREADY]) {
        stored.push((name.to_owned(), site.api.read(&format!("{path}/{name}")).await?.to_string()));
    }
    for opa in opas {
        opa.load("deployments", NAMESPACE, &stored).await?;
    }
    Ok(())
}
