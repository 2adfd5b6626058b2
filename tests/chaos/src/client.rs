//! The clients: one for each object, which plays its script and tries again as a GitOps tool would.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use depgate_e2e::manifests::Manifest;
use depgate_testbed::ControlPlane;
use http::Method;
use kube::config::{KubeConfigOptions, Kubeconfig};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, sleep, sleep_until};

use crate::etcd::Etcd;
use crate::model::{FIRST_SENT_AT, Intent, Key, Kind, SENT_AT};
use crate::plan::Script;

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(4);
/// For what may be parked. Held requests would keep out what they wait for, and a slow webhook must not delay a source.
const OPEN_REQUESTS: usize = 48;

/// The start and the length of each slice that has begun.
pub type Slices = Vec<(Instant, Duration)>;

/// The administrator's connection. It never tries again by itself, since each attempt has its own `SENT_AT`.
#[derive(Clone)]
pub struct Api(kube::Client);

impl Api {
    pub async fn connect(plane: &ControlPlane) -> Result<Self> {
        let kubeconfig = Kubeconfig::read_from(plane.kubeconfig())?;
        let mut config = kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
        (config.proxy_url, config.default_retry) = (None, false);
        Ok(Self(config.try_into()?))
    }

    /// None if there is no such object.
    pub async fn get(&self, path: &str) -> kube::Result<Option<Value>> {
        unless_absent(self.send(Method::GET, path, None).await)
    }

    /// A server-side apply.
    pub async fn apply(&self, path: &str, object: &Value) -> kube::Result<()> {
        self.send(Method::PATCH, &format!("{path}?fieldManager=chaos&force=true"), Some(object)).await.map(drop)
    }

    /// Succeeds also if there is nothing to delete.
    pub async fn delete(&self, path: &str) -> kube::Result<()> {
        unless_absent(self.send(Method::DELETE, path, None).await).map(drop)
    }

    /// What the API server alone makes of a manifest: a dry run without `depends-on`, which depgate never sees.
    pub async fn with_defaults(&self, key: &Key, manifest: &Value) -> kube::Result<Value> {
        let twin = manifest.clone().with(json!({"metadata": {"annotations": null}}));
        let path = format!("{}?dryRun=All", key.kind.path(&key.namespace));
        let twin = self.send(Method::POST, &path, Some(&twin)).await?;
        Ok(twin.with(json!({"metadata": {"annotations": manifest["metadata"]["annotations"]}})))
    }

    async fn send(&self, method: Method, path: &str, body: Option<&Value>) -> kube::Result<Value> {
        let content_type = if method == Method::PATCH { "application/apply-patch+yaml" } else { "application/json" };
        let request = http::Request::builder().method(method).uri(path).header("Content-Type", content_type);
        let body = body.map(|body| body.to_string().into_bytes()).unwrap_or_default();
        self.0.request(request.body(body).map_err(kube::Error::HttpError)?).await
    }
}

fn unless_absent(answer: kube::Result<Value>) -> kube::Result<Option<Value>> {
    match answer {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
        answer => answer.map(Some),
    }
}

/// What the clients were told.
#[derive(Default)]
pub struct Answers {
    /// How many attempts failed with each status; 0 for no answer.
    pub failures: BTreeMap<u16, usize>,
    /// The latest failure of each write that is still being tried.
    pub pending: BTreeMap<Key, String>,
    /// The writes that depgate refused for good, though every manifest is sound.
    pub refusals: BTreeMap<Key, String>,
}

/// What the clients of a run share.
pub struct Clients {
    api: Api,
    etcd: Etcd,
    open_requests: Semaphore,
    /// Tells that the Gizmos' CRD is back, without its objects.
    pub crd_restored: watch::Sender<()>,
    pub answers: Mutex<Answers>,
}

impl Clients {
    pub fn new(api: Api, etcd: Etcd) -> Self {
        let open_requests = Semaphore::new(OPEN_REQUESTS);
        Self { api, etcd, open_requests, crd_restored: watch::Sender::new(()), answers: Mutex::default() }
    }

    /// Ends with the script, or for a Gizmo once `slices` is closed too.
    pub async fn play(self: Arc<Self>, script: Script, mut slices: watch::Receiver<Slices>) -> Result<()> {
        let Script { intent, steps } = script;
        let mut crd_restored = self.crd_restored.subscribe();
        let mut applied = None;
        for step in steps.into_iter().map(Some).chain((intent.key.kind == Kind::Gizmo).then_some(None)) {
            loop {
                let is_due = async {
                    let slice = step.map_or(usize::MAX, |step| step.at as usize);
                    let begun = slices.wait_for(|slices| slices.len() > slice).await.map(|slices| slices[slice]);
                    if let (Some(step), Ok((start, length))) = (step, begun) {
                        sleep_until(start + length.mul_f64(step.at.fract())).await;
                    }
                };
                tokio::select! {
                    biased;
                    _ = crd_restored.changed(), if intent.key.kind == Kind::Gizmo => {}
                    () = is_due => break,
                }
                if let Some(version) = applied {
                    self.write(&intent, version).await?;
                }
            }
            if let Some(step) = step {
                self.write(&intent, step.version).await?;
                applied = Some(step.version);
            }
        }
        Ok(())
    }

    async fn write(&self, intent: &Intent, version: Option<usize>) -> Result<()> {
        let (key, path) = (&intent.key, intent.key.path());
        let (mut first_sent_at, mut pause) = (None, FIRST_RETRY);
        loop {
            let seat = if intent.entries.is_empty() || may_be_held(intent) {
                None
            } else {
                Some(self.open_requests.acquire().await?)
            };
            let answer = match version {
                Some(version) => {
                    let now = self.etcd.revision().await?.to_string();
                    let manifest = intent.versions[version].clone().annotated(SENT_AT, &now);
                    self.api.apply(&path, &manifest.annotated(FIRST_SENT_AT, first_sent_at.get_or_insert(now))).await
                }
                None => self.api.delete(&path).await,
            };
            drop(seat);
            let Err(error) = answer else {
                self.answers.lock().pending.remove(key);
                return Ok(());
            };
            self.answers.lock().note(key, &error);
            sleep(pause).await;
            pause = LAST_RETRY.min(pause * 2);
        }
    }
}

/// Such a client rightly never ends if its entries never hold.
pub fn may_be_held(intent: &Intent) -> bool {
    intent.key.kind == Kind::ConfigMap && !intent.entries.is_empty()
}

impl Answers {
    fn note(&mut self, key: &Key, error: &kube::Error) {
        let (code, message) = match error {
            kube::Error::Api(status) => (status.code, status.message.clone()),
            other => (0, other.to_string()),
        };
        *self.failures.entry(code).or_default() += 1;
        if code != 429 && message.contains("denied the request") {
            self.refusals.insert(key.clone(), message.clone());
        }
        self.pending.insert(key.clone(), message);
    }
}
