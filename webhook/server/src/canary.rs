//! Proves that the API server can call both webhooks, with a request that stores nothing and needs no permission.

use std::time::Duration;

use axum::http::header::{CONTENT_TYPE, WARNING};
use axum::http::{HeaderValue, Request};
use depgate_cluster::api::Api;
use depgate_core::kube::object::GroupKind;
use depgate_core::spec::keys;
use serde_json::json;

use crate::routes::Step;

pub const KIND: GroupKind = GroupKind::fixed("authentication.k8s.io", "SelfSubjectReview");
pub const PATH: &str = "/apis/authentication.k8s.io/v1/selfsubjectreviews";

/// What a step answers the canary with.
pub fn warning(step: Step) -> String {
    format!("depgate answers at {}", step.path())
}

pub async fn wait_until_called(api: &Api) {
    let mut delay = Duration::from_millis(20);
    while let Err(problem) = send(api).await {
        if delay > Duration::from_secs(1) {
            tracing::warn!(problem, "the API server cannot call depgate yet");
        }
        tokio::time::sleep(delay).await;
        delay = Duration::from_secs(5).min(delay * 2);
    }
}

async fn send(api: &Api) -> Result<(), String> {
    let body = json!({"metadata": {"annotations": {keys::DEPENDS_ON: ""}}}).to_string().into_bytes();
    let request = Request::post(PATH).header(CONTENT_TYPE, "application/json").body(body.into());
    let request = request.map_err(|error| error.to_string())?;
    let response = api.in_time(api.client().send(request)).await.map_err(|error| error.to_string())?;
    let has_answered = |step: Step| {
        let is_its = |header: &HeaderValue| header.to_str().is_ok_and(|header| header.contains(&warning(step)));
        response.headers().get_all(WARNING).iter().any(is_its)
    };
    if has_answered(Step::Mutate) && has_answered(Step::Validate) {
        return Ok(());
    }
    let body = response.into_body().collect_bytes().await.unwrap_or_default();
    let status: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
    Err(status["message"].as_str().unwrap_or("it has not loaded the webhooks").to_owned())
}
