//! The routes that the API server calls.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{Path, Request, State};
use axum::http::header::CONNECTION;
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use depgate_certs::Paths;
use depgate_cluster::admission::{Admission, Call};
use depgate_cluster::metrics::METRICS;
use depgate_core::decide::answer::{Admitted, Answer, Refusal};
use depgate_core::kube::object::ObjectKey;
use depgate_core::kube::object::well_known::FLUX_SOURCES;
use futures::StreamExt;
use tracing::Level;

use crate::canary;
use crate::review::{Reply, Review};
use crate::route::Route;

/// An update carries two objects of up to 3 MiB each, and JSON is larger than what the client may have sent.
const MAX_BODY: usize = 16 * 1024 * 1024;
const TOO_LARGE: &str = "depgate reads a review of up to 16 MiB; make the object smaller, or remove depends-on from it";
const TOO_SLOW: &str = "depgate could not decide in time, because the API server is slow to answer its reads";
const STATUS_WRITE: &str = "a status write may not change depends-on keys; change the object itself";
const LONGEST_TIMEOUT: Duration = Duration::from_secs(30);

/// The routes for the API server alone: each step, below a secret that `paths` accepts.
pub fn guarded_router(admission: Arc<Admission>, paths: Arc<Paths>) -> Router {
    let guard = async |State(paths): State<Arc<Paths>>, Path(secret): Path<String>, request: Request, next: Next| {
        if paths.accepts(&secret).await { next.run(request).await } else { StatusCode::NOT_FOUND.into_response() }
    };
    Router::new().nest("/{secret}", router(admission)).route_layer(from_fn_with_state(paths, guard))
}

/// A route for each step, which believes any caller.
pub fn router(admission: Arc<Admission>) -> Router {
    let add = |all: Router<_>, (route, path)| all.route(path, post(move |state, it| handle(route, state, it)));
    Route::ALL.into_iter().fold(Router::new(), add).with_state(admission)
}

async fn handle(route: Route, State(admission): State<Arc<Admission>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let body = read_to_end(body).await;
    // A held request keeps neither its body nor the connection's buffer.
    let mut response = match body.map(|body| Review::parse(&body)) {
        None => (StatusCode::PAYLOAD_TOO_LARGE, TOO_LARGE).into_response(),
        Some(Err(problem)) => (StatusCode::BAD_REQUEST, problem).into_response(),
        Some(Ok(mut review)) => {
            let uid = std::mem::take(&mut review.uid);
            let is_audit = route == Route::Audit || admission.audits(&review.namespace);
            let answer = match answer(route, is_audit, &admission, review, &uid, timeout(head.uri.query())).await {
                Err(Refusal::Forbidden(words) | Refusal::Retry(words) | Refusal::Denied(words)) if is_audit => {
                    Ok(Admitted::warning(vec![format!("audit: {words}")]))
                }
                answer => answer,
            };
            Json(Reply::new(uid, answer)).into_response()
        }
    };
    // The API server keeps its connections when endpoints move, and a write fails if one closes just as it is used.
    if admission.is_draining() {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

/// None if it is too large. It is read all the same: a call that is cut off would show its secret path to the client.
async fn read_to_end(body: Body) -> Option<Vec<u8>> {
    let size = usize::try_from(body.size_hint().lower()).ok().filter(|size| *size <= MAX_BODY);
    let (mut whole, mut chunks) = (size.map(Vec::with_capacity), body.into_data_stream());
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.ok()?;
        whole = whole.filter(|whole| whole.len() + chunk.len() <= MAX_BODY);
        whole.iter_mut().for_each(|whole| whole.extend_from_slice(&chunk));
    }
    whole
}

async fn answer(
    route: Route,
    is_audit: bool,
    admission: &Admission,
    review: Review,
    uid: &str,
    timeout: Duration,
) -> Answer {
    let (is_delete, is_status) = (review.operation == "DELETE", !review.sub_resource.is_empty());
    if canary::is_canary(&review.kind, &review.operation) {
        return Ok(Admitted::warning(canary::warnings(route)));
    }
    let call = match route {
        _ if !["CREATE", "UPDATE", "DELETE"].contains(&review.operation.as_str()) => return Ok(Admitted::default()),
        Route::Validate if is_delete && !is_audit => Call::Delete,
        // The match conditions send the validating step no other write to a subresource.
        Route::Validate if is_status => return Err(Refusal::Forbidden(STATUS_WRITE.into())),
        Route::Validate | Route::Audit if is_audit && !is_delete => Call::Audit,
        // Until the webhooks follow a new setting, the other steps are still called where `audit` is on.
        _ if is_audit || is_delete => return Ok(Admitted::default()),
        Route::Alive | Route::Audit => return Ok(Admitted::default()),
        Route::Hold => Call::Hold,
        Route::Mutate if is_status => Call::Status,
        Route::Mutate => Call::Mutate,
        Route::Validate => Call::Validate,
        Route::Lenient => Call::MutateAndValidate,
        Route::Unreleased => Call::Unreleased,
        Route::Finalize => Call::Finalize,
        Route::Sync => Call::Sync,
    };
    // These only inform depgate, so nothing may refuse them. Nor is a delete refused for what cannot be read.
    let always_passes = matches!(call, Call::Status) || route == Route::Sync && review.kind.group == FLUX_SOURCES;
    let read = review.into_request();
    let had_annotations = read.as_ref().is_ok_and(|request| request.object["metadata"]["annotations"].is_object());
    let adopts = !matches!(call, Call::Status | Call::Unreleased | Call::Finalize);
    let request =
        match read.and_then(|mut it| if adopts { admission.adopt_entries(&mut it).map(|()| it) } else { Ok(it) }) {
            Err(_) if always_passes || is_delete => return Ok(Admitted::default()),
            read => read?,
        };
    let (name, deciding) = admission.run(call, &request, max_hold(timeout));
    // Past the API server's own timeout the client would get a 500 that it does not retry, or a pod would start ungated.
    let in_time = async {
        tokio::time::timeout(timeout * 5 / 6, deciding).await.unwrap_or_else(|_| match always_passes {
            true => Ok(Admitted::warning(vec![TOO_SLOW.into()])),
            false => Err(Refusal::Retry(TOO_SLOW.into())),
        })
    };
    let mut answer = METRICS.observe(name, in_time).await;
    if !had_annotations && request.object["metadata"]["annotations"].is_object() {
        answer.iter_mut().for_each(Admitted::make_room_for_annotations);
    }
    if answer.is_err() || tracing::enabled!(Level::DEBUG) {
        log(route, uid, &request.key, &answer);
    }
    answer
}

fn log(route: Route, uid: &str, key: &ObjectKey, answer: &Answer) {
    let (_span, object) = (tracing::info_span!("review", uid, step = ?route).entered(), key.to_string());
    match answer {
        Ok(_) => tracing::debug!(object, "admitted"),
        Err(Refusal::Forbidden(reason)) => tracing::info!(object, reason, "refused"),
        Err(Refusal::Retry(reason) | Refusal::Denied(reason)) => tracing::info!(object, reason, "told to wait"),
    }
}

/// The API server gives each call no more than what is left of its request, so all holds of one request end in time.
/// It rounds that up to a whole second.
fn max_hold(timeout: Duration) -> Duration {
    (timeout * 2 / 3).min(timeout.saturating_sub(Duration::from_millis(1100)))
}

/// The time that the API server says it will wait, as in `?timeout=30s`.
fn timeout(query: Option<&str>) -> Duration {
    let seconds = query.into_iter().flat_map(|query| query.split('&')).find_map(|pair| pair.strip_prefix("timeout="));
    let timeout = seconds.and_then(|seconds| seconds.strip_suffix('s')?.parse().ok()).map(Duration::from_secs);
    timeout.unwrap_or(LONGEST_TIMEOUT).min(LONGEST_TIMEOUT)
}
