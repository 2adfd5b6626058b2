//! `depgate graph`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use depgate_cluster::api::{Collection, Depth};
use depgate_cluster::cache::{Cache, View};
use depgate_core::decide::Confirm;
use depgate_core::graph::{Extent, Graph, Node, Status};
use depgate_core::kube::catalog::Kind;
use depgate_core::kube::labels::Selector;
use depgate_core::kube::object::{ObjectKey, Owner, well_known};
use depgate_core::spec::annotations::has_entries;
use depgate_core::state::world::World;
use futures::{StreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::live::LiveArgs;
use crate::offline::Offline;
use crate::output;

const PARALLEL_LISTS: usize = 8;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  depgate graph -A\n  depgate graph -o dot | dot -Tsvg > order.svg\n  depgate graph -f manifests/ -o mermaid"
)]
pub struct Args {
    /// Draw these files, folders or - instead of the cluster; repeatable
    #[arg(long = "filename", short = 'f', value_name = "PATH", conflicts_with = "all_namespaces")]
    paths: Vec<PathBuf>,
    /// All namespaces, and cluster-scoped objects
    #[arg(long, short = 'A', conflicts_with = "namespace")]
    all_namespaces: bool,
    /// The form of the output
    #[arg(long, short, value_enum, value_name = "FORMAT", default_value = "tree", ignore_case = true)]
    output: Format,
    #[command(flatten)]
    live: LiveArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    /// Each dependent above what it depends on
    Tree,
    /// For Graphviz
    Dot,
    /// A Mermaid flowchart
    Mermaid,
    /// {nodes, edges}
    Json,
}

impl Format {
    pub fn print(self, graph: &Graph) -> anyhow::Result<()> {
        let text = match self {
            Self::Tree => graph.tree(state_in_words),
            Self::Dot => graph.dot(),
            Self::Mermaid => graph.mermaid(),
            Self::Json => format!("{:#}\n", graph.json()),
        };
        output::print(|out| out.write_all(text.as_bytes()))
    }
}

fn state_in_words(node: &Node) -> String {
    if node.state == Status::Unknown && node.reason.is_empty() {
        return String::new();
    }
    let since = node.since.as_ref().and_then(|since| since.parse::<Timestamp>().ok());
    let waited = since.map(|since| {
        format!(" for {:#}", SignedDuration::from_secs((Timestamp::now().as_second() - since.as_second()).max(0)))
    });
    let reason = if node.reason.is_empty() { String::new() } else { format!(": {}", node.reason) };
    format!("{}{}{reason}", output::coloured(node.state), waited.unwrap_or_default())
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let graph = if args.paths.is_empty() { live_graph(args)? } else { declared_graph(args)? };
    if graph.nodes.is_empty() {
        output::note("nothing here has depends-on");
    }
    args.output.print(&graph).map(|()| ExitCode::SUCCESS)
}

fn declared_graph(args: &Args) -> anyhow::Result<Graph> {
    let Offline { world, .. } =
        Offline::read(&args.paths.clone().into(), args.live.namespace.as_deref().unwrap_or("default"))?;
    let roots: Vec<_> = world.index.records().iter().filter(|record| record.dependent.is_some()).cloned().collect();
    Ok(Graph::of(&world, &roots, Extent::Declared))
}

#[tokio::main]
async fn live_graph(args: &Args) -> anyhow::Result<Graph> {
    let live = args.live.connect().await?;
    let keys = dependents(&live.cache, if args.all_namespaces { "" } else { &live.namespace }).await;
    let draw = |view: &View<'_>| {
        let roots: Vec<_> = keys.iter().filter_map(|key| view.get(key).ok()?).collect();
        Graph::of(view, &roots, Extent::All)
    };
    Ok(live.cache.view().settle(draw, |_| Confirm::Unseen).await)
}

/// No selector finds an annotation, so each kind is listed once. What a workload makes is shown by that workload.
async fn dependents(cache: &Cache, namespace: &str) -> Vec<ObjectKey> {
    let catalog = cache.catalog();
    let kinds = catalog.kinds().filter(|kind| kind.plural != "events" && (kind.namespaced || namespace.is_empty()));
    let list = async |kind: &Arc<Kind>| {
        let depth =
            if kind.id.is_workload() && kind.id != well_known::REPLICA_SET { Depth::Whole } else { Depth::Metadata };
        let mut keys = Vec::new();
        let note_dependent = |json: &str| {
            let object: Value = serde_json::from_str(json).unwrap_or_default();
            if has_entries(&object) && !Owner::of(&object).is_some_and(|owner| owner.kind.is_workload()) {
                keys.push(ObjectKey { kind: kind.id.clone(), ..ObjectKey::of(&object) });
            }
        };
        let listed = cache
            .api()
            .list(Collection { kind, namespace, selector: &Selector::default(), depth }, note_dependent)
            .await;
        listed.map(|_| keys)
    };
    let lists: Vec<_> = stream::iter(kinds).map(list).buffer_unordered(PARALLEL_LISTS).collect().await;
    let mut errors = lists.iter().filter_map(|listed| listed.as_ref().err());
    if let Some(first) = errors.next() {
        output::note(format_args!(
            "{} kinds are left out, since they cannot be listed; the first: {first}",
            errors.count() + 1
        ));
    }
    let mut keys: Vec<ObjectKey> = lists.into_iter().flatten().flatten().collect();
    keys.sort();
    keys
}
