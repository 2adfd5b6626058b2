//! What depgate asks of the API server while many pods are parked and nothing changes.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::Settings;
use crate::parked::{DEPENDENCY, Parkable, make_ready, park, watch_events};
use crate::report::{Row, Table, Target, Unit};
use crate::site::Site;

const NAMESPACES: usize = 20;
/// Longer than a watch lasts, so that each is renewed.
const WINDOW: Duration = Duration::from_secs(70);

pub async fn measure(site: &Site, settings: &Settings) -> Result<Table> {
    let (each, window) = settings.size((500, WINDOW), (10, Duration::from_secs(5)));
    for index in 0..NAMESPACES {
        park(site, Parkable::Pod, &format!("team-{index}"), each).await?;
    }
    site.process().idle().await?;

    let (earlier, cpu) = (site.audit_log().requests()?.len(), site.process().cpu_timer()?);
    tokio::time::sleep(window).await;
    let (cpu, resident) = (cpu.seconds()?, site.process().resident()?);
    let requests = site.audit_log().requests()?.split_off(earlier);

    let parked = NAMESPACES * each;
    let counted = site.depgate.metric("parked_objects", "waiting")?;
    ensure!(counted == parked as f64, "depgate tends {counted} parked pods, not {parked}");
    // It was waiting, not stuck.
    make_ready(site, "team-0", DEPENDENCY).await?;
    watch_events(site, "team-0", "Released").await?.count(each).await?;

    let mut counts: BTreeMap<(&str, &str), usize> = BTreeMap::new();
    for request in &requests {
        *counts.entry((&request.verb, request.resource())).or_default() += 1;
    }
    let watches = requests.iter().filter(|request| request.verb == "watch").count();
    let leases = requests.iter().filter(|request| request.verb != "watch" && request.resource() == "leases").count();
    ensure!(leases > 0, "the audit log has none of depgate's requests");
    ensure!(watches > 0 || settings.quick, "no watch was renewed in {window:?}; lengthen the window");
    let others = (requests.len() - watches - leases) as f64;
    let rows = vec![
        Row::new("Requests but watches and the Lease", Unit::Count, others).target(Target::AtMost(0.0)),
        Row::new("Watches renewed", Unit::Count, watches as f64),
        Row::new("Requests for the Lease", Unit::Count, leases as f64),
        Row::new("CPU per second", Unit::Seconds, cpu / window.as_secs_f64()),
        Row::new("Resident memory", Unit::Bytes, resident),
    ];
    let counts: Vec<String> =
        counts.iter().map(|((verb, resource), count)| format!("{verb} {resource} {count}")).collect();
    Ok(Table { rows, note: format!("{parked} parked Pods for {window:?}. All requests: {}.", counts.join(", ")) })
}
