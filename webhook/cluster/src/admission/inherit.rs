//! Tells a child whose controller copied `depends-on` from its owner. The owner has had that wait already.

use std::time::Duration;

use depgate_core::keys;
use depgate_core::object::annotation;
use depgate_core::parking::Parking;
use depgate_core::request::Request;

use crate::api::Depth;
use crate::cache::Cache;

/// Remembers an owner's uid with an annotation that it was seen to carry.
pub struct Parents(moka::sync::Cache<(Box<str>, String), ()>);

impl Default for Parents {
    fn default() -> Self {
        Self(moka::sync::Cache::builder().max_capacity(1024).time_to_live(Duration::from_secs(60)).build())
    }
}

impl Parents {
    pub async fn is_inherited(&self, cache: &Cache, request: &Request) -> bool {
        let (Some(entries), Some(owner)) = (annotation(&request.object, keys::DEPENDS_ON), request.possible_parent())
        else {
            return false;
        };
        // The controller reads a parked object's entries, so they are always checked.
        if request.old.as_ref().and_then(Parking::of).is_some() {
            return false;
        }
        let pair = (owner.uid.clone(), entries.to_owned());
        if self.0.contains_key(&pair) {
            return true;
        }
        let Some(kind) = cache.catalog().get(&owner.kind).cloned() else { return false };
        let key = owner.key(&request.key.namespace);
        let read = tokio::time::timeout(Duration::from_secs(2), cache.api().get(&kind, &key, Depth::Metadata)).await;
        let Ok(Ok(Some(mut parent))) = read else { return false };
        if cache.config().read_kpt_annotation && depgate_core::kpt::adopt(&mut parent).is_err() {
            return false;
        }
        let is_inherited =
            parent["metadata"]["uid"] == *owner.uid && annotation(&parent, keys::DEPENDS_ON) == Some(entries);
        if is_inherited {
            self.0.insert(pair, ());
        }
        is_inherited
    }
}
