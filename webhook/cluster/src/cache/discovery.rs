//! Asks the API server which kinds it serves.

use std::collections::BTreeSet;
use std::sync::Arc;

use depgate_core::kube::catalog::Kind;
use depgate_core::kube::object::GroupKind;
use kube::client::APIResourceDiscovery;
use smol_str::SmolStr;

use crate::api::{Api, Error};

pub struct Group {
    pub name: SmolStr,
    /// Those that can be watched, each at its preferred version.
    pub kinds: Vec<Arc<Kind>>,
    /// False if a version of it has not told the API server its kinds.
    pub is_whole: bool,
}

/// Every kind that can be watched, at its preferred version. One failing API group does not spoil the others.
pub async fn discover(api: &Api) -> Result<Vec<Arc<Kind>>, Error> {
    Ok(discover_groups(api).await?.into_iter().flat_map(|group| group.kinds).collect())
}

pub async fn discover_groups(api: &Api) -> Result<Vec<Group>, Error> {
    let client = api.client();
    let (core, named) = tokio::try_join!(
        api.in_time(client.list_core_api_versions_aggregated()),
        api.in_time(client.list_api_groups_aggregated()),
    )?;
    let mut groups = Vec::new();
    for listed in core.items.into_iter().chain(named.items) {
        let name = listed.metadata.and_then(|metadata| metadata.name).unwrap_or_default();
        let (mut group, mut seen) = (Group { name: name.into(), kinds: Vec::new(), is_whole: true }, BTreeSet::new());
        for version in listed.versions {
            group.is_whole &= version.freshness.as_deref() != Some("Stale") || !version.resources.is_empty();
            let kind_of = |resource| kind_of(&group.name, version.version.as_deref()?, resource);
            let kinds = version.resources.into_iter().filter_map(kind_of);
            group.kinds.extend(kinds.filter(|kind| seen.insert(kind.id.clone())).map(Arc::new));
        }
        groups.push(group);
    }
    Ok(groups)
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
