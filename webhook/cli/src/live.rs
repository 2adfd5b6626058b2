//! A cluster as `status`, `why`, `graph` and `wait` see it: with the user's own rights, and no depgate server needed.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use depgate_cluster::api::Api;
use depgate_cluster::cache::Cache;
use depgate_core::evaluate::{Subject, evaluate};
use depgate_core::kube::object::{GroupKind, ObjectKey};
use depgate_core::spec::bind::{Bound, bind};
use depgate_core::spec::config::{Config, CrossNamespace};
use depgate_core::spec::depends_on::parse_duration;
use depgate_core::spec::grammar::{self, Entry, Reference, Target};
use depgate_core::state::record::Record;
use depgate_core::state::world::World;
use depgate_core::text::quoted;

use crate::cluster::ClusterArgs;
use crate::manifests::parse_namespace;
use crate::{installation, manifests};

#[derive(clap::Args)]
pub struct LiveArgs {
    /// The namespace [default: the context's]
    #[arg(long, short, value_name = "NS", value_parser = parse_namespace)]
    pub namespace: Option<String>,
    /// The server's configuration file, for its rules [default: the chart's, if you may read it]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub struct Live {
    pub cache: Arc<Cache>,
    pub namespace: String,
}

impl LiveArgs {
    pub fn config(&self) -> anyhow::Result<Config> {
        Ok(self.config.as_deref().map(manifests::read_config).transpose()?.unwrap_or_default())
    }

    pub async fn connect(&self) -> anyhow::Result<Live> {
        let cluster = self.cluster.config().await?;
        let namespace = self.namespace.clone().unwrap_or_else(|| cluster.default_namespace.clone());
        let api = Api::connect(cluster)?;
        let config = installation::config(&api, self.config.as_deref()).await?;
        // The API server judges each read by the user's own rights.
        let cache = Cache::start_for_user(api, Config { cross_namespace: CrossNamespace::Allow, ..config })
            .await
            .context("cannot discover the cluster's kinds")?;
        Ok(Live { cache, namespace })
    }
}

impl Live {
    /// What stands in for a dependent on the command line.
    pub fn subject(&self) -> Subject {
        Subject::named(ObjectKey::new(GroupKind::fixed("", ""), &self.namespace, ""))
    }

    pub fn bind(&self, reference: &Reference) -> anyhow::Result<Bound> {
        Ok(bind(&self.cache.catalog(), self.subject().home(), reference)?)
    }

    /// The objects that `reference` names, or else why there are none.
    pub fn find(&self, world: &dyn World, reference: &Reference, bound: &Bound) -> Result<Vec<Arc<Record>>, String> {
        let found: Vec<_> = bound.queries.iter().flat_map(|query| world.find(query).unwrap_or_default()).collect();
        if !found.is_empty() {
            return Ok(found);
        }
        let (subject, alternatives) = (self.subject(), vec![Reference::to(reference.target.clone())]);
        let mut evaluation = evaluate(world, &subject, &[Entry { alternatives }]);
        evaluation.suggest(world, &subject.key);
        Err(evaluation.mark(&|_| true))
    }
}

/// Reads the arguments `KIND/NAME`, `KIND/{SELECTOR}` or `KIND NAME`.
pub fn parse_objects(arguments: &[String]) -> anyhow::Result<Reference> {
    let entries = grammar::parse(&arguments.join("/"))?;
    let references: Vec<_> = grammar::references(&entries).collect();
    let [reference] = references[..] else { bail!("name one object, as KIND/NAME") };
    if matches!(reference.target, Target::Release { .. } | Target::Probe(_)) {
        bail!("name an object, as KIND/NAME; `depgate wait` tells how a release or an address is");
    }
    check_standalone(reference).map(|()| reference.clone())
}

/// Refuses what only means something on an object.
pub fn check_standalone(reference: &Reference) -> anyhow::Result<()> {
    let entry = quoted(&reference.to_string());
    match reference {
        Reference { target: Target::Named { kind: None, .. }, .. } => bail!("{entry} has no kind; write KIND/NAME"),
        Reference { same: Some(_), .. } => {
            bail!("{entry}: `same=` needs a dependent; write `KIND/{{LABEL=VALUE}}` instead")
        }
        Reference { on_node: true, .. } => {
            bail!("{entry}: `on=node` needs a pod that waits; name the DaemonSet's pod instead")
        }
        _ => Ok(()),
    }
}

pub fn parse_timeout(text: &str) -> Result<Duration, &'static str> {
    parse_duration(text).ok_or("write a duration such as 60s or 5m")
}
