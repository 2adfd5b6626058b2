//! A service mesh's proxy accepts every connection of its pod, and closes it if nothing is behind the address.

use std::time::Duration;

use tokio::net::TcpStream;

pub(super) type Outcome = Result<(), Box<dyn std::error::Error + Send + Sync>>;

/// Where Istio's and Linkerd's proxies take a pod's outgoing connections.
const OUTBOUND_PORTS: [u16; 2] = [15001, 4140];
/// How long a proxy gets to find that it cannot connect.
const GRACE: Duration = Duration::from_secs(2);
/// The kernel's code for a socket that listens.
const LISTENING: &str = "0A";

pub(super) fn has_proxy() -> bool {
    ["/proc/net/tcp", "/proc/net/tcp6"].iter().flat_map(std::fs::read_to_string).any(|table| lists_a_proxy(&table))
}

pub(super) fn lists_a_proxy(sockets: &str) -> bool {
    sockets.lines().any(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, local, _, LISTENING, ..] => OUTBOUND_PORTS.iter().any(|port| local.ends_with(&format!(":{port:04X}"))),
        _ => false,
    })
}

/// Behind a proxy, a connection counts only if it brings a greeting or stays open.
pub(super) async fn confirm(stream: TcpStream, has_proxy: bool) -> Outcome {
    if has_proxy && matches!(tokio::time::timeout(GRACE, stream.peek(&mut [0])).await, Ok(Ok(0) | Err(_))) {
        return Err("the mesh's proxy closed the connection, so nothing answers behind it".into());
    }
    Ok(())
}
