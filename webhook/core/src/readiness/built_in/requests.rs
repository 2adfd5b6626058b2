//! Kinds that ask for one thing to be done: ready once it is.

use serde_json::Value;

use crate::readiness::condition::Condition;
use crate::readiness::fields::Fields;
use crate::readiness::reason::{failed, ready, waiting};
use crate::state::verdict::Readiness;

/// A CertificateSigningRequest or a PodCertificateRequest; only the first needs approval.
pub(super) fn certificate(request: &Value) -> Readiness {
    let status = &request["status"];
    if let Some(denial) = Condition::find_true(request, "Denied") {
        failed(denial.explain("denied"))
    } else if let Some(failure) = Condition::find_true(request, "Failed") {
        failed(failure.explain("failed"))
    } else if !status.text("certificate").is_empty() || !status.text("certificateChain").is_empty() {
        ready("issued")
    } else if request["kind"] == "CertificateSigningRequest" && Condition::find_true(request, "Approved").is_none() {
        waiting("not approved")
    } else {
        waiting("not issued")
    }
}

pub(super) fn storage_migration(migration: &Value) -> Readiness {
    done_when(migration, "Succeeded")
}

pub(super) fn eviction(eviction: &Value) -> Readiness {
    done_when(eviction, "TargetEvicted")
}

pub(super) fn pool_status(request: &Value) -> Readiness {
    done_when(request, "Complete")
}

fn done_when(request: &Value, success: &str) -> Readiness {
    match (Condition::find_true(request, "Failed"), Condition::find_true(request, success)) {
        (Some(failure), _) => failed(failure.explain("failed")),
        (None, Some(_)) => ready("completed"),
        (None, None) => waiting("not completed"),
    }
}
