//! A loopback TCP proxy in front of the API server, whose connections can be cut or silently stalled.

use std::{
    fs,
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
};

use anyhow::{Context, Result};
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    runtime::Runtime,
    sync::watch,
};

use crate::ControlPlane;

#[derive(Clone, Copy, Eq, PartialEq)]
enum Link {
    Up,
    Cut,
    Stalled,
}

/// Stops on drop.
pub struct Proxy {
    link: watch::Sender<Link>,
    url: String,
    upstream_url: String,
    _runtime: Runtime,
}

impl Proxy {
    /// Starts forwarding to the plane's API server.
    pub fn start(plane: &ControlPlane) -> Result<Self> {
        let upstream: SocketAddr = plane.server_url().trim_start_matches("https://").parse()?;
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
        let url = format!("https://{}", listener.local_addr()?);
        let (link, mut state) = watch::channel(Link::Up);
        runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                if *state.borrow_and_update() != Link::Cut {
                    tokio::spawn(forward(client, upstream, state.clone()));
                }
            }
        });
        Ok(Self { link, url, upstream_url: plane.server_url().to_owned(), _runtime: runtime })
    }

    /// A copy of a kubeconfig that goes through this proxy.
    pub fn kubeconfig(&self, direct: &std::path::Path) -> Result<PathBuf> {
        let path = direct.with_extension(self.url.rsplit(':').next().context("the proxy has no port")?);
        fs::write(&path, fs::read_to_string(direct)?.replace(&self.upstream_url, &self.url))?;
        Ok(path)
    }

    /// Closes every connection, and each new one until [`Self::mend`].
    pub fn cut(&self) {
        self.link.send_replace(Link::Cut);
    }

    /// Lets new connections through again.
    pub fn mend(&self) {
        if *self.link.borrow() == Link::Cut {
            self.link.send_replace(Link::Up);
        }
    }

    /// Leaves the open connections open but silent for good. New ones work.
    pub fn stall(&self) {
        self.link.send_replace(Link::Stalled);
    }
}

async fn forward(mut client: TcpStream, upstream: SocketAddr, mut link: watch::Receiver<Link>) -> Result<()> {
    let mut server = TcpStream::connect(upstream).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    tokio::select! {
        _ = copy_bidirectional(&mut client, &mut server) => return Ok(()),
        _ = link.changed() => {}
    }
    if *link.borrow() == Link::Stalled {
        link.wait_for(|link| *link == Link::Cut).await?;
    }
    Ok(())
}
