//! The servers that depgate is compared with. Both serve depgate's certificate, on loopback.

use std::fs;
use std::net::TcpStream;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use depgate_testbed::{Daemon, free_port, locate};
use http::Method;

use crate::Settings;
use crate::client::{Client, JSON};
use crate::process::Process;
use crate::reviews::Endpoint;
use crate::site::Site;
use crate::wait::until;

/// OPA's policies: one that judges readiness as depgate does, and the least that looks at the entries.
pub const READINESS: &str = include_str!("policy.rego");
pub const NAMES_EXIST: &str = include_str!("names.rego");

/// How OPA keeps its data. Each benchmark gives it the better one.
#[derive(Clone, Copy, PartialEq)]
pub enum Store {
    /// The default.
    Small,
    /// `--optimize-store-for-read-speed`.
    Fast,
}

/// It stops on drop.
pub struct Server {
    daemon: Daemon,
    client: Client,
}

impl Server {
    pub async fn empty_handler(site: &Site, settings: &Settings) -> Result<Self> {
        let beside_driver = std::env::current_exe()?.with_file_name("empty-handler");
        let address = format!("127.0.0.1:{}", free_port());
        let mut command = Command::new(settings.empty_handler.as_ref().unwrap_or(&beside_driver));
        command.arg(&address).arg(site.file("tls.crt")).arg(site.file("tls.key"));
        Self::start(site, command, &address).await.context("cannot start the empty handler")
    }

    pub async fn opa(site: &Site, store: Store, rego: &str) -> Result<Self> {
        let port = free_port();
        let (policy, address) = (site.file(&format!("{port}.rego")), format!("127.0.0.1:{port}"));
        fs::write(&policy, rego)?;
        let mut command = Command::new(locate("opa")?);
        command.args(["run", "--server", "--skip-version-check", "--log-level=error", "--addr", &address]);
        command.arg("--tls-cert-file").arg(site.file("tls.crt"));
        command.arg("--tls-private-key-file").arg(site.file("tls.key"));
        command.args((store == Store::Fast).then_some("--optimize-store-for-read-speed")).arg(policy);
        Self::start(site, command, &address).await.context("cannot start OPA")
    }

    pub fn url(&self) -> &str {
        self.client.url()
    }

    pub fn process(&self) -> Process {
        Process(self.daemon.pid())
    }

    pub fn endpoint(&self, site: &Site, path: &str) -> Result<Endpoint> {
        Endpoint::new(site, self.url(), path, self.process())
    }

    /// Gives OPA the objects of one namespace, each as its name and its JSON.
    pub async fn load(&self, resource: &str, namespace: &str, objects: &[(String, String)]) -> Result<()> {
        let members: Vec<String> = objects.iter().map(|(name, json)| format!(r#""{name}":{json}"#)).collect();
        let path = format!("/v1/data/kubernetes/{resource}/{namespace}");
        self.client.send(Method::PUT, &path, JSON, format!("{{{}}}", members.join(","))).await.map(drop)
    }

    async fn start(site: &Site, command: Command, address: &str) -> Result<Self> {
        let log = site.file(&format!("{address}.log"));
        let mut daemon = Daemon::spawn(command, &log)?;
        until("it to listen", async || {
            ensure!(daemon.is_running(), "it has ended: {}", fs::read_to_string(&log)?);
            Ok(TcpStream::connect(address).is_ok())
        })
        .await?;
        Ok(Self { daemon, client: Client::new(&format!("https://{address}"), site.ca_pem.as_bytes(), None)? })
    }
}
