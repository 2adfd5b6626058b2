//! Finds the parked objects that were asked for.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use depgate_cluster::api::Api;
use depgate_core::kube::catalog::{Catalog, Kind, Resolution};
use depgate_core::kube::labels::{Selector, is_namespace_name};
use depgate_core::kube::object::{ObjectKey, annotation, text};
use depgate_core::spec::keys;
use depgate_core::spec::switches::Table;
use depgate_core::text::quoted;
use futures::{StreamExt, stream};
use serde_json::Value;

use super::attempt::PARALLEL_REQUESTS;
use super::bypass;
use super::dependents::Dependents;
use super::found::{Found, list, pod_kind, read};
use crate::pods;

fn needs_release(found: &Found) -> bool {
    found.is_parked() || pods::awaited_probes(&found.object).is_some() && bypass::in_force(&found.object).is_none()
}

pub enum Scope {
    Everything {
        kinds: Vec<Arc<Kind>>,
        /// Empty for all of them.
        namespace: String,
        /// The objects with entries, if those that are not parked are meant too.
        dependents: Vec<Found>,
    },
    Named {
        /// As they were when the command began.
        objects: Vec<Found>,
    },
}

impl Scope {
    /// Every served kind, since the server's configuration can make any of them parkable.
    pub fn everything(catalog: &Catalog, namespace: Option<&str>, dependents: Vec<Found>) -> Self {
        let is_searched = |kind: &&Arc<Kind>| kind.plural != "events" && (kind.namespaced || namespace.is_none());
        let kinds = catalog.kinds().filter(is_searched).cloned().collect();
        Self::Everything { kinds, namespace: namespace.unwrap_or_default().into(), dependents }
    }

    /// Checks every reference before anything is released.
    pub async fn named(
        api: &Api,
        catalog: &Catalog,
        dependents: &Dependents<'_>,
        references: &[String],
        home: &str,
    ) -> anyhow::Result<Self> {
        let mut objects = Vec::new();
        for reference in references {
            if reference.to_ascii_lowercase().starts_with("helm/") {
                objects.extend(dependents.in_release(reference, home).await.with_context(|| quoted(reference))?);
                continue;
            }
            let (kind, key) = resolve(catalog, reference, home).with_context(|| quoted(reference))?;
            let found = read(api, &kind, &key).await?;
            objects.push(found.with_context(|| format!("{key} is not found; check its name and namespace"))?);
        }
        let mut seen = BTreeSet::new();
        objects.retain(|found| seen.insert(found.key.clone()));
        Ok(Self::Named { objects })
    }

    pub fn unparked(&self) -> impl Iterator<Item = &Found> {
        let (Self::Named { objects } | Self::Everything { dependents: objects, .. }) = self;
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
            Self::Everything { kinds, namespace, .. } => {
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
        parked.retain(needs_release);
        parked.sort_by(|left, right| left.key.cmp(&right.key));
        parked.dedup_by(|left, right| left.key == right.key);
        Ok((parked, problems))
    }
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
