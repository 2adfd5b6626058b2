//! Release while depgate is down, has no leader or is being removed: the command makes the controller's writes itself.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use depgate_cluster::api::{Api, Depth, Error};
use depgate_cluster::cache::{Cache, Consistency};
use depgate_cluster::{controller, events};
use depgate_core::decide::answer::Reason;
use depgate_core::kube::catalog::Catalog;
use depgate_core::kube::labels::Selector;
use depgate_core::kube::object::{annotation, label};
use depgate_core::spec::config::Config;
use depgate_core::spec::keys;
use depgate_core::state::marks::Met;
use depgate_core::state::parking::READY;
use depgate_core::state::protection::CONFIGURATION;
use depgate_core::state::record::Record;
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding,
    ValidatingWebhookConfiguration,
};
use kube::api::DeleteParams;
use serde_json::json;

use super::Attempt;
use super::bypass::Bypass;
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

/// An uninstall has to know every custom kind. A release of some objects can do with what its user may see.
pub async fn start(api: &Api, timeout: Duration, is_uninstall: bool) -> anyhow::Result<Arc<Cache>> {
    let api = api.writing_as(keys::BREAK_GLASS_MANAGER);
    let started = if is_uninstall {
        tokio::time::timeout(timeout, Cache::start(api, Config::default(), Consistency::Cached)).await
    } else {
        tokio::time::timeout(timeout, Cache::start_for_user(api, Config::default())).await
    };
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

/// This comes last: without the policy, whatever is still parked by its controller's next step starts.
pub async fn remove_policy(api: &Api) -> anyhow::Result<()> {
    let options = DeleteParams::default();
    let bindings = kube::Api::<ValidatingAdmissionPolicyBinding>::all(api.client());
    let binding = api.in_time(bindings.delete(CONFIGURATION, &options)).await.map(drop);
    // With nothing parked the policy refuses nothing, so an account that may only remove the webhooks has not failed.
    if binding.as_ref().is_err_and(|error| error.is(403)) {
        output::note(
            "the admission policy may be left; delete validatingadmissionpolicybinding/depgate and validatingadmissionpolicy/depgate",
        );
        return Ok(());
    }
    report_removal("ValidatingAdmissionPolicyBinding", binding)?;
    let policies = kube::Api::<ValidatingAdmissionPolicy>::all(api.client());
    report_removal("ValidatingAdmissionPolicy", api.in_time(policies.delete(CONFIGURATION, &options)).await.map(drop))
}

fn report_removal(kind: &str, deleted: Result<(), Error>) -> anyhow::Result<()> {
    match deleted {
        Ok(()) => output::print(|out| writeln!(out, "{kind}/{CONFIGURATION} deleted")),
        Err(error) if error.is(404) => Ok(()),
        Err(error) => Err(error).context(format!("cannot delete {kind}/{CONFIGURATION}")),
    }
}

pub(super) async fn release(cache: &Cache, found: &Found, bypass: &Bypass) -> Result<Attempt, Error> {
    let Found { kind, key, .. } = found;
    if bypass.until.is_some() {
        bypass.put_on(cache.api(), found).await?;
    }
    let Some(object) = cache.api().get(kind, key, Depth::Whole).await? else {
        return Ok(Attempt::Again("it was made anew".into()));
    };
    let record = Record::of(key.clone(), &object);
    let Some(parking) = record.parking() else { return Ok(Attempt::Released) };
    controller::unlock_revisions(cache, &record).await?;
    let written = controller::force(cache, &record, parking, &Met::of(&object)).await?;
    if label(&written, keys::PARKED) == Some("true") {
        return Ok(Attempt::Again("a webhook parks it again".into()));
    }
    events::write_now(cache, &record, Reason::Bypassed, &format!("released by hand: {}", bypass.reason)).await;
    Ok(Attempt::Released)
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
