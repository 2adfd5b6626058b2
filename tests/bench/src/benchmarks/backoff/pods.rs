//! Follows the pods with one watch for the whole run, so that none comes and goes unseen.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use tokio::time::{timeout, timeout_at};

use super::workloads::{NAMESPACE, NEW, Workload};
use crate::client::{JSON, Watch};
use crate::objects;
use crate::site::Site;
use crate::wait::in_time;

/// The API server would end a watch within the hour.
const WATCH_MARGIN: Duration = Duration::from_secs(4 * 3600);

#[derive(Clone)]
struct Pod {
    name: String,
    workload: String,
    is_new: bool,
    is_ready: bool,
    /// It is being deleted, or is gone.
    is_leaving: bool,
}

pub struct Pods {
    watch: Watch,
    present: HashMap<String, Pod>,
    /// Until this is set, a pod of a new version is an error.
    pub may_be_new: bool,
}

impl Pods {
    /// For a run that waits for `wait`.
    pub async fn follow(site: &Site, wait: Duration) -> Result<Self> {
        let limit = format!("timeoutSeconds={}", (wait + WATCH_MARGIN).as_secs());
        let watch = site.api.watch(&objects::pods(NAMESPACE), &limit, JSON).await?;
        Ok(Self { watch, present: HashMap::new(), may_be_new: false })
    }

    /// Sleeps, and fails if a pod is deleted meanwhile.
    pub async fn stay(&mut self, wait: Duration) -> Result<()> {
        let end = tokio::time::Instant::now() + wait;
        while let Ok(pod) = timeout_at(end, self.next()).await {
            let pod = pod?;
            ensure!(!pod.is_leaving, "pod {} was deleted while its workload's update was parked", pod.name);
        }
        Ok(())
    }

    /// Waits until every pod is ready, and none is on its way out.
    pub async fn settle(&mut self) -> Result<()> {
        let is_calm = |pods: &Self| pods.present.values().all(|pod| pod.is_ready && !pod.is_leaving);
        in_time("the pods to settle", self.until(is_calm)).await
    }

    /// Waits until each workload has all its pods, at the new version or at the old.
    pub async fn rolled_out(&mut self, workloads: &[Workload], is_new: bool) -> Result<()> {
        for workload in workloads {
            let name = workload.name();
            let is_done = |pods: &Self| pods.count(&name, is_new) == workload.size();
            in_time(&format!("the pods of {name}"), self.until(is_done)).await?;
        }
        self.settle().await
    }

    /// Whether a workload gets to `count` pods of its old version within `patience`.
    pub async fn reach(&mut self, workload: Workload, count: usize, patience: Duration) -> Result<bool> {
        let name = workload.name();
        match timeout(patience, self.until(|pods| pods.count(&name, false) == count)).await {
            Ok(outcome) => outcome.map(|()| true),
            Err(_) => Ok(false),
        }
    }

    /// The seconds from `started` until each workload has made a new pod or deleted an old one.
    pub async fn first_steps(
        &mut self,
        workloads: &[Workload],
        started: Instant,
        patience: Duration,
    ) -> Result<Vec<f64>> {
        let names: Vec<String> = workloads.iter().map(|workload| workload.name()).collect();
        let mut steps: Vec<Option<f64>> = vec![None; names.len()];
        while let Some(late) = steps.iter().position(Option::is_none) {
            let Ok(pod) = timeout_at((started + patience).into(), self.next()).await else {
                bail!("the rollout of {} has not begun in {patience:?}", names[late]);
            };
            let pod = pod?;
            let index = names.iter().position(|name| *name == pod.workload);
            if let Some(index) = index.filter(|_| pod.is_new || pod.is_leaving) {
                steps[index].get_or_insert(started.elapsed().as_secs_f64());
            }
        }
        Ok(steps.into_iter().flatten().collect())
    }

    fn count(&self, workload: &str, is_new: bool) -> usize {
        self.present.values().filter(|pod| pod.workload == workload && pod.is_new == is_new && !pod.is_leaving).count()
    }

    async fn until(&mut self, check: impl Fn(&Self) -> bool) -> Result<()> {
        while !check(self) {
            self.next().await?;
        }
        Ok(())
    }

    /// The next pod that changes.
    async fn next(&mut self) -> Result<Pod> {
        let event = self.watch.next().await?;
        let (metadata, is_gone) = (&event["object"]["metadata"], event["type"] == "DELETED");
        let pod = Pod {
            name: metadata["name"].as_str().context("a pod has no name")?.to_owned(),
            workload: metadata["labels"]["workload"].as_str().context("a pod has no workload")?.to_owned(),
            is_new: metadata["labels"]["version"] == NEW,
            is_ready: objects::is_ready(&event["object"]),
            is_leaving: is_gone || !metadata["deletionTimestamp"].is_null(),
        };
        ensure!(
            self.may_be_new || !pod.is_new,
            "pod {} has the new version, and its dependency is not ready",
            pod.name
        );
        if is_gone {
            self.present.remove(&pod.name);
        } else {
            self.present.insert(pod.name.clone(), pod.clone());
        }
        Ok(pod)
    }
}
