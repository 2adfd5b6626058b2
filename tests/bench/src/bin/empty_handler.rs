//! The least that a webhook can do, on depgate's stack: read a review, and allow it under its uid.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Router;
use axum::body::Bytes;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum_server::accept::NoDelayAcceptor;
use axum_server::tls_rustls::RustlsConfig;
use serde::Deserialize;
use serde_json::value::RawValue;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Deserialize)]
struct Review<'a> {
    #[serde(borrow)]
    request: Request<'a>,
}

#[derive(Deserialize)]
struct Request<'a> {
    #[serde(borrow)]
    uid: &'a RawValue,
}

async fn allow(body: Bytes) -> Response {
    let Ok(Review { request: Request { uid } }) = serde_json::from_slice(&body) else {
        return StatusCode::BAD_REQUEST.into_response();
    };
    let answer = format!(
        r#"{{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{{"uid":{uid},"allowed":true}}}}"#
    );
    ([(CONTENT_TYPE, "application/json")], answer).into_response()
}

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [address, cert, key] = arguments.as_array().context("usage: empty-handler ADDR CERT-FILE KEY-FILE")?;
    let mut tls = Arc::unwrap_or_clone(RustlsConfig::from_pem_file(cert, key).await?.get_inner());
    tls.alpn_protocols = vec![b"http/1.1".to_vec()];
    let routes = Router::new().fallback(post(allow));
    let server =
        axum_server::bind_rustls(address.parse::<SocketAddr>()?, RustlsConfig::from_config(Arc::new(tls))).http1_only();
    Ok(server.map(|tls| tls.acceptor(NoDelayAcceptor)).serve(routes.into_make_service()).await?)
}
