//! `depgate graph`.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::anyhow;
use depgate_cluster::cache::View;
use depgate_core::decide::Confirm;
use depgate_core::graph::{Extent, Graph, Node, Status};
use depgate_core::kube::object::GroupKind;
use depgate_core::spec::bind::{Home, bind};
use depgate_core::spec::grammar::Reference;
use depgate_core::state::record::Record;
use depgate_core::state::world::World;
use jiff::{SignedDuration, Timestamp};

use crate::live::{LiveArgs, parse_objects};
use crate::manifests::FileArgs;
use crate::offline::Offline;
use crate::{census, output};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  depgate graph -A\n  depgate graph -o dot | dot -Tsvg > order.svg\n  depgate graph -f manifests/ -o mermaid\n  depgate graph statefulset/db --dependents"
)]
pub struct Args {
    /// Only what this depends on: KIND/NAME, KIND/NAMESPACE/NAME or KIND/{SELECTOR}; or KIND NAME, as for kubectl
    #[arg(value_name = "REF", num_args = 1..=2)]
    reference: Vec<String>,
    /// Instead show what would wait if REF went away, in any namespace
    #[arg(long, requires = "reference")]
    dependents: bool,
    #[command(flatten)]
    files: FileArgs,
    /// All namespaces, and cluster-scoped objects
    #[arg(long, short = 'A', conflicts_with_all = ["namespace", "paths", "kustomizations"])]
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
    let waited = node.since.as_deref().and_then(age).map(|age| format!(" for {age}"));
    let reason = if node.reason.is_empty() { String::new() } else { format!(": {}", node.reason) };
    format!("{}{}{reason}", output::coloured(node.state), waited.unwrap_or_default())
}

/// The time since then, as in `2m 10s`.
pub fn age(since: &str) -> Option<String> {
    let seconds = Timestamp::now().as_second() - since.parse::<Timestamp>().ok()?.as_second();
    Some(format!("{:#}", SignedDuration::from_secs(seconds.max(0))))
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let reference = (!args.reference.is_empty()).then(|| parse_objects(&args.reference)).transpose()?;
    let drawn = if args.files.is_empty() { live_graph(args, reference) } else { declared_graph(args, reference) };
    let graph = match drawn? {
        Ok(graph) => graph,
        Err(reason) => {
            output::note(reason);
            return Ok(args.files.exit_code(ExitCode::FAILURE));
        }
    };
    if graph.nodes.is_empty() {
        output::note("nothing here has depends-on");
    } else if args.dependents && graph.nodes.iter().all(|node| node.edges.is_empty()) {
        output::note("nothing depends on it");
    }
    let is_turned = args.dependents && matches!(args.output, Format::Tree);
    args.output.print(&if is_turned { graph.turned() } else { graph })?;
    Ok(args.files.exit_code(ExitCode::SUCCESS))
}

/// `named` is what REF names, if it is given.
fn draw(args: &Args, world: &dyn World, named: Option<Vec<Arc<Record>>>, all: &[Arc<Record>], extent: Extent) -> Graph {
    match named {
        Some(named) if args.dependents => Graph::behind(world, &named, all, extent),
        named => Graph::of(world, named.as_deref().unwrap_or(all), extent),
    }
}

/// The inner error says why REF names nothing.
fn declared_graph(args: &Args, reference: Option<Reference>) -> anyhow::Result<Result<Graph, String>> {
    let (mut manifests, namespace) = (Vec::new(), args.live.namespace.as_deref().unwrap_or("default"));
    args.files.read(|manifest| manifests.push(manifest), output::note)?;
    let Offline { world, .. } = Offline::new(&manifests, namespace, args.live.config()?);
    let mut named = None;
    if let Some(reference) = reference {
        let bound = bind(&world.catalog, Home { namespace, kind: &GroupKind::fixed("", "") }, &reference)?;
        let found = bound.queries.iter().map(|query| world.find(query)).collect::<Result<Vec<_>, _>>();
        if named.insert(found.map_err(|blind| anyhow!("{blind}"))?.concat()).is_empty() {
            return Ok(Err(format!("{reference} is not in the input")));
        }
    }
    let all: Vec<_> = world.index.records().iter().filter(|record| record.dependent.is_some()).cloned().collect();
    Ok(Ok(draw(args, &world, named, &all, Extent::Declared)))
}

#[tokio::main]
async fn live_graph(args: &Args, reference: Option<Reference>) -> anyhow::Result<Result<Graph, String>> {
    let live = args.live.connect().await?;
    let bound = reference.as_ref().map(|reference| live.bind(reference)).transpose()?;
    let mut keys = Vec::new();
    if args.all_namespaces || args.dependents {
        keys = census::dependents(&live.cache, "").await;
    }
    // Who may not list every namespace still sees their own.
    if keys.is_empty() && !args.all_namespaces && (args.dependents || reference.is_none()) {
        keys = census::dependents(&live.cache, &live.namespace).await;
    }
    let look = |view: &View<'_>| {
        let named = reference.as_ref().zip(bound.as_ref()).map(|(reference, bound)| live.find(view, reference, bound));
        let all: Vec<_> = keys.iter().filter_map(|key| view.get(key).ok()?).collect();
        Ok(draw(args, view, named.transpose()?, &all, Extent::All))
    };
    Ok(live.cache.view().settle(look, |_| Confirm::Unseen).await)
}
