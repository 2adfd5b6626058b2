//! The request to stop, on each system.

use std::io;

use futures::FutureExt;
use tokio_util::sync::CancellationToken;

/// Listens from now on, and ends at Ctrl-C or SIGTERM.
#[cfg(unix)]
pub fn requested() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

/// Listens from now on, and ends at Ctrl-C.
#[cfg(windows)]
pub fn requested() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { interrupt.recv().await.unwrap_or_default() })
}

pub fn token() -> io::Result<CancellationToken> {
    let (signal, stop) = (requested()?, CancellationToken::new());
    let guard = stop.clone().drop_guard();
    tokio::spawn(signal.map(|()| drop(guard)));
    Ok(stop)
}
