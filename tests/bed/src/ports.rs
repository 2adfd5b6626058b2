//! Choosing loopback ports.

use std::hash::{BuildHasher, RandomState};
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};

use anyhow::Result;

/// Below the kernel's ephemeral range, so no outgoing connection takes the port of a server that is restarting.
const PORTS: Range<u16> = 12_000..32_000;
const MAX_STARTS: u32 = 5;

/// Returns a loopback port that is free now, and another one at each call.
///
/// # Panics
///
/// If no port can be bound.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| AtomicU16::new(RandomState::new().hash_one(()) as u16));
    PORTS
        .map(|_| PORTS.start + NEXT.fetch_add(1, Ordering::Relaxed) % (PORTS.end - PORTS.start))
        .find(|&port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok())
        .expect("no loopback port is free")
}

/// Calls `start` again if it failed because a port was taken between being chosen and being bound.
pub(crate) fn retry_if_taken<T>(mut start: impl FnMut() -> Result<T>) -> Result<T> {
    for _ in 1..MAX_STARTS {
        match start() {
            Err(error) if format!("{error:#}").to_lowercase().contains("address already in use") => {}
            outcome => return outcome,
        }
    }
    start()
}
