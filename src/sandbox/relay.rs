//! Loopback ports that work inside a sandbox and lead to the host.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::io::copy_bidirectional;
use tokio::net::{TcpStream, UnixStream};
use tokio::task::JoinSet;

/// More connections than this wait their turn.
const MOST_AT_ONCE: usize = 256;

/// `127.0.0.1:port` in the sandbox, carried to something that the host listens on.
#[derive(Debug)]
pub struct Relay {
    port: u16,
    /// Holds the port on the host's own loopback, unless the target is there already.
    pub(super) listener: Option<TcpListener>,
    pub(super) target: Target,
}

#[derive(Clone, Debug)]
pub(super) enum Target {
    Port(u16),
    Socket(PathBuf),
}

impl Relay {
    /// To a port of the host's `127.0.0.1`, which has the same number inside.
    pub fn to_port(port: u16) -> Self {
        Self { port, listener: None, target: Target::Port(port) }
    }

    /// To a unix socket. Where the sandbox has no loopback of its own, any user of this machine
    /// can reach the port, so what listens must ask for a token.
    pub fn to_socket(path: &Path) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let port = listener.local_addr()?.port();
        Ok(Self { port, listener: Some(listener), target: Target::Socket(path.to_owned()) })
    }

    /// The port to use inside the sandbox.
    pub fn port(&self) -> u16 {
        self.port
    }
}

impl Target {
    /// Carries each connection until this future is dropped.
    pub async fn serve(self, listener: TcpListener) -> io::Result<()> {
        listener.set_nonblocking(true)?;
        let listener = tokio::net::TcpListener::from_std(listener)?;
        let mut open = JoinSet::new();
        loop {
            tokio::select! {
                Some(_) = open.join_next() => {}
                accepted = listener.accept(), if open.len() < MOST_AT_ONCE => match accepted {
                    Ok((inside, _)) => _ = open.spawn(self.clone().carry(inside)),
                    // Out of descriptors, most likely, until a connection closes.
                    Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
                },
            }
        }
    }

    async fn carry(self, mut inside: TcpStream) -> io::Result<(u64, u64)> {
        inside.set_nodelay(true)?;
        match self {
            Self::Port(port) => {
                let mut outside = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
                outside.set_nodelay(true)?;
                copy_bidirectional(&mut inside, &mut outside).await
            }
            Self::Socket(path) => copy_bidirectional(&mut inside, &mut connect(&path).await?).await,
        }
    }
}

/// A socket's address holds 108 bytes, so on Linux its folder goes by descriptor.
async fn connect(path: &Path) -> io::Result<UnixStream> {
    match path.parent().zip(path.file_name()).filter(|_| cfg!(target_os = "linux")) {
        Some((folder, name)) => {
            let folder = std::fs::File::open(folder)?;
            let short = PathBuf::from(format!("/proc/self/fd/{}", folder.as_raw_fd())).join(name);
            UnixStream::connect(short).await
        }
        None => UnixStream::connect(path).await,
    }
}
