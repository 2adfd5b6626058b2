//! The plain-HTTP routes for probes and Prometheus.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use depgate_cluster::metrics::METRICS;
use depgate_cluster::tasks;

pub fn router(is_ready: Arc<AtomicBool>) -> Router {
    Router::new()
        .route("/healthz", get(healthz))
        .route("/readyz", get(readyz))
        .route("/metrics", get(metrics))
        .with_state(is_ready)
}

async fn healthz() -> (StatusCode, String) {
    match &tasks::dead()[..] {
        [] => (StatusCode::OK, "ok\n".into()),
        dead => (
            StatusCode::INTERNAL_SERVER_ERROR,
            format!("these tasks have ended: {}; restart depgate\n", dead.join(", ")),
        ),
    }
}

async fn readyz(State(is_ready): State<Arc<AtomicBool>>) -> (StatusCode, &'static str) {
    if is_ready.load(Ordering::Relaxed) {
        (StatusCode::OK, "ok\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "starting or stopping; the log says what it waits for\n")
    }
}

async fn metrics() -> impl IntoResponse {
    ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], METRICS.render())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_liveness_probe_fails_once_a_vital_task_has_ended() {
        assert_eq!(healthz().await.0, StatusCode::OK);
        tasks::spawn_vital("certificate", async {});
        while healthz().await.0 == StatusCode::OK {
            tokio::task::yield_now().await;
        }
        assert_eq!(healthz().await.1, "these tasks have ended: certificate; restart depgate\n");
    }
}
