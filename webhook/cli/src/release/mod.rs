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
use depgate_core::kube::catalog::Catalog;
use depgate_core::kube::object::{ObjectKey, well_known};
use depgate_core::spec::keys;
use depgate_core::text::plain;
use depgate_server::{Health, health};
use futures::{StreamExt, stream};
use tokio_util::sync::CancellationToken;

use self::bypass::Bypass;
use self::scope::{Found, Scope};
use crate::cluster::ClusterArgs;
use crate::live::parse_timeout;
use crate::manifests::parse_namespace;
use crate::output;

const PARALLEL_REQUESTS: usize = 16;
const PAUSE: Duration = Duration::from_millis(200);
/// The API server drops a deleted webhook a moment later, and a write under way may still be stored parked.
const AFTERMATH: Duration = Duration::from_secs(2);

/// The kubelet can take a minute to show a pod's gate a new annotation.
const GATE_BYPASS: Duration = Duration::from_secs(300);

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  depgate release deployment/shop --reason 'ticket 42'\n  depgate release configmap/settings --for 1h\n  depgate release --all -n prod --dry-run"
)]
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
    /// Also delete depgate's webhooks and admission policy, for an uninstall; with --all, in all namespaces
    #[arg(long, conflicts_with_all = ["namespace", "references"])]
    remove_webhooks: bool,
    /// Leave a bypass that lapses after this long, so that later writes get through too
    #[arg(long = "for", value_name = "DURATION", value_parser = parse_timeout, conflicts_with = "remove_webhooks")]
    lasts: Option<Duration>,
    /// Why, for the Event and the audit log
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Only print what would be released
    #[arg(long)]
    dry_run: bool,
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
    let api = Api::connect(config)?.writing_as(bypass::FIELD_MANAGER);
    let catalog: Catalog = discover(&api).await.context("cannot discover kinds")?.into_iter().collect();
    let scope = if args.all {
        Scope::everything(&catalog, args.namespace.as_deref())
    } else {
        Scope::named(&api, &catalog, &args.references, &home).await?
    };
    let problems = if args.dry_run {
        preview(&api, &catalog, &scope, &args).await?
    } else {
        release(&api, &catalog, &scope, &args).await?
    };
    problems.iter().for_each(|problem| output::note(plain(problem, 1000)));
    Ok(if problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn preview(api: &Api, catalog: &Catalog, scope: &Scope, args: &Args) -> anyhow::Result<Vec<String>> {
    let (waiting, problems) = scope.waiting(api, catalog, true).await?;
    output::print(|out| waiting.iter().try_for_each(|Found { key, .. }| writeln!(out, "{key} would be released")))?;
    for Found { key, .. } in scope.unparked() {
        match args.lasts {
            Some(_) => output::print(|out| writeln!(out, "{key} would be bypassed"))?,
            None => output::note(format_args!("{key} is not parked")),
        }
    }
    if args.remove_webhooks {
        output::print(|out| writeln!(out, "the webhooks and the admission policy would be deleted"))?;
    }
    Ok(problems)
}

/// Returns what stood in the way.
async fn release(api: &Api, catalog: &Catalog, scope: &Scope, args: &Args) -> anyhow::Result<Vec<String>> {
    // Before the webhooks go, so that an account that cannot release leaves depgate whole.
    let is_removed = args.remove_webhooks || direct::webhooks_are_gone(api).await?;
    let cache = if is_removed { Some(direct::start(api, args.timeout, args.remove_webhooks).await?) } else { None };
    if args.remove_webhooks {
        direct::remove_webhooks(api).await?;
    }
    let (bypass, stop) = (Bypass::new(args.reason.as_deref(), args.lasts), stop_after(args.timeout)?);
    let (failed, released) = Default::default();
    let mut releaser = Releaser { api, catalog, bypass, cache, timeout: args.timeout, stop, failed, released };
    releaser.bypass_unparked(scope).await?;
    let mut problems = releaser.drain(scope).await?;
    if args.remove_webhooks {
        tokio::time::sleep(AFTERMATH).await;
        problems = releaser.drain(scope).await?;
    }
    let deployments = releaser.released.iter().filter(|key| key.kind == well_known::DEPLOYMENT);
    let namespaces: BTreeSet<&str> = deployments.map(|key| key.namespace.as_str()).collect();
    for namespace in namespaces.into_iter().filter(|_| releaser.cache.is_none() && args.lasts.is_none()) {
        if let Err(error) = bypass::remove_copies(api, catalog, namespace, &releaser.bypass).await {
            problems.push(format!("ReplicaSets in {namespace} may have kept depends-on/bypass; remove it: {error}"));
        }
    }
    if args.lasts.is_none() {
        let idle = scope.unparked().filter(|found| !releaser.released.contains(&found.key));
        idle.for_each(|Found { key, .. }| {
            output::note(format_args!("{key} is not parked; to let its next write through, add --for 10m"))
        });
    }
    if args.all && is_removed {
        problems.extend(direct::open_sidecar_gates(api, catalog, args.namespace.as_deref()).await?);
    }
    if args.remove_webhooks {
        direct::remove_policy(api).await?;
    }
    Ok(problems)
}

/// A signal ends the work as the timeout does, so that no bypass is left behind.
fn stop_after(timeout: Duration) -> anyhow::Result<CancellationToken> {
    let signal = depgate_gate::stop::requested()?;
    let stop = CancellationToken::new();
    let guard = stop.clone().drop_guard();
    tokio::spawn(async move {
        tokio::select! {
            () = signal => {}
            () = tokio::time::sleep(timeout) => {}
        }
        drop(guard);
    });
    Ok(stop)
}

struct Releaser<'a> {
    api: &'a Api,
    catalog: &'a Catalog,
    bypass: Bypass,
    /// Set once depgate cannot be asked, so that the command makes the writes itself.
    cache: Option<Arc<Cache>>,
    timeout: Duration,
    stop: CancellationToken,
    /// What is not worth another attempt, and why.
    failed: BTreeMap<ObjectKey, String>,
    released: BTreeSet<ObjectKey>,
}

impl Releaser<'_> {
    /// depgate may go down at any time during the command, so this is asked before each round.
    async fn check_depgate(&mut self) -> anyhow::Result<()> {
        if self.cache.is_none()
            && matches!(
                health(self.api, self.api.client().default_namespace()).await,
                Health::Down(_) | Health::NoLeader
            )
        {
            output::note("depgate is down or has no leader, so this command makes the writes itself");
            self.cache = Some(direct::start(self.api, self.timeout, false).await?);
        }
        Ok(())
    }

    /// The connection for a bypass. While depgate works its webhook sees that, and puts it into the audit log.
    fn writer(&self) -> Api {
        self.api.writing_as(if self.cache.is_some() { keys::BREAK_GLASS_MANAGER } else { bypass::FIELD_MANAGER })
    }

    async fn bypass_unparked(&mut self, scope: &Scope) -> anyhow::Result<()> {
        let Some(until) = self.bypass.until_in_words() else { return Ok(()) };
        self.check_depgate().await?;
        for found in scope.unparked() {
            match self.bypass.put_on(&self.writer(), found).await {
                Ok(()) => output::print(|out| writeln!(out, "{} bypassed until {until}", found.key))?,
                Err(error) => drop(self.failed.insert(found.key.clone(), error.to_string())),
            }
        }
        Ok(())
    }

    /// Releases until nothing in `scope` waits, and returns what stood in the way.
    async fn drain(&mut self, scope: &Scope) -> anyhow::Result<Vec<String>> {
        let mut setbacks = BTreeMap::new();
        loop {
            self.check_depgate().await?;
            let (mut parked, mut problems) = scope.waiting(self.api, self.catalog, self.cache.is_some()).await?;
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
                    match attempt {
                        // A pod is released twice if it was parked and has a probe too.
                        Attempt::Released if !self.released.insert(key.clone()) => {}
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
            _ if !found.is_parked() => {
                let opened = self.bypass.lasting(GATE_BYPASS).put_on(&self.writer(), found).await;
                opened.map_or_else(Attempt::from, |()| Attempt::Released)
            }
            Some(cache) => direct::release(cache, found, &self.bypass).await.unwrap_or_else(Attempt::from),
            None => bypass::release(self.api, found, &self.bypass, &self.stop).await,
        };
        (found.key.clone(), attempt)
    }
}
