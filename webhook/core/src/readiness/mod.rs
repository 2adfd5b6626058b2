//! Is one object ready? Decided from the object alone, with no API call.

mod built_in;
mod condition;
mod fields;
mod generic;
mod projects;
mod reason;
mod rules;
mod run_once;
#[cfg(test)]
mod tests;

use serde::Serialize;
use serde_json::Value;

pub use built_in::{binds_late, is_built_in_group, needs_only_metadata};
pub use condition::conditions;
use fields::{Fields, group_and_kind, is_behind, is_parked};
use reason::{ready, waiting};
pub use rules::Rules;
pub use run_once::outcome;

/// The three states of an object.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// Dependents may go ahead.
    Ready,
    /// Not ready yet.
    Waiting,
    /// Not ready, and not expected to be without a change.
    Failed,
}

/// How far a run-once object (a Job, a Pod, a Workflow) has come.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Outcome {
    /// It has not ended.
    Unfinished,
    /// It ended well.
    Succeeded,
    /// It ended badly.
    Failed,
}

/// Other objects that have the last word on an object's readiness.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Proviso {
    /// A Service: ready when one of its EndpointSlices is.
    Endpoints,
    /// A webhook configuration: ready when these Services, as (namespace, name), all are.
    Services(Vec<(String, String)>),
    /// A pending claim: ready if this StorageClass binds on first use, since the claim then waits for its pod.
    LateBinding(String),
}

/// An object's state, with the reason for it.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Readiness {
    /// With a proviso, this is `Waiting`: what holds until the other objects are looked at.
    pub state: State,
    /// Lower-case words that read well after `Deployment/infra/db: `.
    pub reason: std::borrow::Cow<'static, str>,
    /// Set when other objects decide.
    pub proviso: Option<Box<Proviso>>,
}

/// Decides whether `object`, which carries its `apiVersion` and `kind`, is ready, with no rules of the user's.
///
/// `declares_status` is what [`declares_status`] says of a custom kind's CRD. Built-in kinds ignore it.
pub fn assess(object: &Value, declares_status: bool) -> Readiness {
    Rules::default().assess(object, declares_status)
}

/// Whether one item of a CRD's `spec.versions` has a status subresource or a `status` property in its schema.
pub fn declares_status(crd_version: &Value) -> bool {
    crd_version["subresources"]["status"].is_object()
        || crd_version["schema"]["openAPIV3Schema"]["properties"]["status"].is_object()
}

/// What keeps an object of any kind waiting, whatever its status says.
fn guard(object: &Value) -> Option<Readiness> {
    if !object["metadata"]["deletionTimestamp"].is_null() {
        Some(waiting("being deleted"))
    } else if is_parked(object) {
        Some(waiting("parked"))
    } else if is_behind(&object["status"]["observedGeneration"], object) {
        Some(reason::unobserved())
    } else if object.text("apiVersion").is_empty() || object.text("kind").is_empty() {
        Some(waiting("has no apiVersion or no kind"))
    } else {
        None
    }
}

/// The verdict for a kind whose rule is written in Rust.
fn by_kind(object: &Value) -> Option<Readiness> {
    let (group, kind) = group_and_kind(object);
    match built_in::rule(group, kind) {
        Some(rule) => Some(rule(object)),
        None => is_built_in_group(group).then(|| ready("exists")),
    }
}
