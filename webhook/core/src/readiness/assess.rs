//! Which rule decides for an object.

use serde_json::Value;

use super::fields::{Fields, group_and_kind, is_behind, is_parked};
use super::reason::{self, ready, waiting};
use super::{built_in, generic, projects};
use crate::kube::catalog::is_built_in_group;
use crate::spec::rules::{Absent, Rules};
use crate::state::verdict::Readiness;

impl Rules {
    /// Decides whether `object` is ready: by the guards, the user's rule, the built-in rule, or else the generic one.
    ///
    /// `declares_status` is what [`declares_status`](crate::kube::catalog::declares_status) says of a custom kind's CRD.
    pub fn assess(&self, object: &Value, declares_status: bool) -> Readiness {
        let (group, kind) = group_and_kind(object);
        guard(object)
            .or_else(|| self.find(group, kind).map(|checks| checks.assess(object, Absent::Unset)))
            .or_else(|| by_kind(object))
            .or_else(|| projects::assess(object))
            .unwrap_or_else(|| generic::assess(object, declares_status))
    }
}

/// Decides whether `object`, which carries its `apiVersion` and `kind`, is ready, with no rules of the user's.
///
/// `declares_status` is whether the CRD of a custom kind declares a status. Built-in kinds ignore it.
pub fn assess(object: &Value, declares_status: bool) -> Readiness {
    Rules::default().assess(object, declares_status)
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
