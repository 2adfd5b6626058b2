//! Finds the parked objects that were asked for.

use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use depgate_cluster::api::{Api, Collection, Depth, Error};
use depgate_core::kube::catalog::{Catalog, Kind, Resolution};
use depgate_core::kube::labels::{Selector, is_namespace_name};
use depgate_core::kube::object::{ObjectKey, annotation, is_terminating, text, well_known};
use depgate_core::spec::keys;
use depgate_core::spec::switches::Table;
use depgate_core::state::parking::Parking;
use depgate_core::text::quoted;
use futures::{StreamExt, stream};
use serde_json::Value;

use super::{PARALLEL_REQUESTS, bypass};
use crate::pods;

/// An object. Unless it is a named pod or a named workload's, only its metadata was read.
pub struct Found {
    pub kind: Arc<Kind>,
    pub key: ObjectKey,
    pub object: Value,
}

impl Found {
    fn new(kind: &Arc<Kind>, mut object: Value) -> Self {
        object["apiVersion"] = kind.api_version().into();
        object["kind"] = kind.id.kind.as_str().into();
        Self { kind: kind.clone(), key: ObjectKey::of(&object), object }
    }

    /// A gated pod that is being deleted has nothing to finalize, and ungating it would start it.
    pub fn is_parked(&self) -> bool {
        Parking::of(&self.object)
            .is_some_and(|parking| matches!(parking, Parking::Field { .. }) || !is_terminating(&self.object))
    }

    fn needs_release(&self) -> bool {
        self.is_parked() || pods::awaited_probes(&self.object).is_some() && bypass::in_force(&self.object).is_none()
    }
}

pub enum Scope {
    /// The namespace is empty for all of them.
    Everything { kinds: Vec<Arc<Kind>>, namespace: String },
    Named {
        /// As they were when the command began.
        objects: Vec<Found>,
    },
}

impl Scope {
    /// Every served kind, since the server's configuration can make any of them parkable.
    pub fn everything(catalog: &Catalog, namespace: Option<&str>) -> Self {
        let is_searched = |kind: &&Arc<Kind>| kind.plural != "events" && (kind.namespaced || namespace.is_none());
        let kinds = catalog.kinds().filter(is_searched).cloned().collect();
        Self::Everything { kinds, namespace: namespace.unwrap_or_default().into() }
    }

    /// Checks every reference before anything is released.
    pub async fn named(api: &Api, catalog: &Catalog, references: &[String], home: &str) -> anyhow::Result<Self> {
        let mut objects = Vec::new();
        for reference in references {
            let (kind, key) = resolve(catalog, reference, home).with_context(|| quoted(reference))?;
            let found = read(api, &kind, &key).await?;
            let found = found.with_context(|| format!("{key} is not found; check its name and namespace"))?;
            if objects.iter().all(|earlier: &Found| earlier.key != key) {
                objects.push(found);
            }
        }
        Ok(Self::Named { objects })
    }

    /// The objects that were named and are not parked.
    pub fn unparked(&self) -> impl Iterator<Item = &Found> {
        let objects = if let Self::Named { objects } = self { &objects[..] } else { &[] };
        objects.iter().filter(|found| !found.is_parked())
    }

    /// What waits now, and where that could not be told. Unless `is_direct`, depgate releases a pod with its workload.
    pub async fn waiting(
        &self,
        api: &Api,
        catalog: &Catalog,
        is_direct: bool,
    ) -> anyhow::Result<(Vec<Found>, Vec<String>)> {
        let selector = &Selector::of(&[(keys::PARKED, "true")]);
        let (mut parked, mut problems) = (Vec::new(), Vec::new());
        match self {
            Self::Everything { kinds, namespace } => {
                let lists = stream::iter(kinds).map(async |kind| (kind, list(api, kind, namespace, selector).await));
                for (kind, listed) in lists.buffered(PARALLEL_REQUESTS).collect::<Vec<_>>().await {
                    match listed {
                        Ok(found) => parked.extend(found),
                        // An account may be kept from kinds that are never parked, such as Secrets.
                        Err(error) if error.is(404) || error.is(403) && !Table::default().parks(&kind.id) => {}
                        Err(error) => {
                            problems.push(format!(
                                "cannot tell whether any {} is parked: {error}",
                                kind.id.full_spelling()
                            ));
                        }
                    }
                }
            }
            Self::Named { objects } => {
                let pod = pod_kind(catalog)?;
                for Found { kind, key, object } in objects {
                    parked.extend(read(api, kind, key).await?);
                    if !key.kind.is_workload() {
                        continue;
                    }
                    let its_pods = match pods::of_workload(api, catalog, key, text(&object["metadata"]["uid"])).await {
                        Err(error) if error.is(403) && !is_direct => Vec::new(),
                        listed => listed.context("cannot list pods")?,
                    };
                    let has_own_wait = |pod: &Value| {
                        annotation(pod, keys::DEPENDS_ON).is_some() || pods::awaited_probes(pod).is_some()
                    };
                    parked.extend(
                        its_pods.into_iter().filter(|it| is_direct || has_own_wait(it)).map(|it| Found::new(&pod, it)),
                    );
                }
            }
        }
        parked.retain(Found::needs_release);
        parked.sort_by(|left, right| left.key.cmp(&right.key));
        parked.dedup_by(|left, right| left.key == right.key);
        Ok((parked, problems))
    }
}

pub fn pod_kind(catalog: &Catalog) -> anyhow::Result<Arc<Kind>> {
    catalog.get(&well_known::POD).cloned().context("the API server does not serve pods")
}

pub async fn list(api: &Api, kind: &Arc<Kind>, namespace: &str, selector: &Selector) -> Result<Vec<Found>, Error> {
    let mut items = Vec::new();
    let collection = Collection { kind, namespace, selector, depth: Depth::Metadata };
    api.list(collection, |item| items.push(serde_json::from_str::<serde_json::Map<_, _>>(item))).await?;
    items.into_iter().map(|item| Ok(Found::new(kind, item.map_err(|_| Error::Unreadable)?.into()))).collect()
}

async fn read(api: &Api, kind: &Arc<Kind>, key: &ObjectKey) -> anyhow::Result<Option<Found>> {
    let depth = if key.kind == well_known::POD { Depth::Whole } else { Depth::Metadata };
    let object = api.get(kind, key, depth).await.with_context(|| format!("cannot read {key}"))?;
    Ok(object.filter(Value::is_object).map(|object| Found::new(kind, object)))
}

fn resolve(catalog: &Catalog, reference: &str, home: &str) -> anyhow::Result<(Arc<Kind>, ObjectKey)> {
    let (spelling, namespace, name) = match reference.split('/').collect::<Vec<_>>()[..] {
        [kind, name] if !name.is_empty() => (kind.to_ascii_lowercase(), None, name),
        [kind, namespace, name] if is_namespace_name(namespace) && !name.is_empty() => {
            (kind.to_ascii_lowercase(), Some(namespace), name)
        }
        _ => bail!("write KIND/NAME or KIND/NAMESPACE/NAME"),
    };
    let kind = match (catalog.resolve(&spelling), catalog.nearest(&spelling)) {
        (Resolution::Found(kind), _) => kind,
        (Resolution::Ambiguous(spellings), _) => {
            bail!("several kinds have that name; write {}", spellings.join(" or "))
        }
        (Resolution::Unknown, Some(near)) => bail!("no such kind; did you mean {}?", catalog.spelling(&near.id)),
        (Resolution::Unknown, None) => bail!("no such kind; `kubectl api-resources` lists them"),
    };
    ensure!(kind.namespaced || namespace.is_none(), "that kind has no namespaces; write KIND/NAME");
    let namespace = if kind.namespaced { namespace.unwrap_or(home) } else { "" };
    Ok((kind.clone(), ObjectKey::new(kind.id.clone(), namespace, name)))
}
