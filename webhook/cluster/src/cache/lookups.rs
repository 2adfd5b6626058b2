//! Yes-or-no questions that no watch can answer, each settled by one request.

use std::time::Duration;

use depgate_core::kube::catalog::Catalog;
use depgate_core::kube::object::{GroupKind, ObjectKey, annotation};
use depgate_core::kube::request::{Access, User};
use depgate_core::spec::annotations::has_only_for_itself;
use depgate_core::spec::config::Config;
use depgate_core::spec::keys;
use depgate_core::state::world::Blind;
use serde_json::{Value, json};

use crate::api::{Api, Depth, Error};

/// How long a right that was taken away from a user may still count.
const RIGHT_FOR: Duration = Duration::from_secs(10);
const OTHERS_FOR: Duration = Duration::from_secs(60);
/// A decision can do without any answer but a user's rights, so it does not wait long for one.
pub const OPTIONAL_WAIT: Duration = Duration::from_secs(2);

#[derive(Clone, Eq, Hash, PartialEq)]
pub enum Lookup {
    Allows(User, Access),
    /// Whether depgate itself may patch the kind.
    MayPatch(GroupKind),
    /// Whether the object with this key, and this uid if one is given, has this `depends-on`.
    HasEntries(ObjectKey, Box<str>, String),
    /// Whether the object has this `depends-on`, and that key nowhere in its spec.
    HasEntriesOnlyForItself(ObjectKey, String),
    Exists(ObjectKey),
}

/// Remembers each yes for a while. A no is never kept, so a new right counts at once.
pub struct Lookups {
    rights: moka::sync::Cache<Lookup, ()>,
    others: moka::sync::Cache<Lookup, ()>,
}

impl Default for Lookups {
    fn default() -> Self {
        let cache = |capacity, time| moka::sync::Cache::builder().max_capacity(capacity).time_to_live(time).build();
        Self { rights: cache(10_000, RIGHT_FOR), others: cache(4096, OTHERS_FOR) }
    }
}

impl Lookups {
    fn memory_for(&self, lookup: &Lookup) -> &moka::sync::Cache<Lookup, ()> {
        if matches!(lookup, Lookup::Allows(..)) { &self.rights } else { &self.others }
    }

    pub fn is_known_true(&self, lookup: &Lookup) -> bool {
        self.memory_for(lookup).contains_key(lookup)
    }

    pub async fn fetch(&self, api: &Api, catalog: &Catalog, config: &Config, lookup: Lookup) -> Result<bool, Blind> {
        let answer = ask(api, catalog, config, &lookup);
        let is_true = match lookup {
            Lookup::Allows(..) => answer.await?,
            _ => matches!(tokio::time::timeout(OPTIONAL_WAIT, answer).await, Ok(Ok(true))),
        };
        if is_true {
            self.memory_for(&lookup).insert(lookup, ());
        }
        Ok(is_true)
    }
}

async fn ask(api: &Api, catalog: &Catalog, config: &Config, lookup: &Lookup) -> Result<bool, Error> {
    let id = match lookup {
        Lookup::Allows(_, Access { object: key, .. })
        | Lookup::HasEntries(key, ..)
        | Lookup::HasEntriesOnlyForItself(key, _)
        | Lookup::Exists(key) => &key.kind,
        Lookup::MayPatch(id) => id,
    };
    let Some(kind) = catalog.get(id) else { return Ok(false) };
    let review = async |resource: &str, spec: Value| {
        let review = api.create(&format!("/apis/authorization.k8s.io/v1/{resource}"), &json!({"spec": spec})).await?;
        Ok(review["status"]["allowed"] == true)
    };
    match lookup {
        Lookup::Allows(user, _) if user.username.is_empty() => Ok(false),
        Lookup::Allows(User { username, uid, groups, extra }, Access { verb, object }) => {
            // The API server judges a request for a Namespace as one inside it.
            let namespace = if kind.plural == "namespaces" { &object.name } else { &object.namespace };
            let about = json!({"verb": verb, "group": id.group, "resource": kind.plural, "namespace": namespace, "name": object.name});
            let spec =
                json!({"user": username, "uid": uid, "groups": groups, "extra": extra, "resourceAttributes": about});
            review("subjectaccessreviews", spec).await
        }
        Lookup::MayPatch(_) => {
            let about = json!({"verb": "patch", "group": id.group, "resource": kind.plural});
            review("selfsubjectaccessreviews", json!({"resourceAttributes": about})).await
        }
        Lookup::HasEntries(key, uid, entries) => {
            let mut owner = api.get(kind, key, Depth::Metadata).await?.unwrap_or_default();
            Ok(config.adopt(key, &mut owner).is_ok()
                && (uid.is_empty() || owner["metadata"]["uid"] == **uid)
                && annotation(&owner, keys::DEPENDS_ON) == Some(entries))
        }
        Lookup::HasEntriesOnlyForItself(key, entries) => {
            Ok(api.get(kind, key, Depth::Whole).await?.is_some_and(|owner| has_only_for_itself(&owner, entries)))
        }
        Lookup::Exists(key) => Ok(api.get_text(kind, key, Depth::Metadata).await?.is_some()),
    }
}
