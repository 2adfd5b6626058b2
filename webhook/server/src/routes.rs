//! The routes that the API server calls.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{HttpBody, to_bytes};
use axum::extract::{Request, State};
use axum::http::header::CONNECTION;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use depgate_cluster::admission::{Admission, Call};
use depgate_cluster::metrics::METRICS;
use depgate_core::decide::answer::{Admitted, Answer, Refusal};
use depgate_core::decide::status;
use depgate_core::kube::object::ObjectKey;
use depgate_core::kube::object::well_known::FLUX_SOURCES;
use tracing::Level;

use crate::canary;
use crate::review::{Reply, Review};

/// An update carries two objects of up to 3 MiB each, and JSON is larger than what the client may have sent.
const MAX_BODY: usize = 16 * 1024 * 1024;
const TOO_LARGE: &str = "depgate reads a review of up to 16 MiB; make the object smaller, or remove depends-on from it";
const TOO_SLOW: &str = "depgate could not decide in time, because the API server is slow to answer its reads";
const LONGEST_TIMEOUT: Duration = Duration::from_secs(30);

/// The calls of one write.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Step {
    Mutate,
    Validate,
    /// For a write by which Flux or Argo CD announces a new revision.
    Sync,
    /// In place of the others, where `audit` is on.
    Audit,
}

impl Step {
    pub fn path(self) -> &'static str {
        match self {
            Self::Mutate => "/mutate",
            Self::Validate => "/validate",
            Self::Sync => "/sync",
            Self::Audit => "/audit",
        }
    }
}

/// `/mutate`, `/validate`, `/sync` and `/audit`.
pub fn router(admission: Arc<Admission>) -> Router {
    let route = |step: Step| post(move |state, request| handle(step, state, request));
    Router::new()
        .route(Step::Mutate.path(), route(Step::Mutate))
        .route(Step::Validate.path(), route(Step::Validate))
        .route(Step::Sync.path(), route(Step::Sync))
        .route(Step::Audit.path(), route(Step::Audit))
        .with_state(admission)
}

async fn handle(step: Step, State(admission): State<Arc<Admission>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let is_declared_small = body.size_hint().lower() <= MAX_BODY as u64;
    let body = if is_declared_small { to_bytes(body, MAX_BODY).await.ok() } else { None };
    // A held request keeps neither its body nor the connection's buffer.
    let mut response = match body.map(|body| Review::parse(&body)) {
        None => (StatusCode::PAYLOAD_TOO_LARGE, TOO_LARGE).into_response(),
        Some(Err(problem)) => (StatusCode::BAD_REQUEST, problem).into_response(),
        Some(Ok(mut review)) => {
            let uid = std::mem::take(&mut review.uid);
            let is_audit = step == Step::Audit || admission.audits(review.content.namespace());
            let answer = match answer(step, is_audit, &admission, review, &uid, timeout(head.uri.query())).await {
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

async fn answer(
    step: Step,
    is_audit: bool,
    admission: &Admission,
    review: Review,
    uid: &str,
    timeout: Duration,
) -> Answer {
    let Review { kind, operation, sub_resource, content, .. } = review;
    if canary::is_canary(&kind, &operation) {
        return Ok(Admitted::warning(canary::warnings(step)));
    }
    // Until the webhooks follow a new setting, the other steps are still called where `audit` is on.
    let is_skipped = is_audit && (matches!(step, Step::Mutate | Step::Sync) || operation == "DELETE");
    if is_skipped || !matches!(operation.as_str(), "CREATE" | "UPDATE" | "DELETE") {
        return Ok(Admitted::default());
    }
    if !sub_resource.is_empty() && step == Step::Mutate {
        // A status that cannot be read is let through, as it would be with depgate down.
        let answer = async { Ok(content.into_request(kind).map(|it| status::keep_behind(&it)).unwrap_or_default()) };
        return METRICS.observe("status", answer).await;
    }
    // The match conditions send the validating step no other write to a subresource.
    if !sub_resource.is_empty() && step == Step::Validate {
        return Err(Refusal::Forbidden(
            "a status write may not change depends-on keys; change the object itself".into(),
        ));
    }
    let (is_delete, is_flux_source) = (operation == "DELETE", kind.group == FLUX_SOURCES);
    let read = content.into_request(kind);
    let had_annotations = read.as_ref().is_ok_and(|request| request.object["metadata"]["annotations"].is_object());
    let read = read.and_then(|mut request| admission.adopt_entries(&mut request).map(|()| request));
    // A delete is never refused for what cannot be read.
    if is_delete && (read.is_err() || step != Step::Validate) {
        return Ok(Admitted::default());
    }
    // A source's write only warns depgate of a new revision, so nothing may refuse it.
    let is_source = step == Step::Sync && is_flux_source;
    if is_source && read.is_err() {
        return Ok(Admitted::default());
    }
    let request = read?;
    let call = match step {
        _ if is_delete => Call::Delete,
        Step::Mutate => Call::Mutate,
        Step::Sync => Call::Sync,
        Step::Validate if !is_audit => Call::Validate,
        Step::Validate | Step::Audit => Call::Audit,
    };
    let (name, deciding) = admission.run(call, &request, timeout * 2 / 3);
    // Past the API server's own timeout the client would get a 500 that it does not retry, or a pod would start ungated.
    let in_time = async {
        tokio::time::timeout(timeout * 5 / 6, deciding).await.unwrap_or_else(|_| match is_delete || is_source {
            true => Ok(Admitted::warning(vec![TOO_SLOW.into()])),
            false => Err(Refusal::Retry(TOO_SLOW.into())),
        })
    };
    let mut answer = METRICS.observe(name, in_time).await;
    if !had_annotations && request.object["metadata"]["annotations"].is_object() {
        answer.iter_mut().for_each(Admitted::make_room_for_annotations);
    }
    if answer.is_err() || tracing::enabled!(Level::DEBUG) {
        log(step, uid, &request.key, &answer);
    }
    answer
}

fn log(step: Step, uid: &str, key: &ObjectKey, answer: &Answer) {
    let (_span, object) = (tracing::info_span!("review", uid, ?step).entered(), key.to_string());
    match answer {
        Ok(_) => tracing::debug!(object, "admitted"),
        Err(Refusal::Forbidden(reason)) => tracing::info!(object, reason, "refused"),
        Err(Refusal::Retry(reason) | Refusal::Denied(reason)) => tracing::info!(object, reason, "told to wait"),
    }
}

/// The time that the API server says it will wait, as in `?timeout=30s`.
fn timeout(query: Option<&str>) -> Duration {
    let seconds = query.into_iter().flat_map(|query| query.split('&')).find_map(|pair| pair.strip_prefix("timeout="));
    let timeout = seconds.and_then(|seconds| seconds.strip_suffix('s')?.parse().ok()).map(Duration::from_secs);
    timeout.unwrap_or(LONGEST_TIMEOUT).min(LONGEST_TIMEOUT)
}
