//! Release once the webhooks are gone: the command makes the controller's writes itself.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use depgate_cluster::api::{Api, Depth, Error};
use depgate_cluster::cache::{Cache, Consistency};
use depgate_cluster::controller;
use depgate_core::kube::catalog::Catalog;
use depgate_core::kube::labels::Selector;
use depgate_core::kube::object::{annotation, label};
use depgate_core::spec::config::Config;
use depgate_core::spec::keys;
use depgate_core::state::marks::Met;
use depgate_core::state::parking::READY;
use depgate_core::state::protection::CONFIGURATION;
use depgate_core::state::record::Record;
use k8s_openapi::api::admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration};
use kube::api::DeleteParams;
use serde_json::json;

use super::Attempt;
use super::scope::{Found, list, pod_kind};
use crate::output;

/// An account that may not look takes them to be there.
pub async fn webhooks_are_gone(api: &Api) -> anyhow::Result<bool> {
    let configurations = kube::Api::<MutatingWebhookConfiguration>::all(api.client());
    match api.in_time(configurations.get_opt(CONFIGURATION)).await {
        Err(error) if error.is(403) => Ok(false),
        found => Ok(found.context("cannot read depgate's webhook configuration")?.is_none()),
    }
}

pub async fn start(api: &Api, timeout: Duration) -> anyhow::Result<Arc<Cache>> {
    let started =
        tokio::time::timeout(timeout, Cache::start(api.clone(), Config::default(), Consistency::Cached)).await;
    let started =
        started.context("cannot learn the custom kinds; this needs list and watch on CRDs and APIServices")?;
    started.context("cannot discover kinds")
}

/// The validating one goes first: alone, it would hold what the other no longer parks.
pub async fn remove_webhooks(api: &Api) -> anyhow::Result<()> {
    let options = DeleteParams::default();
    let validating = kube::Api::<ValidatingWebhookConfiguration>::all(api.client());
    let deleted = api.in_time(validating.delete(CONFIGURATION, &options)).await;
    report_removal("ValidatingWebhookConfiguration", deleted.map(drop))?;
    let mutating = kube::Api::<MutatingWebhookConfiguration>::all(api.client());
    let deleted = api.in_time(mutating.delete(CONFIGURATION, &options)).await;
    report_removal("MutatingWebhookConfiguration", deleted.map(drop))
}

fn report_removal(kind: &str, deleted: Result<(), Error>) -> anyhow::Result<()> {
    match deleted {
        Ok(()) => output::print(|out| writeln!(out, "{kind}/{CONFIGURATION} deleted")),
        Err(error) if error.is(404) => Ok(()),
        Err(error) => Err(error).context(format!("cannot delete {kind}/{CONFIGURATION}")),
    }
}

pub(super) async fn release(cache: &Cache, Found { kind, key, .. }: &Found) -> Result<Attempt, Error> {
    let Some(object) = cache.api().get(kind, key, Depth::Whole).await? else {
        return Ok(Attempt::Again("it was made anew".into()));
    };
    let record = Record::of(key.clone(), &object);
    let Some(parking) = record.parking() else { return Ok(Attempt::Released) };
    let written = controller::release(cache, &record, parking, &Met::of(&object)).await?;
    Ok(match label(&written, keys::PARKED) {
        Some(_) => Attempt::Again("a webhook parks it again".into()),
        None => Attempt::Released,
    })
}

/// Nothing will signal these pods again, so their cluster dependencies are declared ready. Returns the failures.
pub async fn open_sidecar_gates(api: &Api, catalog: &Catalog, namespace: Option<&str>) -> anyhow::Result<Vec<String>> {
    let (pods, selector) = (pod_kind(catalog)?, Selector::parse(keys::FOLLOWED).map_err(anyhow::Error::msg)?);
    let followed = list(api, &pods, namespace.unwrap_or_default(), &selector).await.context("cannot list pods")?;
    let patch = json!({"metadata": {"annotations": {keys::SIGNAL: READY}}});
    let mut problems = Vec::new();
    for Found { key, object, .. } in followed {
        if annotation(&object, keys::SIGNAL).and_then(|signal| signal.lines().next()) == Some(READY) {
            continue;
        }
        match api.patch(&pods, &key, &patch).await {
            Ok(_) => output::print(|out| writeln!(out, "{key} signalled"))?,
            Err(error) if error.is(404) => {}
            Err(error) => problems.push(format!("the gate of {key} still waits: {error}")),
        }
    }
    Ok(problems)
}
