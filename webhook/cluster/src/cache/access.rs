//! Access reviews.

use std::time::Duration;

use depgate_core::request::User;
use depgate_core::tenancy::Access;
use depgate_core::world::Blind;
use serde_json::json;

use super::Cache;

/// How long a right that was taken away may still count. A refusal is never kept, so a new right counts at once.
const ALLOWED_FOR: Duration = Duration::from_secs(10);

type Question = (User, Access);

pub struct Reviews {
    allowed: moka::sync::Cache<Question, ()>,
}

impl Default for Reviews {
    fn default() -> Self {
        Self { allowed: moka::sync::Cache::builder().max_capacity(10_000).time_to_live(ALLOWED_FOR).build() }
    }
}

impl Reviews {
    pub fn is_known_allowed(&self, question: &Question) -> bool {
        self.allowed.contains_key(question)
    }

    pub async fn fetch(&self, cache: &Cache, question: Question) -> Result<bool, Blind> {
        let (user, Access { verb, object }) = &question;
        let Some(kind) = cache.catalog().get(&object.kind).cloned().filter(|_| !user.username.is_empty()) else {
            return Ok(false);
        };
        // The API server judges a request for a Namespace as one inside it.
        let namespace = if kind.plural == "namespaces" { &object.name } else { &object.namespace };
        let attributes = json!({"verb": verb, "group": kind.id.group, "resource": kind.plural, "namespace": namespace, "name": object.name});
        let spec = json!({
            "user": user.username, "uid": user.uid, "groups": user.groups, "extra": user.extra,
            "resourceAttributes": attributes,
        });
        let review =
            cache.api.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", &json!({"spec": spec})).await?;
        let is_allowed = review["status"]["allowed"] == true;
        if is_allowed {
            self.allowed.insert(question, ());
        }
        Ok(is_allowed)
    }
}
