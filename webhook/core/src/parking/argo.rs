//! Argo CD tries a sync only once, so refusing it is enough. A release makes it look again.

use serde_json::{Value, json};

use super::state::{Mechanism, Parked, Parking};

pub(super) fn sync_parking() -> Parking {
    Parking { what: Parked::Sync { serving: "sync".into() }, ..Parking::new(Mechanism::ArgoSync, None) }
}

/// The merge patch that makes Argo CD look at the Application's repository again.
pub fn refresh() -> Value {
    json!({"metadata": {"annotations": {"argocd.argoproj.io/refresh": "normal"}}})
}
