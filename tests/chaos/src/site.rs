//! The cluster of a run: two replicas behind a balancer, each with the chart's RBAC and a proxy of its own.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, anyhow};
use depgate_e2e::deploy;
use depgate_e2e::manifests::{crd, object};
use depgate_testbed::{Balancer, CalledAt, ControlPlane, Depgate, DepgateOptions, PlaneOptions, Proxy, wait_for};
use parking_lot::MutexGuard;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::check::History;
use crate::client::{Api, Clients};
use crate::etcd::{Etcd, Recorder};
use crate::model::{GROUP, Kind, PAUSED, Revision};
use crate::plan::{NAMESPACES, namespace};
use crate::settings::{Consistency, Settings};
use crate::upgrade;

const API_SERVER_FLAGS: [&str; 3] = [
    // The checker reads what is stored.
    "--storage-media-type=application/json",
    // Only the run compacts, and only what it has recorded.
    "--etcd-compaction-interval=0",
    // A watch feels a compaction only where no watch cache lies in between. The other kinds keep theirs.
    "--watch-cache-sizes=configmaps#0,jobs.batch#0",
];

/// A broken watch is tried again within this.
const RECOVERY: Duration = Duration::from_secs(6);

pub struct Replica {
    pub depgate: Depgate,
    pub proxy: Proxy,
}

/// Fields drop in this order: the control plane goes last.
pub struct Site {
    pub runtime: Runtime,
    pub api: Api,
    pub etcd: Etcd,
    pub clients: Arc<Clients>,
    pub recorder: Recorder,
    pub replicas: Vec<Replica>,
    pub balancer: Balancer,
    /// depgate's configuration.
    pub config: Value,
    pub plane: ControlPlane,
}

impl Site {
    /// With `--previous`, the replicas are of that release at first.
    pub fn start(settings: &Settings) -> Result<Self> {
        let api_server_flags = API_SERVER_FLAGS.map(str::to_owned).into();
        let plane = ControlPlane::start_with(&PlaneOptions { api_server_flags, ..PlaneOptions::default() })?;
        let config = json!({
            "parking": [
                {"apiVersion": Kind::Widget.api_version(), "kind": "Widget", "field": "/spec/paused", "value": true},
                {"apiVersion": Kind::Gizmo.api_version(), "kind": "Gizmo", "annotation": PAUSED, "value": "true"},
            ],
        });
        let (mut binary, mut args) = (settings.depgate.clone(), Vec::new());
        match &settings.previous {
            Some(previous) => {
                upgrade::install_previous(&plane, previous, &config)?;
                binary = previous.join("depgate");
            }
            None => deploy::grant_rights(&plane, Some(&config.to_string())),
        }
        args.extend((settings.consistency == Consistency::Cached).then(|| "--consistency=cached".to_owned()));
        deploy::empty_webhook_configurations(&plane);
        let (account, balancer) = (deploy::kubeconfig_of(&plane, "depgate"), Balancer::start()?);
        let start_replica = |_| {
            let proxy = Proxy::start(&plane)?;
            let options = DepgateOptions {
                binary: binary.clone(),
                args: args.clone(),
                config: Some(config.to_string()),
                kubeconfig: Some(proxy.kubeconfig(&account)?),
            };
            Ok(Replica { depgate: Depgate::start_at(&plane, &options, CalledAt::Balancer(&balancer))?, proxy })
        };
        let replicas = side_by_side(0..2, start_replica)?;

        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
        let (api, etcd) =
            runtime.block_on(async { anyhow::Ok((Api::connect(&plane).await?, Etcd::connect(&plane)?)) })?;
        let clients = Arc::new(Clients::new(api.clone(), etcd.clone()));
        let site =
            Self { runtime, api, etcd, clients, recorder: Recorder::start(&plane)?, replicas, balancer, config, plane };
        site.install(Kind::Widget)?;
        site.install(Kind::Gizmo)?;
        (0..NAMESPACES).try_for_each(|index| site.create_namespace(&namespace(index)))?;
        Ok(site)
    }

    /// etcd's revision now.
    pub fn revision(&self) -> Result<Revision> {
        self.runtime.block_on(self.etcd.revision())
    }

    /// The history up to now, at least.
    pub fn history(&mut self) -> Result<MutexGuard<'_, History>> {
        let now = self.revision()?;
        self.recorder.up_to(now)
    }

    pub fn get(&self, path: &str) -> Result<Option<Value>> {
        self.persist(&format!("read {path}"), || self.api.get(path))
    }

    pub fn apply(&self, path: &str, object: &Value) -> Result<()> {
        self.persist(&format!("apply {path}"), || self.api.apply(path, object))
    }

    pub fn delete(&self, path: &str) -> Result<()> {
        self.persist(&format!("delete {path}"), || self.api.delete(path))
    }

    /// Creates a kind's CRD, and waits until it is served.
    pub fn install(&self, kind: Kind) -> Result<()> {
        self.apply(&crd_path(kind), &crd(GROUP, &format!("{kind:?}")))?;
        wait_for("a CRD to be served", || self.get(&kind.path("default")).transpose())?.map(drop)
    }

    /// The index of the replica that the Lease names.
    pub fn leader(&self) -> Result<usize> {
        let path = format!("/apis/coordination.k8s.io/v1/namespaces/{}/leases/depgate", deploy::OWN_NAMESPACE);
        wait_for("a leader", || {
            let lease = self.get(&path).ok()??;
            let holder = lease["spec"]["holderIdentity"].as_str()?;
            self.replicas.iter().position(|each| holder.ends_with(each.depgate.url().trim_start_matches("https://")))
        })
    }

    /// Waits until the replicas take all their watches for live, or for as long as that usually takes.
    pub fn let_watches_recover(&self) {
        let is_ailing =
            |line: &str| line.starts_with("depgate_watches{") && !line.contains("live") && !line.ends_with(" 0");
        let has_ailing = |replica: &Replica| replica.depgate.ops_get("/metrics").1.lines().any(is_ailing);
        let began = Instant::now();
        while began.elapsed() < RECOVERY && self.replicas.iter().any(has_ailing) {
            thread::sleep(RECOVERY / 60);
        }
    }

    /// Copies the logs, which would go with the control plane.
    pub fn keep_logs(&self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        for log in fs::read_dir(self.plane.dir().join("log"))? {
            let log = log?;
            fs::copy(log.path(), folder.join(log.file_name()))?;
        }
        Ok(())
    }

    pub fn create_namespace(&self, name: &str) -> Result<()> {
        let path = format!("/api/v1/namespaces/{name}");
        self.apply(&path, &object("v1", "Namespace", name, json!({})))?;
        let steering = object("v1", "ConfigMap", "stand-in", json!({"data": {"job": "succeeded"}}));
        self.apply(&format!("{path}/configmaps/stand-in"), &steering)?;
        self.apply(&format!("{path}/serviceaccounts/default"), &object("v1", "ServiceAccount", "default", json!({})))
    }

    /// Tries until it succeeds: the pool may hold connections to an API server that is gone.
    pub fn persist<T, F: Future<Output = kube::Result<T>>>(&self, what: &str, request: impl Fn() -> F) -> Result<T> {
        let mut problem = String::new();
        let attempt = || self.runtime.block_on(request()).map_err(|error| problem = error.to_string()).ok();
        wait_for("the API server", attempt).with_context(|| format!("cannot {what}: {problem}"))
    }
}

pub fn crd_path(kind: Kind) -> String {
    format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{}s.{GROUP}", kind.singular())
}

/// Replicas that start behind a balancer get each other's calls, so one cannot wait for the other.
pub fn side_by_side<T: Send, U: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    thread::scope(|scope| {
        let threads: Vec<_> = items.into_iter().map(|item| scope.spawn(|| work(item))).collect();
        threads.into_iter().map(|thread| thread.join().map_err(|_| anyhow!("a thread panicked"))?).collect()
    })
}
