//! What depgate costs a write outside the namespaces that `namespaceLabels` selects.
//!
//! The baseline is a cluster with no webhook configuration at all, so the arms take turns by stretches of writes.

use anyhow::{Result, ensure};
use http::Method;
use serde_json::json;

use super::unannotated::{EXISTING, WRITES, time};
use crate::client::JSON;
use crate::report::{Row, Table, Target, Unit};
use crate::site::Site;
use crate::stats::{Samples, turns};
use crate::wait::until;
use crate::webhooks::CONFIGURATIONS;
use crate::{Settings, objects};

const INSIDE: &str = "inside";
const OUTSIDE: &str = "outside";
const WARM_UP_WRITES: usize = 3;
const WRITES_PER_STRETCH: usize = 20;

#[derive(Clone, Copy, Eq, Hash, PartialEq)]
enum Arm {
    Installed,
    Absent,
    Control,
}

pub async fn measure(site: &Site, settings: &Settings) -> Result<Table> {
    for namespace in [INSIDE, OUTSIDE] {
        site.namespace(namespace).await?;
    }
    site.api.post(&objects::config_maps(OUTSIDE), objects::config_map(EXISTING)).await?;
    let label = json!({"metadata": {"labels": {"depgate": "enabled"}}});
    site.api.patch(&format!("/api/v1/namespaces/{INSIDE}"), label).await?;
    site.configure("namespaceLabels: {depgate: enabled}")?;
    until("the setting to take effect", async || Ok(!is_called(site, OUTSIDE).await?)).await?;
    let mut configurations = Vec::new();
    for (collection, name) in CONFIGURATIONS {
        let mut configuration = site.api.read(&format!("{collection}/{name}")).await?;
        configuration["metadata"] = json!({"name": name});
        configurations.push((collection, name, configuration));
    }

    let (rounds, mut samples, mut is_installed, mut turn) = (settings.size(60, 3), Samples::new(), true, 0);
    for arm in turns(&[Arm::Installed, Arm::Absent, Arm::Control], rounds) {
        if is_installed != (arm == Arm::Installed) {
            is_installed = !is_installed;
            for (collection, name, configuration) in &configurations {
                match is_installed {
                    true => site.api.post(collection, configuration).await?,
                    false => {
                        site.api.send(Method::DELETE, &format!("{collection}/{name}"), JSON, String::new()).await?
                    }
                };
            }
        }
        until("the API server to follow", async || Ok(is_called(site, INSIDE).await? == is_installed)).await?;
        for number in 0..WARM_UP_WRITES + WRITES_PER_STRETCH {
            for (write, _) in WRITES {
                turn += 1;
                let seconds = time(site, (write, OUTSIDE), turn).await?;
                (number >= WARM_UP_WRITES).then(|| samples.add((write, arm), seconds));
            }
        }
    }
    ensure!(!is_called(site, OUTSIDE).await?, "depgate is called outside the labelled namespace");
    let row = |(write, name)| {
        let of = |arm| samples.median((write, arm));
        let row = Row::new(format!("{name} p50"), Unit::Seconds, of(Arm::Installed));
        row.beside("no webhook", of(Arm::Absent))
            .control(of(Arm::Control) / of(Arm::Absent))
            .target(Target::Within(1.02))
    };
    Ok(Table {
        rows: WRITES.map(row).into(),
        note: format!("{rounds} stretches of {WRITES_PER_STRETCH} writes of each sort."),
    })
}

/// By the dry run of a create that depgate refuses.
async fn is_called(site: &Site, namespace: &str) -> Result<bool> {
    let path = format!("{}?dryRun=All", objects::config_maps(namespace));
    match site.api.post(&path, objects::after(objects::config_map("probe"), "a/b/c/d/e")).await {
        Err(error) if format!("{error:#}").contains("depends-on.depgate") => Ok(true),
        answer => answer.map(|_| false),
    }
}
