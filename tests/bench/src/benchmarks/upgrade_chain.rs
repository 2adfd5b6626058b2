//! One upgrade of a chain of Deployments, from the first write until the last has rolled out.

use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::client::JSON;
use crate::report::{Row, Table, Target, Unit};
use crate::site::Site;
use crate::stats::percentile;
use crate::{Settings, objects};

/// How long a new pod takes to count as available. The stand-in node itself takes no time.
const STARTS: [(u32, &str); 2] = [(1, "pods that take 1 s"), (0, "pods that take no time")];

struct Chain<'a> {
    site: &'a Site,
    path: String,
    length: usize,
    has_entries: bool,
}

pub async fn measure(site: &Site, settings: &Settings) -> Result<Table> {
    let (length, rounds) = settings.size((10, 3), (4, 1));
    let mut rows = Vec::new();
    for (seconds, words) in STARTS {
        let mut chains = Vec::new();
        for (name, has_entries) in [("ordered", true), ("by-hand", false), ("control", false)] {
            let namespace = format!("{name}-{seconds}");
            site.namespace(&namespace).await?;
            let chain = Chain { site, path: objects::deployments(&namespace), length, has_entries };
            chain.install(seconds).await?;
            chains.push((chain, Vec::new()));
        }
        for round in 1..=rounds {
            for (chain, times) in &mut chains {
                times.push(chain.upgrade(round).await?);
            }
        }
        let [ordered, by_hand, control] = [0, 1, 2].map(|arm| percentile(&chains[arm].1, 50));
        let row = Row::new(format!("Upgrade of a chain of {length} Deployments, {words}"), Unit::Seconds, ordered);
        rows.push(row.beside("by hand, in order", by_hand).control(control / by_hand).target(Target::Within(1.2)));
    }
    Ok(Table { rows, note: format!("The median of {rounds} upgrades. By hand, a watch tells when to send the next.") })
}

impl Chain<'_> {
    async fn install(&self, start_seconds: u32) -> Result<()> {
        for link in 0..self.length {
            let mut deployment = objects::deployment(&format!("link-{link}"));
            deployment["spec"]["minReadySeconds"] = start_seconds.into();
            deployment["spec"]["replicas"] = 1.into();
            deployment["spec"]["template"]["metadata"]["annotations"]["round"] = "0".into();
            if self.has_entries && link > 0 {
                deployment = objects::after(deployment, &format!("deployment/link-{}", link - 1));
            }
            self.site.api.post(&format!("{}?fieldManager=applier", self.path), deployment).await?;
        }
        for link in 0..self.length {
            self.rolled_out(link, 0).await?;
        }
        Ok(())
    }

    async fn upgrade(&self, round: usize) -> Result<f64> {
        let change = json!({"spec": {"template": {"metadata": {"annotations": {"round": round.to_string()}}}}});
        let started = Instant::now();
        for step in 0..self.length {
            let link = if self.has_entries { self.length - 1 - step } else { step };
            self.site.api.patch(&format!("{}/link-{link}?fieldManager=applier", self.path), &change).await?;
            if !self.has_entries {
                self.rolled_out(link, round).await?;
            }
        }
        self.rolled_out(self.length - 1, round).await?;
        let seconds = started.elapsed().as_secs_f64();
        let all = self.site.api.read(&self.path).await?;
        ensure!(all["items"].as_array().into_iter().flatten().all(|it| is_at(it, round)), "the last link came early");
        Ok(seconds)
    }

    async fn rolled_out(&self, link: usize, round: usize) -> Result<()> {
        let mut watch =
            self.site.api.watch(&self.path, &format!("fieldSelector=metadata.name%3Dlink-{link}"), JSON).await?;
        watch.find(|event| is_at(&event["object"], round)).await
    }
}

fn is_at(deployment: &Value, round: usize) -> bool {
    let status = &deployment["status"];
    deployment["spec"]["template"]["metadata"]["annotations"]["round"] == round.to_string().as_str()
        && status["observedGeneration"] == deployment["metadata"]["generation"]
        && ["replicas", "updatedReplicas", "availableReplicas"].iter().all(|count| status[count] == 1)
}
