//! The Kustomization, HelmRelease or Application that manages an object, and what that waits for.

use std::collections::HashSet;
use std::sync::Arc;

use crate::kube::labels::{is_dns_name, is_namespace_name};
use crate::kube::object::well_known::{APPLICATION, HELM_RELEASE, KUSTOMIZATION};
use crate::kube::object::{GroupKind, ObjectKey};
use crate::kube::query::Query;
use crate::spec::bind::{Home, bind};
use crate::spec::grammar::{Goal, references};
use crate::state::record::Record;
use crate::state::world::{Blind, World};

/// Labels are user input and may loop, so the walk from an object to its managers stops here.
const MAX_MANAGERS: usize = 8;
const MAX_VISITS: usize = 64;

pub fn flux_manager(record: &Record) -> Option<ObjectKey> {
    let by_labels = |kind: GroupKind| {
        let [namespace, name] = ["namespace", "name"].map(|it| record.labels.get(&format!("{}/{it}", kind.group)));
        Some(ObjectKey::new(kind, namespace.filter(|it| is_namespace_name(it))?, name.filter(|it| is_dns_name(it))?))
    };
    by_labels(HELM_RELEASE).or_else(|| by_labels(KUSTOMIZATION))
}

/// `control_plane` is where the Applications are whose names have no namespace.
pub fn argo_manager(record: &Record, control_plane: &str) -> Option<ObjectKey> {
    let labels = ["argocd.argoproj.io/instance", "app.kubernetes.io/instance"];
    let name = record.application.as_deref().or_else(|| labels.into_iter().find_map(|key| record.labels.get(key)))?;
    let (namespace, name) = name.split_once('_').unwrap_or((control_plane, name));
    Some(ObjectKey::new(APPLICATION, namespace, name)).filter(|_| is_dns_name(name))
}

/// The object that manages `record`, the one that manages that, and so on. Under Flux there is no `control_plane`.
pub fn managers(world: &dyn World, record: &Record, control_plane: Option<&str>) -> Result<Vec<Arc<Record>>, Blind> {
    let manager_of =
        |record: &Record| control_plane.map_or_else(|| flux_manager(record), |it| argo_manager(record, it));
    let (mut all, mut next) = (Vec::<Arc<Record>>::new(), manager_of(record));
    while let Some(key) = next.filter(|key| *key != record.key && all.iter().all(|known| known.key != *key)) {
        let Some(manager) = world.get(&key)?.filter(|_| all.len() < MAX_MANAGERS) else { break };
        next = manager_of(&manager);
        all.push(manager);
    }
    Ok(all)
}

/// Whether `record` goes on only after an object that `is_meant`: by its entries or Flux's `dependsOn`, or those of
/// what they name. Nothing may wait for what waits for it.
pub fn waits_for(world: &dyn World, record: &Record, is_meant: &dyn Fn(&Record) -> bool) -> Result<bool, Blind> {
    let (mut seen, mut queue) = (HashSet::new(), needs(world, record));
    while let Some(query) = queue.pop().filter(|_| seen.len() < MAX_VISITS) {
        for found in world.find(&query)?.into_iter().filter(|found| seen.insert(found.key.clone())) {
            if is_meant(&found) {
                return Ok(true);
            }
            queue.extend(needs(world, &found));
        }
    }
    Ok(false)
}

fn needs(world: &dyn World, record: &Record) -> Vec<Query> {
    let home = Home { namespace: &record.key.namespace, kind: &record.key.kind };
    let asked = record.depends_on().filter(|it| it.at(world.now()).waits());
    let all = asked.into_iter().flat_map(|it| references(&it.entries).chain(references(&it.for_pods)));
    let bounds =
        all.filter(|it| !matches!(it.goal, Goal::Exists | Goal::Absent)).flat_map(|it| bind(world.catalog(), home, it));
    let native = record.syncer().into_iter().flat_map(|syncer| &syncer.after).cloned().map(Query::Named);
    bounds.filter(|bound| !bound.is_release).flat_map(|bound| bound.queries).chain(native).collect()
}
