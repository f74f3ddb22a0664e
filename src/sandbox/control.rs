//! Holds the host's end of the socket that is a supervisor's standard input.
//!
//! Where the sandbox has a loopback of its own, chosen ports on it are relayed to the host's. The
//! supervisor listens on each, and passes the listener over the socket as an open file.

use std::io::{self, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::io::{FdFlags, fcntl_setfd, retry_on_intr};
use rustix::net::{
    self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use tokio::io::copy_bidirectional;
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use super::spec::Spec;
use crate::util::http;

/// More connections to one port than this wait their turn.
const MOST_CONNECTIONS: usize = 256;

/// When this is dropped, the relays stop and the supervisor ends everything.
pub(super) struct Control {
    pub socket: UnixStream,
    _relays: JoinSet<io::Result<()>>,
}

impl Control {
    /// Also returns the supervisor's end. Needs a Tokio runtime.
    pub fn open(spec: &Spec) -> io::Result<(Self, OwnedFd)> {
        let ((socket, theirs), mut relays) = (UnixStream::pair()?, JoinSet::new());
        if spec.has_own_loopback() && !spec.ports.is_empty() {
            relays.spawn(relay_ports(spec.ports.clone(), socket.try_clone()?));
        }
        Ok((Self { socket, _relays: relays }, theirs.into()))
    }

    /// Has the supervisor send TERM to the command.
    pub fn ask_to_end(&self) {
        _ = (&self.socket).write_all(b"T");
    }
}

impl Drop for Control {
    fn drop(&mut self) {
        _ = self.socket.shutdown(Shutdown::Both);
    }
}

async fn relay_ports(ports: Vec<u16>, supervisor: UnixStream) -> io::Result<()> {
    let mut serving = JoinSet::new();
    for port in ports {
        let supervisor = supervisor.try_clone()?;
        let inside = tokio::task::spawn_blocking(|| receive_file(supervisor));
        serving.spawn(relay(inside.await??.into(), port));
    }
    serving.join_all().await.into_iter().collect()
}

/// Carries each connection to `port` of the host's own loopback, until this future is dropped.
async fn relay(listener: TcpListener, port: u16) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let listener = tokio::net::TcpListener::from_std(listener)?;
    let addresses: [SocketAddr; 2] =
        [(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()];
    let carry = |mut inside| async move {
        let mut outside = TcpStream::connect(&addresses[..]).await?;
        outside.set_nodelay(true)?;
        copy_bidirectional(&mut inside, &mut outside).await
    };
    http::each_connection(&listener, MOST_CONNECTIONS, carry).await;
    Ok(())
}

/// Room for one descriptor on any system.
const ROOM: usize = 64;

pub(super) fn send_file(socket: impl AsFd, file: BorrowedFd<'_>) -> io::Result<()> {
    let (mut room, files) = ([MaybeUninit::uninit(); ROOM], [file]);
    let mut control = SendAncillaryBuffer::new(&mut room);
    control.push(SendAncillaryMessage::ScmRights(&files));
    net::sendmsg(socket, &[IoSlice::new(b"F")], &mut control, SendFlags::empty())?;
    Ok(())
}

pub(super) fn receive_file(socket: impl AsFd) -> io::Result<OwnedFd> {
    let mut room = [MaybeUninit::uninit(); ROOM];
    let mut control = RecvAncillaryBuffer::new(&mut room);
    #[cfg(target_os = "linux")]
    let flags = RecvFlags::CMSG_CLOEXEC;
    #[cfg(not(target_os = "linux"))]
    let flags = RecvFlags::empty();
    retry_on_intr(|| net::recvmsg(&socket, &mut [IoSliceMut::new(&mut [0])], &mut control, flags))?;
    let file = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut files) => files.next(),
        _ => None,
    });
    let file = file.ok_or(io::ErrorKind::UnexpectedEof)?;
    fcntl_setfd(&file, FdFlags::CLOEXEC)?;
    Ok(file)
}
