//! Network probes.

mod any_certificate;
mod mesh;
#[cfg(test)]
mod tests;

use std::error::Error;
use std::iter::successors;
use std::time::Duration;

use depgate_core::text::plain;
use http::Request;
use http::header::{CONNECTION, USER_AGENT};
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use tokio::net::{TcpStream, lookup_host};
use url::Url;

use self::mesh::Outcome;

/// Tries a `tcp`, `http`, `https` or `dns` address once. The error is one line of plain text.
pub async fn probe(url: &Url, timeout: Duration) -> Result<(), String> {
    let outcome = tokio::time::timeout(timeout, attempt(url)).await.map_err(|_| format!("no answer in {timeout:?}"))?;
    outcome.map_err(|error| {
        let root_cause = successors(Some(&*error as &dyn Error), |error| (*error).source()).last();
        plain(&root_cause.unwrap_or(&*error).to_string(), 200)
    })
}

async fn attempt(url: &Url) -> Outcome {
    let address = format!("{}:{}", url.host_str().unwrap_or_default(), url.port().unwrap_or_default());
    match url.scheme() {
        "tcp" => mesh::confirm(TcpStream::connect(address).await?, mesh::has_proxy()).await,
        "dns" => Ok(lookup_host(address).await?.next().map(drop).ok_or("the name has no address")?),
        "http" | "https" => get(url).await,
        other => Err(format!("`{other}` is not tcp, http, https or dns").into()),
    }
}

/// Follows no redirect, uses no proxy and reads no body.
async fn get(url: &Url) -> Outcome {
    let connector =
        HttpsConnectorBuilder::new().with_tls_config(any_certificate::config()?).https_or_http().enable_http1().build();
    let request = Request::get(url.as_str())
        .header(USER_AGENT, concat!("depgate/", env!("CARGO_PKG_VERSION")))
        .header(CONNECTION, "close")
        .body(String::new())?;
    let client = Client::builder(TokioExecutor::new()).pool_max_idle_per_host(0).build(connector);
    match client.request(request).await?.status().as_u16() {
        200..400 => Ok(()),
        status => Err(format!("HTTP status {status}").into()),
    }
}
