//! Some of the names in a namespace, for "did you mean" where a kind is too large to be watched whole.

use std::sync::Arc;
use std::time::Duration;

use depgate_core::kube::catalog::Catalog;
use depgate_core::kube::labels::Selector;
use depgate_core::kube::query::Query;
use smol_str::SmolStr;

use super::digest::Header;
use super::lookups::OPTIONAL_WAIT;
use crate::api::{Api, Collection, Depth};
use crate::collections::Listing;

const MAX_NAMES: usize = 200;

pub struct Names(moka::future::Cache<Query, Arc<[SmolStr]>>);

impl Default for Names {
    fn default() -> Self {
        Self(moka::future::Cache::builder().max_capacity(256).time_to_live(Duration::from_secs(10)).build())
    }
}

impl Names {
    /// A list that fails or is slow gives none.
    pub async fn fetch(&self, api: &Api, catalog: &Catalog, namespace: Query) -> Arc<[SmolStr]> {
        let Some(kind) = catalog.get(namespace.kind()) else { return Arc::default() };
        let (selector, depth) = (&Selector::default(), Depth::Metadata);
        let objects = Collection { kind, namespace: namespace.namespace().unwrap_or_default(), selector, depth };
        let list = async {
            let (mut listing, mut names) = (Listing::new(api, objects, ""), Vec::new());
            listing.limit = MAX_NAMES;
            let page = listing.page(|json| names.extend(Header::parse(json).map(|it| it.metadata.name.into())));
            let _ = tokio::time::timeout(OPTIONAL_WAIT, page).await;
            names.into()
        };
        self.0.get_with_by_ref(&namespace, list).await
    }
}
