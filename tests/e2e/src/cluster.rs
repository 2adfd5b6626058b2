//! A control plane with depgate in front of it.

use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use depgate_testbed::{ControlPlane, Depgate, DepgateOptions, Proxy};

use crate::manifests::crd;
use crate::{Namespace, Run, deploy};

/// The build that `make test` puts beside the tests.
pub fn depgate_binary() -> PathBuf {
    let binary = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("depgate");
    assert!(binary.exists(), "{} is missing; run `make test`, which builds it", binary.display());
    binary
}

/// The cluster of the tests that neither stop nor configure depgate. Its short timeout makes clients call again.
pub fn shared() -> &'static Cluster {
    static SHARED: LazyLock<Cluster> = LazyLock::new(|| Cluster::start(None, &["--webhook-timeout=6"]));
    &SHARED
}

/// The same with the default settings.
pub fn by_default() -> &'static Cluster {
    static SHARED: LazyLock<Cluster> = LazyLock::new(Cluster::start_by_default);
    &SHARED
}

/// A test's commands follow each other within the window for one apply, and its neighbours' would renew that.
fn without_settling(config: &str) -> String {
    match config.strip_prefix('{') {
        Some(rest) => format!("{{settleSeconds: 0, {rest}"),
        None => format!("{config}\nsettleSeconds: 0\n"),
    }
}

/// A control plane with depgate, under the chart's ServiceAccount and RBAC, and the custom kind `Widget`.
pub struct Cluster {
    depgate: Mutex<Depgate>,
    /// Lies between depgate and the API server.
    pub proxy: Proxy,
    /// The API server and the rest.
    pub plane: ControlPlane,
}

impl Cluster {
    /// Starts one, with a configuration file's text and more flags for `depgate serve`. `settleSeconds` is 0.
    pub fn start(config: Option<&str>, args: &[&str]) -> Self {
        let plane = ControlPlane::start().unwrap();
        deploy::grant_rights(&plane, config);
        Self::start_installed(plane, config, args)
    }

    /// Starts one with no configuration and no flags.
    pub fn start_by_default() -> Self {
        let plane = ControlPlane::start().unwrap();
        deploy::grant_rights(&plane, None);
        Self::start_with(plane, None, &[])
    }

    /// As [`Self::start`], on a control plane that has the chart's ServiceAccount and RBAC already.
    pub fn start_installed(plane: ControlPlane, config: Option<&str>, args: &[&str]) -> Self {
        Self::start_with(plane, Some(without_settling(config.unwrap_or("{}"))), args)
    }

    fn start_with(plane: ControlPlane, config: Option<String>, args: &[&str]) -> Self {
        deploy::empty_webhook_configurations(&plane);
        let proxy = Proxy::start(&plane).unwrap();
        let options = DepgateOptions {
            binary: depgate_binary(),
            config,
            args: args.iter().map(|arg| (*arg).to_owned()).collect(),
            kubeconfig: Some(proxy.kubeconfig(&deploy::kubeconfig_of(&plane, "depgate")).unwrap()),
        };
        let cluster = Self { depgate: Mutex::new(Depgate::start(&plane, options).unwrap()), proxy, plane };
        cluster.install(&crd("example.com", "Widget"));
        cluster
    }

    /// The depgate process.
    pub fn depgate(&self) -> MutexGuard<'_, Depgate> {
        self.depgate.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Writes the configuration file, and waits until depgate has taken or refused it. Returns that log line.
    pub fn reconfigure(&self, config: &str) -> String {
        let outcomes = || {
            let log = self.depgate().log();
            let is_outcome =
                |line: &&str| line.contains("configuration reloaded") || line.contains("configuration refused");
            log.lines().filter(is_outcome).map(str::to_owned).collect::<Vec<_>>()
        };
        let before = outcomes().len();
        std::fs::write(self.depgate().config_path(), without_settling(config)).unwrap();
        depgate_testbed::wait_for("the reload", || outcomes().into_iter().nth(before)).unwrap()
    }

    /// Stock kubectl, as the administrator.
    pub fn kubectl(&self, arguments: &str) -> Run {
        Run::new(self.plane.command("kubectl"), arguments)
    }

    /// depgate's command line, as the administrator.
    pub fn cli(&self, arguments: &str) -> Run {
        let mut command = self.plane.command(depgate_binary().to_str().unwrap());
        // Unlike kubectl, kube makes no exception for loopback.
        command.env_remove("HTTPS_PROXY").env_remove("https_proxy");
        Run::new(command, arguments)
    }

    /// Installs a CRD and waits until kubectl can use its kind.
    pub fn install(&self, crd: &serde_json::Value) {
        self.kubectl("apply --server-side").objects(std::slice::from_ref(crd)).ok();
        let list = format!("get {}", crd["metadata"]["name"].as_str().unwrap());
        crate::eventually("the CRD to be served", || self.kubectl(&list).finish().code == Some(0));
    }

    /// A new namespace, ready for pods.
    pub fn namespace(&self, name: &str) -> Namespace<'_> {
        Namespace::create(self, name)
    }
}
