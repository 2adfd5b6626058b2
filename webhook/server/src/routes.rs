//! The routes that the API server calls.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, RawQuery, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use depgate_cluster::admission::{Admission, Admitted, Answer, Refusal};
use depgate_cluster::metrics::METRICS;
use tracing::Instrument;

use crate::canary;
use crate::review::Review;

/// An update carries two objects of up to 3 MiB each, and JSON is larger than what the client may have sent.
const MAX_BODY: usize = 16 * 1024 * 1024;
const LONGEST_TIMEOUT: Duration = Duration::from_secs(30);

/// The two calls of one write.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Step {
    Mutate,
    Validate,
}

impl Step {
    pub fn path(self) -> &'static str {
        match self {
            Self::Mutate => "/mutate",
            Self::Validate => "/validate",
        }
    }
}

pub fn router(admission: Arc<Admission>) -> Router {
    let route = |step: Step| post(move |state, query, body| handle(step, state, query, body));
    Router::new()
        .route(Step::Mutate.path(), route(Step::Mutate))
        .route(Step::Validate.path(), route(Step::Validate))
        .layer(DefaultBodyLimit::max(MAX_BODY))
        .with_state(admission)
}

async fn handle(
    step: Step,
    State(admission): State<Arc<Admission>>,
    RawQuery(query): RawQuery,
    body: Bytes,
) -> Response {
    let review = match Review::parse(&body) {
        Ok(review) => review,
        Err(problem) => return (StatusCode::BAD_REQUEST, problem).into_response(),
    };
    let span = tracing::info_span!("review", uid = review.uid, ?step);
    let answer = answer(step, &admission, &review, max_hold(query.as_deref())).instrument(span).await;
    Json(review.respond(answer)).into_response()
}

async fn answer(step: Step, admission: &Admission, review: &Review<'_>, max_hold: Duration) -> Answer {
    if review.kind == canary::KIND {
        return Ok(Admitted::warning(vec![canary::warning(step)]));
    }
    if !matches!(review.operation.as_str(), "CREATE" | "UPDATE" | "DELETE") {
        return Ok(Admitted::default());
    }
    // The match conditions send no other write to a subresource.
    if !review.sub_resource.is_empty() {
        return Err(Refusal::Forbidden(
            "a status write may not change depends-on keys; change the object itself".into(),
        ));
    }
    let is_delete = review.operation == "DELETE";
    let read = review.request().and_then(|mut request| admission.adopt_kpt(&mut request).map(|()| request));
    // A delete is never refused for what cannot be read.
    if is_delete && (read.is_err() || step == Step::Mutate) {
        return Ok(Admitted::default());
    }
    let request = read?;
    let answer = match step {
        _ if is_delete => METRICS.observe("delete", admission.delete(&request, max_hold)).await,
        Step::Mutate => METRICS.observe("mutate", admission.mutate(&request)).await,
        Step::Validate => METRICS.observe("validate", admission.validate(&request, max_hold)).await,
    };
    let object = request.key.to_string();
    match &answer {
        Ok(_) => tracing::debug!(object, "admitted"),
        Err(Refusal::Forbidden(reason)) => tracing::info!(object, reason, "refused"),
        Err(Refusal::Retry(reason) | Refusal::Denied(reason)) => tracing::info!(object, reason, "told to wait"),
    }
    answer
}

/// Two thirds of the time that the API server says it will wait, as in `?timeout=30s`.
fn max_hold(query: Option<&str>) -> Duration {
    let seconds = query.into_iter().flat_map(|query| query.split('&')).find_map(|pair| pair.strip_prefix("timeout="));
    let timeout = seconds.and_then(|seconds| seconds.strip_suffix('s')?.parse().ok()).map(Duration::from_secs);
    timeout.unwrap_or(LONGEST_TIMEOUT).min(LONGEST_TIMEOUT) * 2 / 3
}
