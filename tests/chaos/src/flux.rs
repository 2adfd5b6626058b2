//! The real Flux, with chains of Kustomizations that have to take each commit in order.

use std::path::Path;

use anyhow::Result;
use depgate_e2e::manifests::{Manifest, object};
use depgate_testbed::gitops::{Flux, Forge, Repository};
use serde_json::json;

use crate::manifest::{Outline, Shape};
use crate::model::{Chain, Key, Kind, Reference};
use crate::site::Site;

const NAMESPACE: &str = "chaos-flux";
const CHAINS: usize = 2;
const LINKS: usize = 3;
const SOURCE: &str = "repository";

/// Flux and its repository. They stop on drop.
pub struct Delivery {
    pub chains: Vec<Chain>,
    /// The number of the latest commit, from 0.
    pub latest: usize,
    repository: Repository,
    _flux: Flux,
    _forge: Forge,
}

impl Delivery {
    /// `folder` is the one that `make controllers` fills.
    pub fn start(site: &Site, folder: &Path) -> Result<Self> {
        let forge = Forge::start(&site.plane, folder)?;
        let mut flux = Flux::start(&site.plane, folder, &forge)?;
        // By default, a few faults in a row make it wait for longer than a calm lasts.
        flux.restart(&["--max-retry-delay=3s"])?;
        // The names run against the order, so that Flux does not keep it by chance.
        let key = |chain, link| Key {
            kind: Kind::Kustomization,
            namespace: NAMESPACE.into(),
            name: format!("c{chain}-{link}"),
        };
        let chains = (0..CHAINS).map(|chain| Chain { links: (0..LINKS).rev().map(|link| key(chain, link)).collect() });
        let repository = forge.repository(SOURCE)?;
        let delivery = Self { chains: chains.collect(), latest: 0, repository, _flux: flux, _forge: forge };
        delivery.write()?;
        delivery.install(site)?;
        Ok(delivery)
    }

    /// Changes what each Kustomization applies.
    pub fn commit(&mut self) -> Result<()> {
        self.latest += 1;
        self.write()
    }

    fn write(&self) -> Result<()> {
        for Key { name, .. } in self.chains.iter().flat_map(|chain| &chain.links) {
            let marker = object("v1", "ConfigMap", name, json!({"data": {"version": self.latest.to_string()}}));
            self.repository.write(&format!("{name}/marker.yaml"), &marker.to_string())?;
        }
        self.repository.commit().map(drop)
    }

    fn install(&self, site: &Site) -> Result<()> {
        site.create_namespace(NAMESPACE)?;
        let spec = json!({"spec": {"url": self.repository.url, "ref": {"branch": "main"}, "interval": "2s"}});
        let path = format!("/apis/source.toolkit.fluxcd.io/v1/namespaces/{NAMESPACE}/gitrepositories/{SOURCE}");
        site.apply(&path, &object("source.toolkit.fluxcd.io/v1", "GitRepository", SOURCE, spec))?;
        for Chain { links } in &self.chains {
            for (index, key) in links.iter().enumerate() {
                let entries: Vec<_> =
                    links[..index].last().map(|it| vec![Reference::Ready(it.clone())]).into_iter().collect();
                let extras = json!({"spec": {
                    "sourceRef": {"kind": "GitRepository", "name": SOURCE},
                    "path": key.name,
                    "targetNamespace": NAMESPACE,
                    "interval": "1h",
                    "retryInterval": "2s",
                    "timeout": "30s",
                    "prune": true,
                }});
                let extras = if index > 0 { extras.annotated("depends-on/when", "create,update,sync") } else { extras };
                let outline = Outline { key, entries: &entries, group: "flux", wave: 0, extras };
                site.apply(&key.path(), &outline.manifest(0, Shape::new(0, true)))?;
            }
        }
        Ok(())
    }
}
