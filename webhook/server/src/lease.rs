//! Elects, by a Lease, the one replica that runs the controller.
//!
//! No clock is compared with another's: a Lease has run out once this replica has seen it unchanged for its duration.

use std::net::SocketAddr;
use std::time::Duration;

use depgate_cluster::api::Api;
use depgate_cluster::metrics::METRICS;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{ObjectMeta, PostParams};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::definitions::NAME;

const DURATION_SECONDS: u8 = 12;
/// A leader that has not renewed for this long stops, well before another may start.
const RENEW_DEADLINE: Duration = Duration::from_secs(8);
/// How often the leader renews, and the others look.
const PERIOD: Duration = Duration::from_secs(2);
/// Short enough for a second try within the deadline, if a connection has silently died.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);

/// When this process last saw the Lease taken or renewed, by any replica.
static LAST_RENEWAL: Mutex<Option<Instant>> = Mutex::new(None);

/// Whether no replica has renewed the Lease for so long that a leader would have stopped.
pub fn is_leaderless() -> bool {
    LAST_RENEWAL.lock().is_some_and(|renewed| renewed.elapsed() > RENEW_DEADLINE)
}

pub struct Candidate {
    api: Api,
    namespace: String,
    identity: String,
    /// The Lease as last read, and since when it has been so.
    seen: Option<(Lease, Instant)>,
    written: Option<Lease>,
}

impl Candidate {
    /// No two live processes share a host and an address, so a Lease in this name can be taken back at once.
    pub fn new(api: &Api, namespace: &str, address: SocketAddr) -> std::io::Result<Self> {
        let identity = format!("{}_{address}", hostname::get()?.display());
        Ok(Self { api: api.clone(), namespace: namespace.into(), identity, seen: None, written: None })
    }

    /// Runs `control` for each term as leader, with a token that ends the term. At `stop`, gives the Lease up.
    pub async fn run<F>(mut self, control: impl Fn(CancellationToken) -> F, stop: CancellationToken)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        *LAST_RENEWAL.lock() = Some(Instant::now());
        while let Some(won_at) = stop.run_until_cancelled(self.campaign()).await {
            tracing::info!(identity = self.identity, "leading");
            METRICS.leader.set(1);
            let deposed = stop.child_token();
            // A controller that fails ends its term, so this replica never holds the Lease without releasing.
            let (work, ends_term) = (control(deposed.clone()), deposed.clone().drop_guard());
            let term = tokio::spawn(async move {
                let _ends_term = ends_term;
                work.await;
            });
            deposed.run_until_cancelled(self.renew(won_at)).await;
            deposed.cancel();
            if let Err(error) = term.await {
                tracing::error!(%error, "the controller failed");
            }
            METRICS.leader.set(0);
            tracing::info!(identity = self.identity, "no longer leading");
        }
        if let Err(error) = self.api.by(Instant::now() + REQUEST_TIMEOUT, self.resign()).await {
            tracing::warn!(%error, "cannot give the Lease up; it will run out");
        }
    }

    /// Returns the time from which the Lease is this replica's.
    async fn campaign(&mut self) -> Instant {
        loop {
            let began = Instant::now();
            match self.api.clone().by(began + REQUEST_TIMEOUT, self.claim()).await {
                Ok(true) => return began,
                Ok(false) => {}
                Err(error) if error.is(409) => {}
                Err(error) => tracing::warn!(%error, "cannot take the Lease"),
            }
            sleep_until(began + PERIOD).await;
        }
    }

    /// Renews until the Lease is another's, or the deadline passes.
    async fn renew(&mut self, won_at: Instant) {
        let (mut began, mut deadline) = (won_at, won_at + RENEW_DEADLINE);
        loop {
            sleep_until(deadline.min(began + PERIOD)).await;
            began = Instant::now();
            if began >= deadline {
                return;
            }
            match self.api.clone().by(deadline.min(began + REQUEST_TIMEOUT), self.claim()).await {
                Ok(true) => deadline = began + RENEW_DEADLINE,
                Ok(false) => return,
                Err(error) => tracing::warn!(%error, "cannot renew the Lease"),
            }
        }
    }

    /// Takes or renews the Lease, unless another replica holds it.
    async fn claim(&mut self) -> kube::Result<bool> {
        // A renewal is one write, unless the Lease has changed since the last.
        if let Some(own) = self.written.take()
            && self.write(own).await.is_ok()
        {
            return Ok(true);
        }
        let Some(lease) = self.leases().get_opt(NAME).await? else {
            let metadata = ObjectMeta { name: Some(NAME.into()), ..ObjectMeta::default() };
            let lease = Lease { metadata, spec: Some(self.claimed(LeaseSpec::default())) };
            return self.leases().create(&PostParams::default(), &lease).await.map(|_| true);
        };
        let unchanged = self.seen.take().filter(|(seen, _)| seen.spec == lease.spec);
        let since = unchanged.map_or_else(Instant::now, |(_, since)| since);
        self.seen = Some((lease.clone(), since));
        *LAST_RENEWAL.lock() = Some(since);
        if !is_open_to(&self.identity, &lease.spec.clone().unwrap_or_default(), since.elapsed()) {
            return Ok(false);
        }
        self.write(lease).await.map(|()| true)
    }

    async fn write(&mut self, mut lease: Lease) -> kube::Result<()> {
        lease.spec = Some(self.claimed(lease.spec.take().unwrap_or_default()));
        self.written = Some(self.leases().replace(NAME, &PostParams::default(), &lease).await?);
        *LAST_RENEWAL.lock() = Some(Instant::now());
        Ok(())
    }

    fn leases(&self) -> kube::Api<Lease> {
        kube::Api::namespaced(self.api.client(), &self.namespace)
    }

    fn claimed(&self, mut spec: LeaseSpec) -> LeaseSpec {
        let now = Some(MicroTime(jiff::Timestamp::now()));
        if spec.holder_identity.as_ref() != Some(&self.identity) {
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = now.clone();
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        LeaseSpec { renew_time: now, lease_duration_seconds: Some(DURATION_SECONDS.into()), ..spec }
    }

    async fn resign(&self) -> kube::Result<()> {
        let Some(mut lease) = self.leases().get_opt(NAME).await? else { return Ok(()) };
        if lease.spec.get_or_insert_default().holder_identity.take().as_ref() == Some(&self.identity) {
            self.leases().replace(NAME, &PostParams::default(), &lease).await?;
        }
        Ok(())
    }
}

fn is_open_to(identity: &str, spec: &LeaseSpec, unchanged_for: Duration) -> bool {
    let holder = spec.holder_identity.as_deref().unwrap_or_default();
    let duration = Duration::from_secs(spec.lease_duration_seconds.unwrap_or_default().unsigned_abs().into());
    holder.is_empty() || holder == identity || unchanged_for >= duration
}

#[cfg(test)]
mod tests {
    use super::*;

    const DURATION: Duration = Duration::from_secs(DURATION_SECONDS as u64);

    #[test]
    fn a_killed_leader_is_replaced_within_twenty_seconds_and_a_cut_off_one_stops_first() {
        // One period to see the last renewal, and one to see that it has run out.
        assert!(PERIOD + DURATION + PERIOD + REQUEST_TIMEOUT < Duration::from_secs(20));
        assert!(RENEW_DEADLINE + PERIOD < DURATION);
        assert!(PERIOD + REQUEST_TIMEOUT * 2 <= RENEW_DEADLINE);
    }

    #[test]
    fn only_a_live_lease_of_another_replica_is_closed() {
        for (holder, seconds, expected) in [
            (None, 0, true),
            (Some(""), 0, true),
            (Some("me"), 0, true),
            (Some("you"), 11, false),
            (Some("you"), 12, true),
        ] {
            let spec = LeaseSpec {
                holder_identity: holder.map(str::to_owned),
                lease_duration_seconds: Some(12),
                ..LeaseSpec::default()
            };
            assert_eq!(is_open_to("me", &spec, Duration::from_secs(seconds)), expected, "{holder:?} for {seconds} s");
        }
    }
}
