//! A loopback TCP balancer that plays a Service.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::task::spawn_blocking;

use crate::depgate::http_get;

#[derive(Clone, Copy)]
struct Replica {
    port: u16,
    ops_port: u16,
}

#[derive(Default)]
struct Endpoints {
    replicas: Vec<Replica>,
    /// Until then any replica is called, since with `--url` the first becomes ready by being called.
    has_seen_one_ready: bool,
}

/// Gives each new connection to the next replica whose `/readyz` passes, and leaves open ones alone. Stops on drop.
pub struct Balancer {
    endpoints: Arc<Mutex<Endpoints>>,
    url: String,
    _runtime: Runtime,
}

impl Balancer {
    /// Starts one with no replicas.
    pub fn start() -> Result<Self> {
        Self::start_at((Ipv4Addr::LOCALHOST, 0).into())
    }

    /// The same at a Service's own address, which is on loopback here.
    pub fn start_at(address: SocketAddr) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let listener = runtime.block_on(TcpListener::bind(address))?;
        let url = format!("https://{}", listener.local_addr()?);
        let endpoints = Arc::<Mutex<Endpoints>>::default();
        let shared = endpoints.clone();
        runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(forward(client, shared.clone()));
            }
        });
        Ok(Self { endpoints, url, _runtime: runtime })
    }

    /// Its address, as `https://127.0.0.1:PORT`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Calls any replica again until one is ready. Without this, none can start once all have stopped.
    pub fn start_over(&self) {
        self.endpoints.lock().unwrap_or_else(PoisonError::into_inner).has_seen_one_ready = false;
    }

    pub(crate) fn add(&self, port: u16, ops_port: u16) {
        self.endpoints.lock().unwrap_or_else(PoisonError::into_inner).replicas.push(Replica { port, ops_port });
    }
}

impl Endpoints {
    fn choose(&mut self) -> Option<Replica> {
        let first = self.replicas.pop()?;
        self.replicas.insert(0, first);
        let ready = self.replicas.iter().find(|replica| matches!(http_get(replica.ops_port, "/readyz"), Ok((200, _))));
        self.has_seen_one_ready |= ready.is_some();
        ready.copied().or((!self.has_seen_one_ready).then_some(first))
    }
}

async fn forward(mut client: TcpStream, endpoints: Arc<Mutex<Endpoints>>) -> Result<()> {
    let chosen = spawn_blocking(move || endpoints.lock().unwrap_or_else(PoisonError::into_inner).choose()).await?;
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, chosen.context("no replica is ready")?.port)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    copy_bidirectional(&mut client, &mut server).await?;
    Ok(())
}
