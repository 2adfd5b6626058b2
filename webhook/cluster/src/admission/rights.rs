//! depgate parks only what it will be allowed to release.

use std::time::Duration;

use depgate_core::object::GroupKind;
use depgate_core::parking::Parking;
use depgate_core::readiness::is_built_in_group;
use depgate_core::request::Request;
use serde_json::{Value, json};

use super::Admission;

/// The custom kinds that depgate was lately seen to have the right to patch.
pub struct Patchable(moka::sync::Cache<GroupKind, ()>);

impl Default for Patchable {
    fn default() -> Self {
        Self(moka::sync::Cache::builder().max_capacity(4096).time_to_live(Duration::from_secs(60)).build())
    }
}

impl Admission {
    /// How to park the request's object. RBAC cannot match every Crossplane provider's group, so some are held instead.
    pub(super) async fn parking_for(&self, request: &Request, object: &Value) -> Option<Parking> {
        let id = &request.key.kind;
        let parking = self.cache.config().parking.parking_for(id, object, request.old.as_ref())?;
        if is_built_in_group(&id.group) || self.patchable.0.contains_key(id) {
            return Some(parking);
        }
        // A CRD may be a moment newer than the catalog.
        let Some(kind) = self.cache.catalog().get(id).cloned() else { return Some(parking) };
        let question =
            json!({"spec": {"resourceAttributes": {"verb": "patch", "group": id.group, "resource": kind.plural}}});
        let review = self.cache.api().create("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", &question);
        let review = tokio::time::timeout(Duration::from_secs(2), review).await.ok()?.ok()?;
        (review["status"]["allowed"] == true).then(|| {
            self.patchable.0.insert(id.clone(), ());
            parking
        })
    }
}
