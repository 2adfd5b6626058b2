//! Another project's admission webhook, on loopback.

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use anyhow::Result;
use axum::routing::post;
use axum::{Json, Router};
use axum_server::tls_rustls::RustlsConfig;
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tokio::task::spawn_blocking;

/// It stops on drop.
pub struct WebhookServer {
    _runtime: Runtime,
}

impl WebhookServer {
    /// Serves a certificate and its key. `judge` turns a review's `request` into its `response`, less the uid.
    pub fn start(
        address: SocketAddr,
        (cert, key): (String, String),
        judge: impl Fn(&Value) -> Value + Send + Sync + 'static,
    ) -> Result<Self> {
        let judge = Arc::new(judge);
        let answer = async move |Json(review): Json<Value>| {
            let uid = review["request"]["uid"].clone();
            let mut response = spawn_blocking(move || judge(&review["request"])).await.unwrap_or_default();
            response["uid"] = uid;
            Json(json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}))
        };
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let listener = TcpListener::bind(address)?;
        listener.set_nonblocking(true)?;
        let server = runtime.block_on(async {
            axum_server::from_tcp_rustls(listener, RustlsConfig::from_pem(cert.into(), key.into()).await?)
        })?;
        runtime.spawn(server.serve(Router::new().fallback(post(answer)).into_make_service()));
        Ok(Self { _runtime: runtime })
    }
}
