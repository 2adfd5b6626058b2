//! Records every write from etcd itself, so that no fault of the API server can hide one.

use std::io::{BufRead, BufReader, PipeReader};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result, anyhow, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use depgate_testbed::{ControlPlane, Daemon, OWN_NAMESPACE, locate, wait_for};
use parking_lot::{Mutex, MutexGuard};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::check::History;
use crate::model::{Key, Kind, Revision, clock};

/// etcd's HTTP gateway.
#[derive(Clone)]
pub struct Etcd(kube::Client);

impl Etcd {
    /// Needs a runtime.
    pub fn connect(plane: &ControlPlane) -> Result<Self> {
        Ok(Self(kube::Config::new(plane.etcd_url().parse()?).try_into()?))
    }

    /// The revision now: the read is linearizable.
    pub async fn revision(&self) -> Result<Revision> {
        self.call("range", json!({"key": BASE64_STANDARD.encode("chaos")})).await
    }

    /// Makes a revision, with a key that Kubernetes does not read.
    pub async fn tick(&self) -> Result<Revision> {
        self.call("put", json!({"key": BASE64_STANDARD.encode("chaos")})).await
    }

    /// Drops the history before `revision`.
    pub async fn compact(&self, revision: Revision) -> Result<Revision> {
        self.call("compaction", json!({"revision": revision})).await
    }

    async fn call(&self, method: &str, body: Value) -> Result<Revision> {
        let request = http::Request::post(format!("/v3/kv/{method}")).body(body.to_string().into_bytes())?;
        let answer: Value = self.0.request(request).await.with_context(|| format!("etcd's {method} failed"))?;
        Ok(answer["header"]["revision"].as_str().context("etcd's answer has no revision")?.parse()?)
    }
}

/// A watch on all of etcd from its first revision on. It stops on drop.
pub struct Recorder {
    history: Arc<Mutex<History>>,
    reader: Option<JoinHandle<Result<()>>>,
    _watch: Daemon,
}

impl Recorder {
    pub fn start(plane: &ControlPlane) -> Result<Self> {
        let (lines, output) = std::io::pipe()?;
        let mut command = Command::new(locate("etcdctl")?);
        command.args(["--endpoints", plane.etcd_url(), "watch", "--prefix", "", "--rev=1", "--write-out=json"]);
        let watch = Daemon::spawn_attached(command.stdin(Stdio::null()).stdout(output))?;
        let history = Arc::<Mutex<History>>::default();
        let shared = history.clone();
        Ok(Self { history, reader: Some(thread::spawn(move || record(lines, &shared))), _watch: watch })
    }

    /// The history, once it has reached `revision`. Fails if the record has a gap or has ended.
    pub fn up_to(&mut self, revision: Revision) -> Result<MutexGuard<'_, History>> {
        let has_ended = || self.reader.as_ref().is_none_or(JoinHandle::is_finished);
        let is_there = || has_ended() || self.history.lock().revision() >= revision;
        wait_for("the record to catch up with etcd", || is_there().then_some(()))?;
        if has_ended() {
            if let Some(reader) = self.reader.take() {
                reader.join().map_err(|_| anyhow!("the recorder panicked"))??;
            }
            bail!("the watch on etcd has ended");
        }
        Ok(self.history.lock())
    }
}

#[derive(Deserialize)]
struct Batch<'a> {
    #[serde(borrow, rename = "Events")]
    events: Option<Vec<Event<'a>>>,
}

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow)]
    kv: Write<'a>,
}

/// Keys and values are in base64. A delete has no value.
#[derive(Deserialize)]
struct Write<'a> {
    key: &'a str,
    mod_revision: Revision,
    value: Option<&'a str>,
}

fn record(lines: PipeReader, history: &Mutex<History>) -> Result<()> {
    let lease = format!("/registry/leases/{OWN_NAMESPACE}/depgate");
    for line in BufReader::new(lines).lines() {
        let line = line?;
        let batch: Batch<'_> = serde_json::from_str(&line).context("cannot read etcdctl's output")?;
        let (now, mut history) = (clock(), history.lock());
        history.set_clock(now);
        for Event { kv } in batch.events.into_iter().flatten() {
            history.advance(kv.mod_revision)?;
            let path = String::from_utf8(BASE64_STANDARD.decode(kv.key)?)?;
            let key = key_of(&path);
            if key.is_none() && path != lease {
                continue;
            }
            let bytes = kv.value.map(|value| BASE64_STANDARD.decode(value)).transpose()?;
            let object = bytes.map(|bytes| serde_json::from_slice(&bytes)).transpose();
            let object: Option<Value> = object.with_context(|| format!("{path} is not stored as JSON"))?;
            match key {
                Some(key) => history.write(key, object),
                None => history.lead(object.unwrap_or_default()["spec"]["holderIdentity"].as_str().unwrap_or_default()),
            }
        }
    }
    Ok(())
}

/// None for a kind that is not in the run.
fn key_of(path: &str) -> Option<Key> {
    let parts: Vec<&str> = path.strip_prefix("/registry/")?.split('/').collect();
    let ([_, plural, namespace, name] | [plural, namespace, name]) = parts[..] else { return None };
    let mut kinds = Kind::ALL.into_iter().chain([Kind::Kustomization]);
    let kind = kinds.find(|kind| plural.strip_suffix('s') == Some(&kind.singular()))?;
    Some(Key { kind, namespace: namespace.into(), name: name.into() })
}
