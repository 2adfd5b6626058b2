//! Moves callers off a replica that is stopping.
//!
//! The API server keeps its connections when endpoints move. If it sent a request on one just as depgate closed it, the
//! write would fail. So while draining, each answer ends its connection, and the next call goes to another replica.

use axum::http::header::CONNECTION;
use axum::http::request::Parts;
use axum::http::{HeaderValue, Version};
use axum::response::Response;
use axum_server::ConnectionShutdown;

pub fn close_after(request: &Parts, response: &mut Response) {
    if request.version < Version::HTTP_2 {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    } else if let Some(connection) = request.extensions.get::<ConnectionShutdown>() {
        connection.graceful_shutdown();
    }
}
