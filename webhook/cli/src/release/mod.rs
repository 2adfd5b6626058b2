//! `depgate release`.

mod bypass;
mod direct;
mod scope;

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use depgate_cluster::api::{Api, Error};
use depgate_cluster::cache::{Cache, discover};
use depgate_core::kube::object::{ObjectKey, well_known};
use depgate_core::text::plain;
use futures::{StreamExt, stream};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use self::scope::{Found, Scope};
use crate::cluster::ClusterArgs;
use crate::live::parse_timeout;
use crate::output;
use crate::serve::parse_namespace;

const PARALLEL_REQUESTS: usize = 16;
const PAUSE: Duration = Duration::from_millis(200);
/// The API server drops a deleted webhook a moment later, and a write under way may still be stored parked.
const AFTERMATH: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    /// KIND/NAME or KIND/NAMESPACE/NAME
    #[arg(value_name = "REF", required_unless_present = "all", conflicts_with = "all")]
    references: Vec<String>,
    /// Every parked object; in all namespaces unless -n is given
    #[arg(long)]
    all: bool,
    /// The namespace [default for a REF: the context's]
    #[arg(long, short, value_name = "NS", value_parser = parse_namespace)]
    namespace: Option<String>,
    /// All namespaces, with --all
    #[arg(long, short = 'A', conflicts_with_all = ["namespace", "references"])]
    all_namespaces: bool,
    /// Delete depgate's webhook configurations first, for an uninstall; with --all, in all namespaces
    #[arg(long, conflicts_with_all = ["namespace", "references"])]
    remove_webhooks: bool,
    /// How long to keep trying
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = parse_timeout)]
    timeout: Duration,
    #[command(flatten)]
    cluster: ClusterArgs,
}

/// What became of one attempt.
enum Attempt {
    Released,
    /// The next look at the cluster tells whether there is more to do.
    Again(String),
    Failed(String),
}

impl From<Error> for Attempt {
    fn from(error: Error) -> Self {
        if error.is(403) || error.is(422) { Self::Failed(error.to_string()) } else { Self::Again(error.to_string()) }
    }
}

#[tokio::main]
pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let config = args.cluster.config().await?;
    let home = args.namespace.clone().unwrap_or_else(|| config.default_namespace.clone());
    let api = Api::connect(config)?;
    let catalog = discover(&api).await.context("cannot discover kinds")?.into_iter().collect();
    let scope = if args.all {
        Scope::everything(&catalog, args.namespace.as_deref())
    } else {
        Scope::named(&api, &catalog, &args.references, &home).await?
    };
    // Before the webhooks go, so that an account that cannot release leaves depgate whole.
    let is_direct = args.remove_webhooks || direct::webhooks_are_gone(&api).await?;
    let cache = if is_direct { Some(direct::start(&api, args.timeout).await?) } else { None };
    if args.remove_webhooks {
        direct::remove_webhooks(&api).await?;
    }

    let stop = stop_after(args.timeout)?;
    let mut releaser = Releaser { api: &api, cache, stop, failed: BTreeMap::new(), with_deployments: BTreeSet::new() };
    let mut problems = releaser.drain(&scope).await?;
    if args.remove_webhooks {
        tokio::time::sleep(AFTERMATH).await;
        problems = releaser.drain(&scope).await?;
    }
    for namespace in releaser.with_deployments.iter().filter(|_| !is_direct) {
        if let Err(error) = bypass::remove_copies(&api, &catalog, namespace).await {
            problems.push(format!("ReplicaSets in {namespace} may have kept depends-on/bypass; remove it: {error}"));
        }
    }
    if args.all && is_direct {
        problems.extend(direct::open_sidecar_gates(&api, &catalog, args.namespace.as_deref()).await?);
    }
    problems.iter().for_each(|problem| output::note(plain(problem, 1000)));
    Ok(if problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// A signal ends the work as the timeout does, so that no bypass is left behind.
fn stop_after(timeout: Duration) -> anyhow::Result<CancellationToken> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let stop = CancellationToken::new();
    let guard = stop.clone().drop_guard();
    tokio::spawn(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            () = tokio::time::sleep(timeout) => {}
        }
        drop(guard);
    });
    Ok(stop)
}

struct Releaser<'a> {
    api: &'a Api,
    /// Set once the webhooks are gone.
    cache: Option<Arc<Cache>>,
    stop: CancellationToken,
    /// What is not worth another attempt, and why.
    failed: BTreeMap<ObjectKey, String>,
    /// The namespaces in which a Deployment was attempted.
    with_deployments: BTreeSet<String>,
}

impl Releaser<'_> {
    /// Releases until nothing in `scope` is parked, and returns what stood in the way.
    async fn drain(&mut self, scope: &Scope) -> anyhow::Result<Vec<String>> {
        let mut setbacks = BTreeMap::new();
        loop {
            let (mut parked, mut problems) = scope.parked(self.api, self.cache.is_some()).await?;
            parked.retain(|found| !self.failed.contains_key(&found.key));
            if parked.is_empty() || self.stop.is_cancelled() {
                problems.extend(self.failed.iter().map(|(key, why)| format!("{key}: {why}")));
                problems.extend(parked.iter().map(|Found { key, .. }| {
                    let why = setbacks.get(key).map_or("its turn did not come; raise --timeout", String::as_str);
                    format!("{key} is still parked: {why}")
                }));
                return Ok(problems);
            }
            // Pods go last, since a parked workload would make more gated ones.
            let (pods, others) = parked.iter().partition::<Vec<_>, _>(|found| found.key.kind == well_known::POD);
            for batch in [others, pods] {
                let attempts = stream::iter(batch).take_until(self.stop.cancelled());
                let attempts = attempts.map(|found| self.attempt(found)).buffered(PARALLEL_REQUESTS);
                let attempts: Vec<_> = attempts.collect().await;
                for (key, attempt) in attempts {
                    if key.kind == well_known::DEPLOYMENT {
                        self.with_deployments.insert(key.namespace.to_string());
                    }
                    match attempt {
                        Attempt::Released => output::print(|out| writeln!(out, "{key} released"))?,
                        Attempt::Again(why) => drop(setbacks.insert(key, why)),
                        Attempt::Failed(why) => drop(self.failed.insert(key, why)),
                    }
                }
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    async fn attempt(&self, found: &Found) -> (ObjectKey, Attempt) {
        let attempt = match &self.cache {
            Some(cache) => direct::release(cache, found).await.unwrap_or_else(Attempt::from),
            None => bypass::release(self.api, found, &self.stop).await,
        };
        (found.key.clone(), attempt)
    }
}
