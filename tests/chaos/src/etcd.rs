//! Records every write from etcd itself, so that no fault of the API server can hide one.

use std::io::{BufRead, BufReader, PipeReader};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result, anyhow, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use depgate_testbed::{ControlPlane, Daemon, locate, wait_for};
use parking_lot::{Mutex, MutexGuard};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::check::History;
use crate::model::{GROUP, Key, Kind, Revision};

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
    for line in BufReader::new(lines).lines() {
        let line = line?;
        let batch: Batch<'_> = serde_json::from_str(&line).context("cannot read etcdctl's output")?;
        let mut history = history.lock();
        for Event { kv } in batch.events.into_iter().flatten() {
            history.advance(kv.mod_revision)?;
            let Some(key) = key_of(&String::from_utf8(BASE64_STANDARD.decode(kv.key)?)?) else { continue };
            let bytes = kv.value.map(|value| BASE64_STANDARD.decode(value)).transpose()?;
            let object = bytes.map(|bytes| serde_json::from_slice(&bytes)).transpose();
            let object = object.with_context(|| format!("{key} is not stored as JSON"))?;
            history.write(key, object);
        }
    }
    Ok(())
}

/// None for a kind that is not in the run.
fn key_of(path: &str) -> Option<Key> {
    let parts: Vec<&str> = path.strip_prefix("/registry/")?.split('/').collect();
    let ([GROUP, plural, namespace, name] | [plural, namespace, name]) = parts[..] else { return None };
    let kind = Kind::ALL.into_iter().find(|kind| plural.strip_suffix('s') == Some(&kind.singular()))?;
    Some(Key { kind, namespace: namespace.into(), name: name.into() })
}
