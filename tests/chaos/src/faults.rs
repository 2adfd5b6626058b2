//! The faults. Each strikes, lasts for a while and is undone, except that stalled connections stay silent.

use std::ops::RangeInclusive;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use depgate_e2e::deploy::OWN_NAMESPACE;
use depgate_testbed::{Proxy, wait_for};
use fastrand::Rng;
use serde_json::json;

use crate::model::{GATED, Key, Kind, Revision};
use crate::plan::namespace;
use crate::site::{Site, crd_path, side_by_side};

/// How long a fault lasts, before what it takes to undo it.
const DWELL: Duration = Duration::from_millis(1500);
/// How long after an outage a pod that was asked for during it may still be stored.
const STORE_DELAY: Duration = Duration::from_secs(1);
/// Between a list and its watch, this leaves time for a compaction.
const REQUEST_DELAY: Duration = Duration::from_millis(250);
const COMPACTION_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_COMPACTION: Duration = Duration::from_secs(8);
/// Of workloads whose update is parked, and as many of released ones.
const PODS_LOST_IN_AN_OUTAGE: [(Kind, usize); 3] =
    [(Kind::Deployment, 2), (Kind::StatefulSet, 1), (Kind::DaemonSet, 1)];
/// The API server's words for 410 on a watch.
const EXPIRED: &str = "too old";

/// What can go wrong.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, clap::ValueEnum)]
pub enum Fault {
    /// SIGKILL for the replica that does not lead
    KillFollower,
    /// SIGKILL for the leader; one time in four it stays down until the other leads
    KillLeader,
    /// SIGKILL for both, while pods of released workloads and of parked updates are replaced
    KillBoth,
    /// SIGKILL for the API server, and a new start
    RestartApiServer,
    /// etcd is compacted while the replicas' watches are cut, and while they open again
    Compact,
    /// Connections to the API server are closed and refused
    Cut,
    /// Open connections to the API server go silent for good
    Stall,
    /// depgate's role bindings are deleted, and made again
    RevokeRbac,
    /// A CRD is deleted with its objects, and made again
    DeleteCrd,
}

impl Fault {
    /// About how long it takes with its undoing. The writes of its slice are spread over that.
    pub(crate) fn usual_length(self) -> Duration {
        Duration::from_secs(match self {
            Self::RestartApiServer => 6,
            Self::Stall => 4,
            Self::KillBoth | Self::Compact => 3,
            _ => 2,
        })
    }
}

/// `count` faults: all of `kinds` in a random order, again and again.
pub fn deal(rng: &mut Rng, kinds: &[Fault], count: usize) -> Vec<Fault> {
    let mut faults: Vec<Fault> = kinds.iter().copied().cycle().take(count.next_multiple_of(kinds.len())).collect();
    faults.chunks_mut(kinds.len()).for_each(|deck| rng.shuffle(deck));
    faults.truncate(count);
    faults
}

/// Makes faults happen, and keeps a log of them.
pub struct Saboteur {
    rng: Rng,
    /// Each fault, with the revision just before it.
    pub struck: Vec<(Fault, Revision)>,
    /// When a call to the pod webhook could fail because a replica was killed.
    pub outages: Vec<RangeInclusive<Revision>>,
    /// The pods that it has deleted, each with the revisions between which it did.
    pub deleted_pods: Vec<(Key, RangeInclusive<Revision>)>,
}

impl Saboteur {
    pub fn new(rng: Rng) -> Self {
        Self { rng, struck: Vec::new(), outages: Vec::new(), deleted_pods: Vec::new() }
    }

    pub fn strike(&mut self, site: &mut Site, fault: Fault) -> Result<()> {
        let earlier = self.struck.iter().filter(|(each, _)| *each == fault).count();
        let leader = site.leader()?;
        let some = [vec![leader], vec![1 - leader], vec![0, 1], vec![0, 1]][self.rng.usize(..4)].clone();
        let start = site.revision()?;
        self.struck.push((fault, start));
        match fault {
            Fault::KillFollower | Fault::KillLeader => {
                let victim = if fault == Fault::KillLeader { leader } else { 1 - leader };
                site.replicas[victim].depgate.kill();
                sleep(DWELL);
                // Only the calls under way are lost: the other replica takes the rest.
                self.outages.push(start..=site.revision()?);
                if fault == Fault::KillLeader && earlier % 4 == 1 {
                    wait_for("the other replica to lead", || site.leader().ok().filter(|leader| *leader != victim))?;
                }
                site.replicas[victim].depgate.restart()?;
            }
            Fault::KillBoth => {
                self.deleted_pods.extend(kill_both(site)?);
                self.outages.push(start..=site.revision()?);
            }
            Fault::RestartApiServer => site.plane.restart_api_server()?,
            Fault::Compact => compact(site)?,
            Fault::Cut => cut(site, &some, DWELL),
            Fault::Stall => proxies(site, &some).for_each(Proxy::stall),
            Fault::RevokeRbac => revoke_rbac(site, self.rng.bool(), if self.rng.bool() { &some } else { &[] })?,
            Fault::DeleteCrd => delete_crd(site)?,
        }
        Ok(())
    }
}

/// How many of the replicas' watches were answered with 410.
pub fn expired_watches(site: &Site) -> usize {
    site.replicas.iter().map(|replica| replica.depgate.log().matches(EXPIRED).count()).sum()
}

fn proxies<'a>(site: &'a Site, replicas: &'a [usize]) -> impl Iterator<Item = &'a Proxy> {
    replicas.iter().map(|index| &site.replicas[*index].proxy)
}

fn cut(site: &Site, replicas: &[usize], duration: Duration) {
    proxies(site, replicas).for_each(Proxy::cut);
    sleep(duration);
    proxies(site, replicas).for_each(Proxy::mend);
}

fn kill_both(site: &mut Site) -> Result<Vec<(Key, RangeInclusive<Revision>)>> {
    site.replicas.iter_mut().for_each(|replica| replica.depgate.kill());
    // Their replacements have to be made without depgate, and at the version that serves.
    let mut deleted = Vec::new();
    for (is_parked, (kind, count)) in
        [true, false].into_iter().flat_map(|it| PODS_LOST_IN_AN_OUTAGE.map(|lost| (it, lost)))
    {
        let pods = site.history()?.serving_pods_of(kind, is_parked);
        for pod in pods.into_iter().take(count) {
            let before = site.revision()?;
            site.delete(&pod.path())?;
            deleted.push((pod, before..=site.revision()?));
        }
    }
    site.delete(&format!("{}?labelSelector={GATED}", Kind::Pod.path(&namespace(0))))?;
    sleep(DWELL);
    site.balancer.start_over();
    side_by_side(&mut site.replicas, |replica| replica.depgate.restart())?;
    sleep(STORE_DELAY);
    Ok(deleted)
}

/// Closes the connections that a stall has left silent, and lets the watches open again.
pub fn heal(site: &Site) {
    cut(site, &[0, 1], COMPACTION_PAUSE);
    site.let_watches_recover();
}

/// A watch that keeps up never feels a compaction, so it is cut first. It then resumes, or lists again, too slowly.
fn compact(site: &mut Site) -> Result<()> {
    let (both, expired, began) = ([0, 1], expired_watches(site), Instant::now());
    proxies(site, &both).for_each(|proxy| proxy.delay_requests(REQUEST_DELAY));
    proxies(site, &both).for_each(Proxy::cut);
    while began.elapsed() < DWELL || expired_watches(site) == expired && began.elapsed() < LONGEST_COMPACTION {
        let now = site.runtime.block_on(site.etcd.tick())?;
        drop(site.recorder.up_to(now)?);
        site.runtime.block_on(site.etcd.compact(now))?;
        sleep(COMPACTION_PAUSE);
        proxies(site, &both).for_each(Proxy::mend);
    }
    proxies(site, &both).for_each(|proxy| proxy.delay_requests(Duration::ZERO));
    Ok(())
}

/// An open watch outlives its permission, so the connections of `reconnecting` are closed too.
fn revoke_rbac(site: &Site, revokes_all: bool, reconnecting: &[usize]) -> Result<()> {
    let paths = [
        "clusterrolebindings/depgate-objects".to_owned(),
        "clusterrolebindings/depgate-server".to_owned(),
        format!("namespaces/{OWN_NAMESPACE}/rolebindings/depgate"),
    ];
    let mut revoked = Vec::new();
    for path in &paths[..if revokes_all { paths.len() } else { 1 }] {
        let path = format!("/apis/rbac.authorization.k8s.io/v1/{path}");
        let mut binding = site.get(&path)?.with_context(|| format!("the chart has no {path}"))?;
        binding["metadata"] = json!({"name": binding["metadata"]["name"]});
        site.delete(&path)?;
        revoked.push((path, binding));
    }
    cut(site, reconnecting, COMPACTION_PAUSE);
    sleep(DWELL);
    revoked.iter().try_for_each(|(path, binding)| site.apply(path, binding))
}

fn delete_crd(site: &Site) -> Result<()> {
    let path = crd_path(Kind::Gizmo);
    site.delete(&path)?;
    let is_gone = || {
        // A create that was in a webhook lands behind the API server's sweep, and the next is a minute away.
        let left = site.get(&format!("/apis/{}/gizmos", Kind::Gizmo.api_version()))?.unwrap_or_default();
        if let Some(namespace) = left["items"][0]["metadata"]["namespace"].as_str() {
            site.delete(&Kind::Gizmo.path(namespace))?;
        }
        anyhow::Ok(site.get(&path)?.is_none().then_some(()))
    };
    wait_for("the CRD to go", || is_gone().transpose())??;
    sleep(DWELL / 2);
    site.install(Kind::Gizmo)?;
    site.clients.crd_restored.send_replace(());
    Ok(())
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;

    use super::*;

    #[test]
    fn every_kind_is_dealt_before_any_comes_again() {
        let kinds = Fault::value_variants();
        let mut faults = deal(&mut Rng::with_seed(1), kinds, kinds.len() + 2);
        assert_eq!(faults.len(), kinds.len() + 2);
        faults[..kinds.len()].sort();
        assert_eq!(&faults[..kinds.len()], kinds);
    }
}
