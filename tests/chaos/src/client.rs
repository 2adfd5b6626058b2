//! The clients: one for each object, which plays its script and tries again as a GitOps tool would.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use depgate_e2e::manifests::{Manifest, object};
use depgate_testbed::ControlPlane;
use http::Method;
use kube::config::{KubeConfigOptions, Kubeconfig};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, sleep, sleep_until};

use crate::check;
use crate::etcd::Etcd;
use crate::model::{FIRST_SENT_AT, Intent, Key, Kind, SENT_AT, SENT_TIME, clock};
use crate::plan::Script;

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(4);
/// For what may be parked. Held requests would keep out what they wait for, and a slow webhook must not delay a source.
const OPEN_REQUESTS: usize = 48;
const ROLLOUT_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_ROLLOUT: Duration = Duration::from_secs(30);
/// depgate's words for a delete that has to wait.
const PROTECTED: &str = "is to be deleted after";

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

    /// A server-side apply. Each object has a client, and so a field manager, of its own.
    pub async fn apply(&self, path: &str, object: &Value) -> kube::Result<()> {
        let name = object["metadata"]["name"].as_str().unwrap_or_default();
        self.send(Method::PATCH, &format!("{path}?fieldManager=chaos-{name}&force=true"), Some(object)).await.map(drop)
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
    /// The objects whose delete had to wait for a dependent.
    pub protected: BTreeSet<Key>,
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
                if step.awaits_rollout {
                    self.await_rollout(&intent.key).await;
                }
                if let Some(version) = step.version {
                    self.scale_ahead(&intent, version).await;
                }
                self.write(&intent, step.version).await?;
                applied = Some(step.version);
            }
        }
        Ok(())
    }

    /// Ends once depgate has refused the delete, or the object is gone.
    pub async fn try_to_delete(&self, key: &Key) {
        while let Err(error) = self.api.delete(&key.path()).await {
            self.answers.lock().note(key, &error);
            if error.to_string().contains(PROTECTED) {
                break;
            }
            sleep(FIRST_RETRY).await;
        }
        self.answers.lock().pending.remove(key);
    }

    /// Gives up in the end, and leaves it to the checker to say what is wrong.
    async fn await_rollout(&self, key: &Key) {
        let began = Instant::now();
        while began.elapsed() < LONGEST_ROLLOUT {
            if self.api.get(&key.path()).await.ok().flatten().is_some_and(|it| check::is_ready(key.kind, &it)) {
                return;
            }
            sleep(ROLLOUT_PAUSE).await;
        }
    }

    /// Every other scaling goes through the subresource first, as an autoscaler's does, which no webhook sees.
    async fn scale_ahead(&self, Intent { key, versions, .. }: &Intent, version: usize) {
        let spec = |version: usize| &versions[version]["spec"];
        if key.kind.scales()
            && version > 0
            && version.is_multiple_of(2)
            && spec(version)["template"] == spec(version - 1)["template"]
        {
            let scale =
                object("autoscaling/v1", "Scale", &key.name, json!({"spec": {"replicas": spec(version)["replicas"]}}));
            // The apply that follows makes up for a failure.
            drop(self.api.apply(&format!("{}/scale", key.path()), &scale).await);
        }
    }

    async fn write(&self, intent: &Intent, version: Option<usize>) -> Result<()> {
        let (key, path) = (&intent.key, intent.key.path());
        let (mut first_sent_at, first_time, mut pause) = (None, clock(), FIRST_RETRY);
        loop {
            let seat = if intent.entries.is_empty() || may_be_held(intent) {
                None
            } else {
                Some(self.open_requests.acquire().await?)
            };
            let answer = match version {
                Some(version) => {
                    let now = self.etcd.revision().await?.to_string();
                    let time = if may_be_held(intent) { first_time } else { clock() };
                    let manifest = intent.versions[version].clone().annotated(SENT_AT, &now);
                    let manifest = manifest.annotated(SENT_TIME, &time.as_millis().to_string());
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
        if message.contains(PROTECTED) {
            self.protected.insert(key.clone());
        }
        self.pending.insert(key.clone(), message);
    }
}
