//! The flags of `depgate serve`.

use std::net::SocketAddr;
use std::path::PathBuf;

use depgate_cluster::cache::Consistency;
use depgate_core::kube::labels::parse_namespace;
use url::Url;

#[derive(clap::Args)]
pub struct Options {
    /// Where the API server calls, over TLS
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8443")]
    pub listen: SocketAddr,
    /// Where /healthz and /readyz are served
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    pub ops_listen: SocketAddr,
    /// depgate's own namespace, which holds its certificate and is never gated
    #[arg(long, short, value_name = "NS", default_value = "depgate-system", value_parser = parse_namespace)]
    pub namespace: String,
    /// The configuration file
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Run outside the cluster: register the webhooks at this address
    #[arg(long, value_name = "https://HOST:PORT", value_parser = parse_url)]
    pub url: Option<Url>,
    /// Whether a read confirms that a ready dependency is current
    #[arg(long, value_enum, default_value = "confirmed", ignore_case = true)]
    pub consistency: Consistency,
    /// How long the API server waits for an answer; a request is held for two thirds of it
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = clap::value_parser!(u8).range(3..=30))]
    pub webhook_timeout: u8,
    /// Serve this certificate (PEM) and issue none; it is read again when it changes
    #[arg(long, value_name = "FILE", requires = "tls_key_file")]
    pub tls_cert_file: Option<PathBuf>,
    /// The key of --tls-cert-file
    #[arg(long, value_name = "FILE", requires = "tls_cert_file")]
    pub tls_key_file: Option<PathBuf>,
    /// The CA of --tls-cert-file, to keep in the webhooks' caBundle
    #[arg(long, value_name = "FILE", requires = "tls_cert_file")]
    pub tls_ca_file: Option<PathBuf>,
    /// How long a CA that is no longer used stays in the caBundle
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = clap::value_parser!(u32).range(1..))]
    pub ca_overlap: u32,
    /// How long the webhooks' paths keep one secret
    #[arg(long, value_name = "SECONDS", default_value = "180", value_parser = clap::value_parser!(u32).range(1..))]
    pub path_lifetime: u32,
    /// Answer only callers with a client certificate signed by this CA
    #[arg(long, value_name = "FILE")]
    pub client_ca_file: Option<PathBuf>,
    /// The common name that the client certificate must have
    #[arg(long, value_name = "CN", requires = "client_ca_file")]
    pub client_name: Option<String>,
    /// How long to keep answering after SIGTERM, while endpoints move [default: 5, or 0 with --url]
    #[arg(long, value_name = "SECONDS")]
    pub shutdown_delay: Option<u16>,
}

fn parse_url(text: &str) -> Result<Url, &'static str> {
    let is_plain =
        |url: &Url| url.scheme() == "https" && url.path() == "/" && url.query().is_none() && url.fragment().is_none();
    Url::parse(text).ok().filter(is_plain).ok_or("write https://HOST:PORT")
}
