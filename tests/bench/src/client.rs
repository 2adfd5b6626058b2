//! A thin client for the API server, etcd and the webhooks: HTTP/1.1, kept alive, with no retries.

use anyhow::{Context, Result, bail, ensure};
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, USER_AGENT};
use http::{Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::{self};
use hyper_util::rt::TokioExecutor;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use serde_json::Value;

use crate::wait::in_time;

pub const JSON: &str = "application/json";
pub const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";

/// An answer that is not a success.
#[derive(Debug)]
pub struct Refusal(pub StatusCode);

impl std::fmt::Display for Refusal {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(out)
    }
}

/// Whether `error` is an answer with this status.
pub fn has_status(error: &anyhow::Error, status: StatusCode) -> bool {
    error.downcast_ref::<Refusal>().is_some_and(|refusal| refusal.0 == status)
}

/// One server's address, and a pool of connections to it.
pub struct Client {
    pool: legacy::Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    url: String,
    authorization: Option<String>,
}

impl Client {
    pub fn new(url: &str, ca_pem: &[u8], token: Option<&str>) -> Result<Self> {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(ca_pem)?)?;
        #[allow(deprecated, reason = "naming the ring provider is deprecated too, and it is the only one enabled")]
        let tls = ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let connector = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1();
        let pool = legacy::Client::builder(TokioExecutor::new()).build(connector.wrap_connector(tcp));
        Ok(Self { pool, url: url.into(), authorization: token.map(|token| format!("Bearer {token}")) })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub async fn get(&self, path: &str, accept: &str) -> Result<Bytes> {
        self.send(Method::GET, path, accept, String::new()).await
    }

    pub async fn read(&self, path: &str) -> Result<Value> {
        parse(&self.get(path, JSON).await?)
    }

    /// The metadata of the objects at `path`.
    pub async fn list(&self, path: &str) -> Result<Vec<Value>> {
        let list = parse(&self.get(path, METADATA_LIST).await?)?;
        Ok(list["items"].as_array().into_iter().flatten().map(|item| item["metadata"].clone()).collect())
    }

    pub async fn post(&self, path: &str, body: impl ToString) -> Result<Bytes> {
        self.send(Method::POST, path, JSON, body.to_string()).await
    }

    /// A merge patch; for a pod, a strategic one.
    pub async fn patch(&self, path: &str, body: impl ToString) -> Result<Bytes> {
        self.send(Method::PATCH, path, METADATA, body.to_string()).await
    }

    /// The body of a successful answer. Any other is an error with a [`Refusal`].
    pub async fn send(&self, method: Method, path: &str, accept: &str, body: String) -> Result<Bytes> {
        Ok(self.open(method, path, accept, body).await?.collect().await?.to_bytes())
    }

    /// Watches the collection at `path`. What is there already comes first.
    pub async fn watch(&self, path: &str, filter: &str, accept: &str) -> Result<Watch> {
        let path = format!("{path}?watch=true&resourceVersion=0&{filter}");
        Ok(Watch { body: self.open(Method::GET, &path, accept, String::new()).await?, unread: Vec::new(), path })
    }

    async fn open(&self, method: Method, path: &str, accept: &str, body: String) -> Result<Incoming> {
        let format = match method {
            Method::PATCH if path.contains("/pods/") => "application/strategic-merge-patch+json",
            Method::PATCH => "application/merge-patch+json",
            _ => JSON,
        };
        // With one field manager for both, a dependent would wait for its dependency to come in the same apply.
        let client = if body.contains("\"depends-on\"") { "dependents" } else { "bench" };
        let mut request =
            Request::builder().method(&method).uri(format!("{}{path}", self.url)).header(USER_AGENT, client);
        if let Some(authorization) = &self.authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        let request = request.header(ACCEPT, accept).header(CONTENT_TYPE, format).body(body.into())?;
        let response: Response<Incoming> =
            self.pool.request(request).await.with_context(|| format!("{method} {path}"))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response.into_body());
        }
        let words = response.into_body().collect().await?.to_bytes();
        Err(anyhow::anyhow!("{method} {path}: {}", String::from_utf8_lossy(&words)).context(Refusal(status)))
    }
}

pub fn parse(body: &[u8]) -> Result<Value> {
    Ok(serde_json::from_slice(body)?)
}

/// An open watch.
pub struct Watch {
    body: Incoming,
    unread: Vec<u8>,
    path: String,
}

impl Watch {
    /// Skips to the next event that passes `check`.
    pub async fn find(&mut self, check: impl Fn(&Value) -> bool) -> Result<()> {
        let what = format!("an event on {}", self.path);
        let search = async {
            while !check(&self.next().await?) {}
            Ok(())
        };
        in_time(&what, search).await
    }

    /// Waits for `count` events.
    pub async fn count(&mut self, count: usize) -> Result<()> {
        for _ in 0..count {
            self.find(|_| true).await?;
        }
        Ok(())
    }

    /// The next event, however long that takes. No event is lost if the call is dropped.
    pub async fn next(&mut self) -> Result<Value> {
        loop {
            if let Some(end) = self.unread.iter().position(|byte| *byte == b'\n') {
                let event = parse(self.unread.drain(..=end).as_slice())?;
                ensure!(event["type"] != "ERROR", "the watch failed: {event}");
                return Ok(event);
            }
            let Some(frame) = self.body.frame().await else { bail!("the watch has ended") };
            self.unread.extend_from_slice(&frame?.into_data().unwrap_or_default());
        }
    }
}
