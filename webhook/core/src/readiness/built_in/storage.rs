//! Claims, volumes and their classes.

use serde_json::Value;

use crate::readiness::fields::Fields;
use crate::readiness::reason::{failed, quoting, ready, subject_to, waiting};
use crate::state::verdict::{Proviso, Readiness};

/// Older than `spec.storageClassName`, and still ahead of it where both are set.
const CLASS_ANNOTATION: &str = "volume.beta.kubernetes.io/storage-class";

/// Whether a StorageClass leaves its claims pending until a pod uses them.
pub fn binds_late(object: &Value) -> bool {
    object["volumeBindingMode"] == "WaitForFirstConsumer"
}

pub(super) fn class(_class: &Value) -> Readiness {
    ready("exists")
}

pub(super) fn claim(claim: &Value) -> Readiness {
    let spec = &claim["spec"];
    let class = claim["metadata"]["annotations"][CLASS_ANNOTATION].as_str().unwrap_or(spec.text("storageClassName"));
    match claim["status"].text("phase") {
        "Bound" => ready("bound"),
        "Lost" => failed("its volume is lost"),
        // A claim that names its volume binds without waiting for a pod, whatever its class.
        _ if class.is_empty() || !spec.text("volumeName").is_empty() => waiting("not bound"),
        _ => subject_to(Proviso::LateBinding(class.to_owned()), "not bound"),
    }
}

pub(super) fn volume(volume: &Value) -> Readiness {
    let status = &volume["status"];
    match status.text("phase") {
        "Available" => ready("available"),
        "Bound" => ready("bound"),
        "Released" => waiting("released by its claim and not reclaimed"),
        "Failed" => failed(quoting("failed", &[status.text("reason"), status.text("message")])),
        _ => waiting("pending"),
    }
}

pub(super) fn attachment(attachment: &Value) -> Readiness {
    let status = &attachment["status"];
    if status["attached"] == true {
        ready("attached")
    } else {
        // The attacher retries, so an error is not final.
        waiting(quoting("not attached", &[status["attachError"].text("message")]))
    }
}
