//! One commit through a chain of Kustomizations, under Flux's real controllers.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use depgate_testbed::gitops::{Flux, Forge, Repository};
use serde_json::{Value, json};

use crate::report::{Row, Table, Target, Unit};
use crate::site::Site;
use crate::stats::percentile;
use crate::{Settings, objects};

const POLL_PERIOD: Duration = Duration::from_millis(20);
/// Flux's default is to look at a dependency again after 30 s.
const LINK_LIMIT: Duration = Duration::from_secs(120);
const FASTEST: [&str; 2] = ["--requeue-dependency=100ms", "--concurrent=10"];

pub async fn measure(site: &Site, settings: &Settings) -> Result<Table> {
    let (length, rounds) = settings.size((10, 3), (3, 1));
    let forge = Forge::start(&site.plane, &settings.controllers)?;
    let mut flux = Flux::start(&site.plane, &settings.controllers, &forge)?;
    let gated = Chain::install(site, &forge, "depgate", length).await?;
    let own = Chain::install(site, &forge, "flux", length).await?;
    gated
        .link_with(|earlier| json!({"metadata": {"annotations": {"depends-on": earlier, "depends-on/when": "sync"}}}))
        .await?;
    own.link_with(|earlier| json!({"spec": {"dependsOn": [{"name": earlier}]}})).await?;

    let (gated_time, default_time) = (gated.median(2, rounds).await?, own.median(2, 1).await?);
    flux.restart(&FASTEST)?;
    // The first commit after a restart shares the controller with its own start.
    own.time(3).await?;
    let fastest_time = own.median(4, rounds).await?;
    let row = || Row::new(format!("Chain of {length} Kustomizations"), Unit::Seconds, gated_time);
    Ok(Table {
        rows: vec![
            row().beside("`dependsOn` at its defaults", default_time).target(Target::Within(0.2)),
            row().beside(format!("`dependsOn` with {}", FASTEST.join(" ")), fastest_time),
        ],
        note: format!("The median of {rounds} commits, and one commit at Flux's defaults."),
    })
}

struct Chain<'a> {
    site: &'a Site,
    namespace: &'a str,
    repository: Repository,
    length: usize,
}

fn name_of(link: usize) -> String {
    format!("link-{link:02}")
}

impl<'a> Chain<'a> {
    /// The links are put in order only afterwards, which spares the first commit its waits.
    async fn install(site: &'a Site, forge: &Forge, namespace: &'a str, length: usize) -> Result<Self> {
        site.namespace(namespace).await?;
        let chain = Self { site, namespace, repository: forge.repository(namespace)?, length };
        let revision = chain.commit(1)?;
        let spec = json!({"url": chain.repository.url, "ref": {"branch": "main"}, "interval": "1h"});
        chain.create("source", "GitRepository", "gitrepositories", "repository", spec).await?;
        for link in 0..length {
            let source = json!({"kind": "GitRepository", "name": "repository"});
            let spec = json!({"sourceRef": source, "path": name_of(link), "targetNamespace": namespace, "interval": "1h", "prune": true});
            chain.create("kustomize", "Kustomization", "kustomizations", &name_of(link), spec).await?;
        }
        for link in 0..length {
            chain.wait_at(link, &revision).await?;
        }
        Ok(chain)
    }

    fn path(&self, group: &str, rest: &str) -> String {
        format!("/apis/{group}.toolkit.fluxcd.io/v1/namespaces/{}/{rest}", self.namespace)
    }

    async fn create(&self, group: &str, kind: &str, plural: &str, name: &str, spec: Value) -> Result<()> {
        let api_version = format!("{group}.toolkit.fluxcd.io/v1");
        let object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec});
        self.site.api.post(&self.path(group, plural), object).await.map(drop)
    }

    async fn link_with(&self, patch: impl Fn(String) -> Value) -> Result<()> {
        for link in 1..self.length {
            let path = self.path("kustomize", &format!("kustomizations/{}", name_of(link)));
            self.site.api.patch(&path, patch(name_of(link - 1))).await?;
            self.wait_at(link, "").await?;
        }
        Ok(())
    }

    fn commit(&self, version: usize) -> Result<String> {
        for name in (0..self.length).map(name_of) {
            let data = json!({"version": version.to_string()});
            let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data});
            self.repository.write(&format!("{name}/map.yaml"), &map.to_string())?;
        }
        self.repository.commit()
    }

    async fn wait_at(&self, link: usize, revision: &str) -> Result<()> {
        let (path, started) = (self.path("kustomize", &format!("kustomizations/{}", name_of(link))), Instant::now());
        loop {
            let found = self.site.api.read(&path).await?;
            let is_applied = found["status"]["lastAppliedRevision"].as_str().is_some_and(|it| it.ends_with(revision));
            if is_applied
                && objects::is_ready(&found)
                && found["status"]["observedGeneration"] == found["metadata"]["generation"]
            {
                return Ok(());
            }
            ensure!(started.elapsed() < LINK_LIMIT, "{path} has not applied {revision}: {}", found["status"]);
            tokio::time::sleep(POLL_PERIOD).await;
        }
    }

    async fn median(&self, first_version: usize, rounds: usize) -> Result<f64> {
        let mut times = Vec::new();
        for version in first_version..first_version + rounds {
            times.push(self.time(version).await?);
        }
        Ok(percentile(&times, 50))
    }

    /// From the request to fetch a commit until the last link has applied it.
    async fn time(&self, version: usize) -> Result<f64> {
        let (revision, started) = (self.commit(version)?, Instant::now());
        let request = json!({"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": revision}}});
        self.site.api.patch(&self.path("source", "gitrepositories/repository"), request).await?;
        for link in 0..self.length {
            self.wait_at(link, &revision).await?;
        }
        let seconds = started.elapsed().as_secs_f64();

        let mut versions = Vec::new();
        for name in (0..self.length).map(name_of) {
            let map = self.site.api.read(&format!("/api/v1/namespaces/{}/configmaps/{name}", self.namespace)).await?;
            ensure!(map["data"]["version"] == version.to_string().as_str(), "{name} is not at version {version}");
            versions.push(objects::version(&map["metadata"])?);
        }
        ensure!(versions.is_sorted(), "the links in {} did not take version {version} in order", self.namespace);
        Ok(seconds)
    }
}
