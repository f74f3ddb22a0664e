//! Loopback ports that work inside a sandbox and lead to the host.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::time::Duration;

use tokio::io::copy_bidirectional;
use tokio::net::TcpStream;
use tokio::task::JoinSet;

/// More connections than this wait their turn.
const MOST_AT_ONCE: usize = 256;

/// Carries each connection to `port` of the host's own loopback, until this future is dropped.
pub(super) async fn serve(listener: TcpListener, port: u16) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let listener = tokio::net::TcpListener::from_std(listener)?;
    let mut open = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = open.join_next() => {}
            accepted = listener.accept(), if open.len() < MOST_AT_ONCE => match accepted {
                Ok((inside, _)) => _ = open.spawn(carry(inside, port)),
                // Out of descriptors, most likely, until a connection closes.
                Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
            },
        }
    }
}

async fn carry(mut inside: TcpStream, port: u16) -> io::Result<(u64, u64)> {
    let mut outside = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
    inside.set_nodelay(true)?;
    outside.set_nodelay(true)?;
    copy_bidirectional(&mut inside, &mut outside).await
}
