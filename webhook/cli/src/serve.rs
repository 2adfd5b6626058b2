//! `depgate serve`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use depgate_cluster::cache::Consistency;
use depgate_server::CertificateFiles;
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;
use url::Url;

use crate::cluster::ClusterArgs;
use crate::manifests::parse_namespace;

#[derive(clap::Args)]
pub struct Args {
    /// Where the API server calls, over TLS
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8443")]
    listen: SocketAddr,
    /// Where /healthz and /readyz are served
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    ops_listen: SocketAddr,
    /// depgate's own namespace, which holds its certificate and is never gated
    #[arg(long, short, value_name = "NS", default_value = "depgate-system", value_parser = parse_namespace)]
    namespace: String,
    /// The configuration file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Run outside the cluster: register the webhooks at this address
    #[arg(long, value_name = "https://HOST:PORT", value_parser = parse_url)]
    url: Option<Url>,
    /// Whether a read confirms that a ready dependency is current
    #[arg(long, value_enum, default_value = "confirmed", ignore_case = true)]
    consistency: ConsistencyFlag,
    /// How long the API server waits for an answer; a request is held for two thirds of it
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = clap::value_parser!(u8).range(3..=30))]
    webhook_timeout: u8,
    /// Serve this certificate (PEM) and issue none; it is read again when it changes
    #[arg(long, value_name = "FILE", requires = "tls_key_file")]
    tls_cert_file: Option<PathBuf>,
    /// The key of --tls-cert-file
    #[arg(long, value_name = "FILE", requires = "tls_cert_file")]
    tls_key_file: Option<PathBuf>,
    /// The CA of --tls-cert-file, to keep in the webhooks' caBundle
    #[arg(long, value_name = "FILE", requires = "tls_cert_file")]
    tls_ca_file: Option<PathBuf>,
    /// How long a CA that is no longer used stays in the caBundle
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = clap::value_parser!(u32).range(1..))]
    ca_overlap: u32,
    /// Answer only callers with a client certificate signed by this CA
    #[arg(long, value_name = "FILE")]
    client_ca_file: Option<PathBuf>,
    /// The common name that the client certificate must have
    #[arg(long, value_name = "CN", requires = "client_ca_file")]
    client_name: Option<String>,
    /// How long to keep answering after SIGTERM, while endpoints move [default: 5, or 0 with --url]
    #[arg(long, value_name = "SECONDS")]
    shutdown_delay: Option<u16>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ConsistencyFlag {
    /// One metadata read for each dependency
    Confirmed,
    /// No read: a change of the last milliseconds can be missed
    Cached,
}

fn parse_url(text: &str) -> Result<Url, &'static str> {
    let is_plain =
        |url: &Url| url.scheme() == "https" && url.path() == "/" && url.query().is_none() && url.fragment().is_none();
    Url::parse(text).ok().filter(is_plain).ok_or("write https://HOST:PORT")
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

    let stop = CancellationToken::new();
    let (signal, guard) = (depgate_gate::stop::requested()?, stop.clone().drop_guard());
    tokio::spawn(async move {
        signal.await;
        drop(guard);
    });
    let shutdown_delay = args.shutdown_delay.unwrap_or(if args.url.is_some() { 0 } else { 5 });
    let files = args.tls_cert_file.zip(args.tls_key_file);
    let options = depgate_server::Options {
        listen: args.listen,
        ops_listen: args.ops_listen,
        namespace: args.namespace,
        config: args.config,
        url: args.url,
        consistency: match args.consistency {
            ConsistencyFlag::Confirmed => Consistency::Confirmed,
            ConsistencyFlag::Cached => Consistency::Cached,
        },
        webhook_timeout_seconds: args.webhook_timeout,
        certificate_files: files.map(|(cert, key)| CertificateFiles { cert, key, ca: args.tls_ca_file }),
        ca_overlap: Duration::from_secs(args.ca_overlap.into()),
        client_ca_file: args.client_ca_file,
        client_name: args.client_name,
        shutdown_delay: Duration::from_secs(shutdown_delay.into()),
    };
    depgate_server::serve(options, args.cluster.config().await?, stop).await?;
    Ok(ExitCode::SUCCESS)
}
