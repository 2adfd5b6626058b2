//! The engines of Flux and Argo CD, through `tests/driver`.

use serde_json::{Value, json};

use crate::{Namespace, Run, assert_has, depgate_binary, shared};

/// A way to apply a commit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Engine {
    /// kustomize-controller's.
    Flux,
    /// Argo CD's default: client-side apply and diff.
    Argo,
    /// Argo CD with server-side apply and diff.
    ArgoServerSide,
}

impl Engine {
    fn name(self) -> &'static str {
        match self {
            Self::Flux => "flux",
            Self::Argo => "argocd",
            Self::ArgoServerSide => "argocd-ssa",
        }
    }
}

/// Runs `test` once for each engine, side by side, each with an app in a namespace of its own.
pub fn each_engine(name: &str, test: impl Fn(&Namespace<'_>, App<'_>) + Sync) {
    std::thread::scope(|scope| {
        for engine in [Engine::Flux, Engine::Argo, Engine::ArgoServerSide] {
            let name = format!("{name}-via-{}", engine.name());
            let thread = std::thread::Builder::new().name(name.clone());
            let test = &test;
            let run = move || {
                let namespace = shared().namespace(&name);
                test(&namespace, App::new(&namespace, engine, "main"));
            };
            thread.spawn_scoped(scope, run).unwrap();
        }
    });
}

/// A Kustomization or an Application, with pruning on.
pub struct App<'a> {
    /// What applies it.
    pub engine: Engine,
    /// Flux's `spec.force`, or Argo CD's forced sync.
    pub force: bool,
    /// The `jsonPointers` of Argo CD's `ignoreDifferences`.
    pub ignore: Vec<&'static str>,
    namespace: &'a Namespace<'a>,
    name: &'static str,
    objects: Vec<Value>,
    removed: Vec<Value>,
}

/// How one sync ended.
#[derive(Debug)]
#[must_use]
pub struct Synced {
    /// What the controller would put in its status; empty on success.
    pub error: String,
    /// How many times depgate answered 429 in the namespace meanwhile. The engine sees only the last.
    pub throttled: u64,
}

impl<'a> App<'a> {
    fn new(namespace: &'a Namespace<'a>, engine: Engine, name: &'static str) -> Self {
        Self { engine, force: false, ignore: vec![], namespace, name, objects: vec![], removed: vec![] }
    }

    /// Another app of the same engine and namespace.
    pub fn sibling(&self, name: &'static str) -> Self {
        Self::new(self.namespace, self.engine, name)
    }

    /// Syncs a commit that holds `objects`. What earlier commits had besides is pruned.
    pub fn commit(&mut self, objects: &[Value]) -> Synced {
        let is_kept = |old: &Value| objects.iter().any(|new| reference(new) == reference(old));
        self.removed.extend(std::mem::replace(&mut self.objects, objects.to_vec()));
        self.removed.retain(|old| !is_kept(old));
        self.sync()
    }

    /// Syncs the last commit again, whether it has drifted or not.
    pub fn sync(&self) -> Synced {
        let before = refusals(self.namespace);
        let report = self.call("sync");
        Synced { error: report["error"].as_str().unwrap().into(), throttled: refusals(self.namespace) - before }
    }

    /// The objects that the engine finds to differ from the last commit, as `Kind/name`.
    pub fn drift(&self) -> Vec<String> {
        serde_json::from_value::<Option<_>>(self.call("diff")["drifted"].take()).unwrap().unwrap_or_default()
    }

    /// The engine's verdict on each object, under `Kind/name`.
    pub fn health(&self) -> Value {
        self.call("health")["health"].take()
    }

    fn call(&self, verb: &str) -> Value {
        let driver = depgate_binary().with_file_name("gitops-driver");
        assert!(driver.exists(), "{} is missing; run `make driver`", driver.display());
        let request = json!({
            "engine": self.engine.name(),
            "verb": verb,
            "name": self.name,
            "namespace": self.namespace.name,
            "objects": self.objects,
            "removed": self.removed,
            "force": self.force,
            "ignore": self.ignore,
        });
        Run::new(self.namespace.cluster.plane.command(driver.to_str().unwrap()), "").input(request).json()
    }
}

impl Synced {
    /// Asserts success. Returns the count of 429s.
    #[track_caller]
    pub fn ok(self) -> u64 {
        assert_eq!(self.error, "");
        self.throttled
    }

    /// Asserts that it failed and said each of `parts`. Returns the count of 429s.
    #[track_caller]
    pub fn fails(self, parts: &[&str]) -> u64 {
        assert_ne!(self.error, "", "expected {parts:?}");
        for part in parts {
            assert_has(&self.error, part);
        }
        self.throttled
    }
}

/// How many times depgate has answered 429 about an object of this namespace.
pub fn refusals(namespace: &Namespace<'_>) -> u64 {
    let log = namespace.cluster.depgate().log();
    let lines = log.lines().filter(|line| line.contains("told to wait"));
    let objects =
        lines.filter_map(|line| Some(serde_json::from_str::<Value>(line).ok()?["object"].as_str()?.to_owned()));
    objects.filter(|object| object.split('/').nth(1) == Some(&namespace.name)).count() as u64
}

/// `Kind/name`.
pub fn reference(object: &Value) -> String {
    format!("{}/{}", object["kind"].as_str().unwrap(), object["metadata"]["name"].as_str().unwrap())
}
