//! Makes sure that a kind which the catalog lacks really has no objects.

use crate::kube::catalog::{Catalog, Resolution, names_group};
use crate::kube::object::well_known;
use crate::kube::query::Query;
use crate::state::world::{Blind, World};

/// Fails if a CRD or an aggregated API may serve the kind, though the catalog does not have it.
pub fn confirm_not_served(world: &dyn World, spelling: &str) -> Result<(), Blind> {
    let crds = world.find(&Query::all(well_known::CRD, None))?;
    if crds.iter().filter_map(|crd| crd.defined_kind()).collect::<Catalog>().resolve(spelling) != Resolution::Unknown {
        return Err(Blind("its CRD has only just been established".into()));
    }
    let qualifier = spelling.split_once('.').map(|(_, qualifier)| qualifier);
    let may_serve = |group: &str| {
        // The metrics APIs are often down, and none of their kinds can be watched.
        !group.ends_with("metrics.k8s.io")
            && !world.catalog().discovered_groups.iter().any(|known| known == group)
            && qualifier.is_none_or(|qualifier| names_group(qualifier, group))
    };
    let services = world.find(&Query::all(well_known::API_SERVICE, None))?;
    let Some(group) = services.iter().filter_map(|service| service.aggregated_group()).find(|group| may_serve(group))
    else {
        return Ok(());
    };
    let fix = if qualifier.is_none() { "; if it is of another group, write it as KIND.GROUP" } else { "" };
    Err(Blind(format!("the aggregated API {group} may serve this kind, and does not answer{fix}")))
}
