//! Reads and writes the waits that the replicas share. If that fails, a wait begins again, which is never early.

use std::sync::LazyLock;

use depgate_core::kube::catalog::Kind;
use depgate_core::kube::object::{ObjectKey, well_known};
use depgate_core::state::wait::Wait;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::api::{Depth, Error, kind_path};
use crate::cache::Cache;

static LEASE: LazyLock<Kind> = LazyLock::new(|| Kind {
    id: well_known::LEASE,
    version: "v1".into(),
    plural: "leases".into(),
    aliases: Vec::new(),
    namespaced: true,
    declares_status: false,
});

pub struct SharedWait<'a> {
    cache: &'a Cache,
    key: String,
    lease: Value,
    pub stored: Option<Wait>,
}

impl<'a> SharedWait<'a> {
    pub async fn read(cache: &'a Cache, key: String) -> Self {
        let read = cache.api().get(&LEASE, &key_of_lease(cache), Depth::Metadata).await;
        let read = read.inspect_err(|error| tracing::warn!(%error, "cannot read the Lease of the waits"));
        let lease = read.ok().flatten().unwrap_or_default();
        Self { stored: Wait::on(&lease, &key, Timestamp::now()), cache, key, lease }
    }

    pub async fn store(&self, wait: Option<Wait>) {
        if wait != self.stored
            && let Err(error) = self.write(wait).await
        {
            tracing::warn!(%error, "cannot write the Lease of the waits");
        }
    }

    async fn write(&self, wait: Option<Wait>) -> Result<(), Error> {
        let (api, lease) = (self.cache.api(), key_of_lease(self.cache));
        if self.lease.is_null() {
            let created =
                api.create(&kind_path(&LEASE, &lease.namespace), &json!({"metadata": {"name": lease.name}})).await;
            created.map(drop).or_else(|error| if error.is(409) { Ok(()) } else { Err(error) })?;
        }
        let annotations = Wait::changes(&self.lease, &self.key, wait, Timestamp::now());
        api.patch(&LEASE, &lease, &json!({"metadata": {"annotations": annotations}})).await.map(drop)
    }
}

fn key_of_lease(cache: &Cache) -> ObjectKey {
    Wait::lease(cache.own_namespace.get().map_or("", String::as_str))
}
