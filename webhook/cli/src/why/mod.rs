//! `depgate why`.

mod causes;
mod notes;

use std::process::ExitCode;

use depgate_cluster::cache::View;
use depgate_core::decide::Confirm;
use depgate_core::graph::{Extent, Graph};
use depgate_core::kube::query::Query;

use crate::graph::Format;
use crate::live::{LiveArgs, parse_objects};
use crate::output;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  depgate why -A\n  depgate why deployment/shop\n  depgate why 'pod/{app=shop}' -n prod"
)]
pub struct Args {
    /// KIND/NAME, KIND/NAMESPACE/NAME or KIND/{SELECTOR}; or KIND NAME, as for kubectl [default: all that waits]
    #[arg(value_name = "REF", num_args = 1..=2)]
    reference: Vec<String>,
    /// Without REF: all namespaces, and cluster-scoped objects
    #[arg(long, short = 'A', conflicts_with_all = ["namespace", "reference"])]
    all_namespaces: bool,
    /// The form of the output
    #[arg(long, short, value_enum, value_name = "FORMAT", default_value = "tree", ignore_case = true)]
    output: Format,
    #[command(flatten)]
    live: LiveArgs,
}

#[tokio::main]
pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    if args.reference.is_empty() {
        return causes::run(args.live.connect().await?, args.all_namespaces, args.output)
            .await
            .map(|()| ExitCode::SUCCESS);
    }
    let reference = parse_objects(&args.reference)?;
    let live = args.live.connect().await?;
    let bound = live.bind(&reference)?;
    let explain = |view: &View<'_>| {
        live.find(view, &reference, &bound).map(|roots| (Graph::of(view, &roots, Extent::Unmet), roots))
    };
    match live.cache.view().settle(explain, |_| Confirm::Unseen).await {
        Ok((graph, roots)) => {
            let notes = notes::on_stored(&live.cache, &live.namespace, &roots).await;
            notes::print(args.output, &graph, &notes).map(|()| ExitCode::SUCCESS)
        }
        Err(reason) => {
            output::note(reason);
            let named =
                bound.queries.iter().filter_map(|query| if let Query::Named(key) = query { Some(key) } else { None });
            notes::on_absent(&live.cache, &live.namespace, named).await.iter().for_each(output::note);
            Ok(ExitCode::FAILURE)
        }
    }
}
