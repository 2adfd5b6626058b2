//! Runs `depgate serve` in front of a control plane.

use std::fs;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::daemon::read_log;
use crate::{Balancer, ControlPlane, Daemon, free_port, ports, sum_of_series};

/// Where depgate is installed.
pub const OWN_NAMESPACE: &str = "depgate-system";
/// Who depgate's own writes come from, when it runs under its ServiceAccount.
pub const OWN_USER: &str = "system:serviceaccount:depgate-system:depgate";
const OPS_TIMEOUT: Duration = Duration::from_secs(10);

/// How to run depgate.
#[derive(Clone, Debug, Default)]
pub struct DepgateOptions {
    /// The `depgate` executable.
    pub binary: PathBuf,
    /// YAML text for `--config`.
    pub config: Option<String>,
    /// More arguments for `depgate serve`.
    pub args: Vec<String>,
    /// Whom to run as; by default, the administrator.
    pub kubeconfig: Option<PathBuf>,
}

/// Where the API server is told to call.
#[derive(Clone, Copy)]
pub enum CalledAt<'a> {
    /// `--url` is the process's own address.
    Itself,
    /// `--url` is this balancer, which the process joins.
    Balancer(&'a Balancer),
    /// No `--url`, as in a cluster.
    Service,
    /// No `--url`, and the process joins this balancer, which is at the Service's address.
    ServiceBehind(&'a Balancer),
}

/// A `depgate serve` process. It is killed on drop; its webhooks stay registered.
pub struct Depgate {
    daemon: Daemon,
    command: Command,
    url: String,
    ops_port: u16,
    config_path: PathBuf,
    log_path: PathBuf,
}

impl Depgate {
    /// Starts depgate and waits until `/readyz` passes. Fails at once, with the log, if the process exits.
    pub fn start(plane: &ControlPlane, options: DepgateOptions) -> Result<Self> {
        Self::start_at(plane, &options, CalledAt::Itself)
    }

    /// Like [`Self::start`], for a process that is not called at its own address.
    pub fn start_at(plane: &ControlPlane, options: &DepgateOptions, called_at: CalledAt<'_>) -> Result<Self> {
        plane.run_gates_with(&options.binary);
        ports::retry_if_taken(|| Self::start_once(plane, options, called_at))
    }

    /// Sends SIGKILL and waits for the end.
    pub fn kill(&mut self) {
        self.daemon.kill();
    }

    /// Sends SIGTERM and waits for the end.
    pub fn terminate(&mut self) -> Result<ExitStatus> {
        self.daemon.terminate()
    }

    /// Kills depgate if it runs, starts it on the same ports with the log appended, and waits until it is ready.
    pub fn restart(&mut self) -> Result<()> {
        self.kill();
        self.daemon = Daemon::spawn(&mut self.command, &self.log_path)?;
        self.wait_until_ready()
    }

    /// Stops depgate with SIGTERM, and starts another executable in its place, as a rolling upgrade does.
    pub fn replace_with(&mut self, binary: &Path) -> Result<()> {
        let mut command = Command::new(binary);
        command.args(self.command.get_args());
        for (name, value) in self.command.get_envs() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        self.terminate()?;
        self.command = command;
        self.restart()
    }

    /// The process's own address, as `https://127.0.0.1:PORT`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The status and body of a GET on the operations listener. With no answer: 0, and the reason.
    pub fn ops_get(&self, path: &str) -> (u16, String) {
        http_get(self.ops_port, path).unwrap_or_else(|error| (0, format!("{error:#}")))
    }

    /// The sum of its series of that name, less the prefix, whose labels contain `label`.
    pub fn metric(&self, name: &str, label: &str) -> Result<f64> {
        let (status, text) = self.ops_get("/metrics");
        ensure!(status == 200, "depgate gives no metrics: {text}");
        Ok(sum_of_series(&text, &format!("depgate_{name}"), label))
    }

    /// The file given as `--config`. It exists only if [`DepgateOptions::config`] was set.
    pub fn config_path(&self) -> &Path {
        &self.config_path
    }

    /// All that depgate has printed, over all restarts.
    pub fn log(&self) -> String {
        read_log(&self.log_path)
    }

    /// The id of the latest process.
    pub fn pid(&self) -> u32 {
        self.daemon.pid()
    }

    fn start_once(plane: &ControlPlane, options: &DepgateOptions, called_at: CalledAt<'_>) -> Result<Self> {
        let (port, ops_port) = (free_port(), free_port());
        let url = format!("https://127.0.0.1:{port}");
        let config_path = plane.dir().join(format!("depgate-{port}.yaml"));
        let log_path = plane.log_path(&format!("depgate-{port}"));

        let mut command = Command::new(&options.binary);
        command
            .arg("serve")
            .args(["--listen", &format!("127.0.0.1:{port}")])
            .args(["--ops-listen", &format!("127.0.0.1:{ops_port}")])
            .args(["--namespace", OWN_NAMESPACE])
            .env("KUBECONFIG", options.kubeconfig.as_deref().unwrap_or(plane.kubeconfig()))
            // Unlike kubectl, kube makes no exception for loopback.
            .env_remove("HTTPS_PROXY")
            .env_remove("https_proxy");
        match called_at {
            CalledAt::Itself => _ = command.args(["--url", &url]),
            CalledAt::Balancer(balancer) => {
                balancer.add(port, ops_port);
                command.args(["--url", balancer.url()]);
            }
            CalledAt::Service => {}
            CalledAt::ServiceBehind(balancer) => balancer.add(port, ops_port),
        }
        if let Some(config) = &options.config {
            fs::write(&config_path, config)?;
            command.arg("--config").arg(&config_path);
        }
        command.args(&options.args);

        let daemon = Daemon::spawn(&mut command, &log_path)?;
        let mut depgate = Self { daemon, command, url, ops_port, config_path, log_path };
        depgate.wait_until_ready()?;
        Ok(depgate)
    }

    fn wait_until_ready(&mut self) -> Result<()> {
        self.daemon.wait_until("depgate's /readyz", || matches!(http_get(self.ops_port, "/readyz"), Ok((200, _))))
    }
}

/// In HTTP/1.0, so that the body is never chunked and ends with the connection.
pub(crate) fn http_get(port: u16, path: &str) -> Result<(u16, String)> {
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    stream.set_read_timeout(Some(OPS_TIMEOUT))?;
    stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: 127.0.0.1:{port}\r\n\r\n").as_bytes())?;
    let mut response = String::new();
    stream.read_to_string(&mut response)?;
    let (head, body) = response.split_once("\r\n\r\n").context("the response is cut short")?;
    let status = head.split(' ').nth(1).context("the response has no status")?.parse()?;
    Ok((status, body.to_owned()))
}
