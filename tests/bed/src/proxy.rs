//! A loopback TCP proxy in front of the API server, whose connections can be cut, slowed or silently stalled.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::watch;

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
    delay: watch::Sender<Duration>,
    address: SocketAddr,
    upstream_url: String,
    _runtime: Runtime,
}

impl Proxy {
    /// Starts forwarding to the plane's API server.
    pub fn start(plane: &ControlPlane) -> Result<Self> {
        let upstream: SocketAddr = plane.server_url().trim_start_matches("https://").parse()?;
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
        let address = listener.local_addr()?;
        let (link, mut state) = watch::channel(Link::Up);
        let (delay, delays) = watch::channel(Duration::ZERO);
        runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                if *state.borrow_and_update() != Link::Cut {
                    tokio::spawn(forward(client, upstream, state.clone(), delays.clone()));
                }
            }
        });
        Ok(Self { link, delay, address, upstream_url: plane.server_url().to_owned(), _runtime: runtime })
    }

    /// The loopback port that it listens on.
    pub fn port(&self) -> u16 {
        self.address.port()
    }

    /// A copy of a kubeconfig that goes through this proxy.
    pub fn kubeconfig(&self, direct: &std::path::Path) -> Result<PathBuf> {
        let path = direct.with_extension(self.port().to_string());
        fs::write(
            &path,
            fs::read_to_string(direct)?.replace(&self.upstream_url, &format!("https://{}", self.address)),
        )?;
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

    /// Passes what a client sends only after this long.
    pub fn delay_requests(&self, delay: Duration) {
        self.delay.send_replace(delay);
    }

    /// Leaves the open connections open but silent for good. New ones work.
    pub fn stall(&self) {
        self.link.send_replace(Link::Stalled);
    }
}

async fn forward(
    mut client: TcpStream,
    upstream: SocketAddr,
    mut link: watch::Receiver<Link>,
    delay: watch::Receiver<Duration>,
) -> Result<()> {
    let mut server = TcpStream::connect(upstream).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((from_client, mut to_client), (mut from_server, to_server)) = (client.split(), server.split());
    let answers = async {
        io::copy(&mut from_server, &mut to_client).await?;
        to_client.shutdown().await
    };
    tokio::select! {
        _ = async { tokio::try_join!(copy_late(from_client, to_server, delay), answers) } => return Ok(()),
        _ = link.changed() => {}
    }
    if *link.borrow() == Link::Stalled {
        link.wait_for(|link| *link == Link::Cut).await?;
    }
    Ok(())
}

async fn copy_late(mut from: ReadHalf<'_>, mut to: WriteHalf<'_>, delay: watch::Receiver<Duration>) -> io::Result<()> {
    let mut bytes = Vec::with_capacity(8192);
    while from.read_buf(&mut bytes).await? > 0 {
        let delay = *delay.borrow();
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        to.write_all(&bytes).await?;
        bytes.clear();
    }
    to.shutdown().await
}
