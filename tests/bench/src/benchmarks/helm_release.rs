//! Many creates at once that depend on one large Helm release.

use std::cell::Cell;
use std::fs;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::audit::Request;
use crate::report::{MIB, Row, Table, Target, Unit};
use crate::site::Site;
use crate::stats::percentile;
use crate::wait::concurrently;
use crate::{Settings, objects};

const NAMESPACE: &str = "shop";
const KINDS: [&str; 4] = ["ConfigMap", "Secret", "ServiceAccount", "PodTemplate"];

pub async fn measure(site: &Site, settings: &Settings) -> Result<Table> {
    let (members, creates) = settings.size((500, 200), (100, 40));
    site.namespace(NAMESPACE).await?;
    install(site, members)?;
    let create = async |name: String, entry: &str| {
        let started = Instant::now();
        site.api.post(&objects::config_maps(NAMESPACE), objects::after(objects::config_map(&name), entry)).await?;
        Ok(started.elapsed().as_secs_f64())
    };
    // Gives the time of the slowest create that names one object, beside the crowd.
    let crowd = async |name: &str, entry: &str| {
        let is_done = Cell::new(false);
        let all = async {
            let outcome =
                concurrently(creates, (0..creates).map(|number| create(format!("{name}-{number}"), entry))).await;
            is_done.set(true);
            outcome
        };
        let bystander = async {
            let mut times = Vec::new();
            while !is_done.get() {
                times.push(create(format!("beside-{name}-{}", times.len()), "configmap/member-0").await?);
            }
            Ok(percentile(&times, 100))
        };
        tokio::try_join!(all, bystander).map(|(_, slowest)| slowest)
    };

    site.process().reset_peak()?;
    let (earlier, started) = (site.audit_log().requests()?.len(), Instant::now());
    let slowest = crowd("large", "helm/large").await?;
    let (took, peak) = (started.elapsed(), site.process().peak()?);
    let requests = site.audit_log().requests()?;
    let is_read = |request: &&Request| ["get", "list"].contains(&request.verb.as_str());
    let reads = requests[earlier..].iter().filter(is_read).count();
    let beside_small = crowd("small", "configmap/member-0").await?;

    let rows = vec![
        Row::new("Resident memory, peak", Unit::Bytes, peak).target(Target::AtMost(64.0 * MIB)),
        Row::new(format!("Reads for all {creates} creates"), Unit::Count, reads as f64)
            .target(Target::AtMost((creates * (KINDS.len() + 1)) as f64)),
        Row::new("The slowest other create meanwhile", Unit::Seconds, slowest)
            .beside("as many creates that name one object", beside_small),
    ];
    Ok(Table { rows, note: format!("A release of {members} objects of {} kinds; {took:.1?} in all.", KINDS.len()) })
}

fn install(site: &Site, members: usize) -> Result<()> {
    let chart = site.file("chart");
    fs::create_dir_all(chart.join("templates"))?;
    fs::write(chart.join("Chart.yaml"), "{apiVersion: v2, name: large, version: 1.0.0}")?;
    let member = |number: usize| {
        let kind = KINDS[number % KINDS.len()];
        let template = if kind == "PodTemplate" { "template: {spec: {containers: [{name: a, image: a}]}}" } else { "" };
        format!("---\napiVersion: v1\nkind: {kind}\nmetadata: {{name: member-{number}}}\n{template}\n")
    };
    fs::write(chart.join("templates/members.yaml"), (0..members).map(member).collect::<String>())?;
    let output = site.plane.command("helm3").args(["install", "large", "-n", NAMESPACE]).arg(chart).output()?;
    ensure!(output.status.success(), "helm install: {}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}
