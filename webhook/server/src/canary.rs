//! Tells whether the API server can call both webhooks, with a request that stores nothing and needs no permission.

use std::time::Duration;

use axum::http::header::{CONTENT_TYPE, WARNING};
use axum::http::{HeaderValue, Request};
use depgate_cluster::api::Api;
use depgate_core::kube::object::{GroupKind, text};
use depgate_core::spec::keys;
use serde_json::json;

use crate::lease;
use crate::routes::Step;

pub const KIND: GroupKind = GroupKind::fixed("authentication.k8s.io", "SelfSubjectReview");
pub const PATH: &str = "/apis/authentication.k8s.io/v1/selfsubjectreviews";

const NO_LEADER: &str = "depgate has no leader";

/// How depgate is, as the API server sees it.
#[derive(Debug, Eq, PartialEq)]
pub enum Health {
    /// It answers and releases.
    Working,
    /// It answers, but no replica releases anything.
    NoLeader,
    /// With the API server's words.
    Down(String),
    /// The API server calls no webhook of depgate's.
    NotCalled,
}

/// What a step answers the canary with.
pub fn warnings(step: Step) -> Vec<String> {
    [signature(step)].into_iter().chain(lease::is_leaderless().then(|| NO_LEADER.to_owned())).collect()
}

fn signature(step: Step) -> String {
    format!("depgate answers at {}", step.path())
}

pub async fn wait_until_called(api: &Api) {
    let mut delay = Duration::from_millis(20);
    while let problem @ (Health::Down(_) | Health::NotCalled) = health(api).await {
        if delay > Duration::from_secs(1) {
            tracing::warn!(?problem, "the API server cannot call depgate yet");
        }
        tokio::time::sleep(delay).await;
        delay = Duration::from_secs(5).min(delay * 2);
    }
}

/// Sends the canary.
pub async fn health(api: &Api) -> Health {
    send(api).await.unwrap_or_else(Health::Down)
}

async fn send(api: &Api) -> Result<Health, String> {
    let body = json!({"metadata": {"annotations": {keys::DEPENDS_ON: ""}}}).to_string().into_bytes();
    let request = Request::post(PATH).header(CONTENT_TYPE, "application/json").body(body.into());
    let request = request.map_err(|error| error.to_string())?;
    let response = api.in_time(api.client().send(request)).await.map_err(|error| error.to_string())?;
    if response.status().is_server_error() {
        let body = response.into_body().collect_bytes().await.unwrap_or_default();
        let status: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
        return Err(text(&status["message"]).to_owned());
    }
    let says = |words: &str| {
        let is_it = |header: &HeaderValue| header.to_str().is_ok_and(|header| header.contains(words));
        response.headers().get_all(WARNING).iter().any(is_it)
    };
    Ok(match says(&signature(Step::Mutate)) && says(&signature(Step::Validate)) {
        true if says(NO_LEADER) => Health::NoLeader,
        true => Health::Working,
        false => Health::NotCalled,
    })
}
