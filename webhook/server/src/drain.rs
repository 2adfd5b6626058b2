//! Moves callers off a replica that is stopping.
//!
//! The API server keeps its connections when endpoints move. If it sent a request on one just as depgate closed it, the
//! write would fail. So while draining, each answer ends its connection, and the next call goes to another replica.

use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::CONNECTION;
use axum::http::{HeaderValue, Version};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum_server::ConnectionShutdown;
use tokio_util::sync::CancellationToken;

pub fn closing_connections(routes: Router, draining: CancellationToken) -> Router {
    routes.layer(from_fn_with_state(draining, close_if_draining))
}

async fn close_if_draining(State(draining): State<CancellationToken>, request: Request, next: Next) -> Response {
    let (version, connection) = (request.version(), request.extensions().get::<ConnectionShutdown>().cloned());
    let mut response = next.run(request).await;
    if draining.is_cancelled() {
        if version < Version::HTTP_2 {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        } else if let Some(connection) = connection {
            connection.graceful_shutdown();
        }
    }
    response
}
