//! depgate under the engines of Flux and Argo CD. Every test runs once for each.

pub mod drift;
mod force;
pub mod health;
mod lifecycle;

use depgate_e2e::manifests::*;
use depgate_e2e::*;
use serde_json::{Value, json};

/// A Job that is parked by `spec.suspend`.
fn timed_job(name: &str) -> Value {
    job(name).with(json!({"spec": {"activeDeadlineSeconds": 600}}))
}

/// A CronJob that is due on leap days only.
fn cron_job(name: &str) -> Value {
    let spec = json!({"schedule": "0 0 29 2 *", "jobTemplate": {"spec": job(name)["spec"]}});
    object("batch/v1", "CronJob", name, json!({"spec": spec}))
}

/// A Flux source. Like Flux's own CRD, this one gives a new object the observed generation -1.
fn bucket(name: &str) -> Value {
    static INSTALLED: std::sync::Once = std::sync::Once::new();
    INSTALLED.call_once(|| {
        let mut definition = crd("source.toolkit.fluxcd.io", "Bucket");
        let served = &mut definition["spec"]["versions"][0];
        served["subresources"] = json!({"status": {}});
        served["schema"]["openAPIV3Schema"]["properties"]["status"]["default"] = json!({"observedGeneration": -1});
        shared().install(&definition);
    });
    object("source.toolkit.fluxcd.io/v1", "Bucket", name, json!({"spec": {"bucketName": name, "interval": "5m"}}))
}

/// Waits until a sync has been told to wait.
fn wait_refused(ns: &Namespace<'_>) {
    eventually("a 429", || gitops::refusals(ns) > 0);
}
