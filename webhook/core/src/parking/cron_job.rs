//! A changed CronJob keeps its schedule, and its Jobs are made from the serving version. A new one is suspended.

use serde_json::Value;

use super::label::Workload;
use super::state::Kept;
use crate::kube::object::{self, TEMPLATE_PATHS};

pub(super) struct CronJob;

impl Workload for CronJob {
    fn templates(&self) -> &'static [&'static [&'static str]] {
        &TEMPLATE_PATHS[1..]
    }

    fn keep(&self, serving: &Value) -> Kept {
        Kept { job_template: serving["spec"]["jobTemplate"].clone(), ..Kept::default() }
    }
}

/// Turns `job` into one of the serving `template`. What says when and how it was started stays.
pub fn remake(job: &mut Value, template: &Value) {
    let mut annotations = template["metadata"]["annotations"].clone();
    for key in ["batch.kubernetes.io/cronjob-scheduled-timestamp", "cronjob.kubernetes.io/instantiate"] {
        object::set_or_remove(&mut annotations, &[key], job["metadata"]["annotations"][key].clone());
    }
    object::set_or_remove(job, &["metadata", "annotations"], annotations);
    object::set_or_remove(job, &["metadata", "labels"], template["metadata"]["labels"].clone());
    object::set(job, &["spec"], template["spec"].clone());
}
