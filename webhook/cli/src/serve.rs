//! `depgate serve`.

use std::process::ExitCode;

use tracing_subscriber::EnvFilter;

use crate::cluster::ClusterArgs;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: depgate_server::Options,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[tokio::main]
pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let filter = EnvFilter::try_from_env("DEPGATE_LOG").unwrap_or_else(|_| EnvFilter::new("warn,depgate=info"));
    // kube logs bodies that it cannot parse, and depgate reports each failed request itself.
    let filter = filter.add_directive("kube_client=off".parse()?);
    tracing_subscriber::fmt()
        .json()
        .flatten_event(true)
        .with_span_list(false)
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .init();

    depgate_server::serve(args.options, args.cluster.config().await?, depgate_gate::stop::token()?).await?;
    Ok(ExitCode::SUCCESS)
}
