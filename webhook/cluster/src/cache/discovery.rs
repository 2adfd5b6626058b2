//! Keeps the catalog current without polling: custom kinds from a watch on CRDs, the rest from discovery, which is
//! read again when an APIService changes.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use depgate_core::catalog::Kind;
use depgate_core::object::{GroupKind, well_known};
use depgate_core::readiness::{State, is_built_in_group};
use depgate_core::record::{Fact, Record};
use depgate_core::world::{Blind, Query, World};
use kube::client::APIResourceDiscovery;
use smol_str::SmolStr;

use super::{Cache, Confirm, Subscription};
use crate::api::{Api, Error};

const API_SERVICE: GroupKind = GroupKind::fixed("apiregistration.k8s.io", "APIService");
/// The API server keeps an APIService with this label for each group that it serves itself, CRDs included.
const AUTOMANAGED: &str = "kube-aggregator.kubernetes.io/automanaged";
/// Discovery trails an APIService's condition, so it is read again after each of these delays.
const SETTLING: [Duration; 3] = [Duration::from_secs(1), Duration::from_secs(5), Duration::from_secs(30)];

/// Returns once the catalog is whole, and follows changes from then on.
pub async fn start(cache: &Arc<Cache>, needs_crds: bool) -> Result<(), Error> {
    let subscription = cache.subscribe();
    let mut discovery = Discovery { discovered: discover(&cache.api).await?, ..Discovery::default() };
    discovery.publish(cache, &[]);
    while let Err(blind) = discovery.refresh(cache, &subscription).await {
        if !needs_crds {
            cache.set_catalog(discovery.discovered.iter().cloned().collect());
            discovery.published.clear();
            break;
        }
        tracing::warn!(reason = %blind, "waiting to learn the custom kinds");
        subscription.changed().await;
    }
    let cache = cache.clone();
    tokio::spawn(async move {
        loop {
            match discovery.rereads.pop() {
                Some(delay) => discovery.is_stale = tokio::time::timeout(delay, subscription.changed()).await.is_err(),
                None => subscription.changed().await,
            }
            // A broken watch leaves the catalog as it was, and wakes this when it is mended.
            let _ = discovery.refresh(&cache, &subscription).await;
        }
    });
    Ok(())
}

#[derive(Default)]
struct Discovery {
    discovered: Vec<Arc<Kind>>,
    /// The available APIServices, other than those of CRDs, as `version.group`; None at first.
    services: Option<BTreeSet<SmolStr>>,
    rereads: Vec<Duration>,
    is_stale: bool,
    published: Vec<Arc<Kind>>,
}

impl Discovery {
    async fn refresh(&mut self, cache: &Cache, subscription: &Subscription) -> Result<(), Blind> {
        let read =
            |view: &super::View<'_>| [well_known::CRD, API_SERVICE].map(|kind| view.find(&Query::all(kind, None)));
        let [crds, services] = subscription.view().settle(read, |_| Confirm::Nothing).await;
        let (crds, services) = (crds?, services?);
        let serves_itself = |record: &&Arc<Record>| {
            record.readiness.state == State::Ready
                && (record.labels.get(AUTOMANAGED).is_none() || is_built_in_group(group_of(&record.key.name)))
        };
        let services: BTreeSet<SmolStr> =
            services.iter().filter(serves_itself).map(|record| record.key.name.clone()).collect();
        if self.services.replace(services.clone()).is_some_and(|earlier| earlier != services) {
            self.is_stale = true;
            self.rereads = SETTLING.into_iter().rev().collect();
        }
        if std::mem::take(&mut self.is_stale) {
            match discover(&cache.api).await {
                Ok(kinds) => self.discovered = kinds,
                Err(error) => {
                    tracing::warn!(%error, "discovery failed");
                    self.rereads.push(SETTLING[1]);
                }
            }
        }
        self.publish(cache, &crds);
        Ok(())
    }

    fn publish(&mut self, cache: &Cache, crds: &[Arc<Record>]) {
        let is_aggregated = |group: &str| self.services.iter().flatten().any(|name| group_of(name) == group);
        let others =
            self.discovered.iter().filter(|kind| is_built_in_group(&kind.id.group) || is_aggregated(&kind.id.group));
        let custom = crds.iter().filter_map(|crd| match crd.fact.as_deref() {
            Some(Fact::Defines(kind)) => Some(kind),
            _ => None,
        });
        let kinds: Vec<Arc<Kind>> = custom.chain(others).cloned().collect();
        if kinds != self.published {
            cache.set_catalog(kinds.iter().cloned().collect());
            self.published = kinds;
        }
    }
}

fn group_of(api_service: &str) -> &str {
    api_service.split_once('.').map_or("", |(_, group)| group)
}

/// Every kind that can be watched, at its preferred version. One failing API group does not spoil the others.
pub async fn discover(api: &Api) -> Result<Vec<Arc<Kind>>, Error> {
    let client = api.client();
    let (core, named) = tokio::try_join!(
        api.in_time(client.list_core_api_versions_aggregated()),
        api.in_time(client.list_api_groups_aggregated()),
    )?;
    let mut seen = BTreeSet::new();
    let mut kinds = Vec::new();
    for group in core.items.into_iter().chain(named.items) {
        let name = group.metadata.and_then(|metadata| metadata.name).unwrap_or_default();
        for version in group.versions {
            let own = version
                .resources
                .into_iter()
                .filter_map(|resource| kind_of(&name, version.version.as_deref()?, resource));
            kinds.extend(own.filter(|kind| seen.insert(kind.id.clone())).map(Arc::new));
        }
    }
    Ok(kinds)
}

fn kind_of(group: &str, version: &str, resource: APIResourceDiscovery) -> Option<Kind> {
    if !resource.verbs.iter().any(|verb| verb == "watch") {
        return None;
    }
    Some(Kind {
        id: GroupKind { group: group.into(), kind: resource.response_kind?.kind?.into() },
        version: version.into(),
        plural: resource.resource?.into(),
        aliases: resource.short_names.into_iter().chain(resource.singular_resource).map(SmolStr::from).collect(),
        namespaced: resource.scope.as_deref() == Some("Namespaced"),
        declares_status: resource.subresources.iter().any(|each| each.subresource.as_deref() == Some("status")),
    })
}
