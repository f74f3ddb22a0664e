//! Passes open files between the host and a supervisor, over a Unix socket.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::io::{FdFlags, fcntl_setfd, retry_on_intr};
use rustix::net::{
    self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};

/// Room for one descriptor on any system.
const ROOM: usize = 64;

pub(super) fn send(socket: impl AsFd, file: BorrowedFd<'_>) -> io::Result<()> {
    let (mut room, files) = ([MaybeUninit::uninit(); ROOM], [file]);
    let mut control = SendAncillaryBuffer::new(&mut room);
    control.push(SendAncillaryMessage::ScmRights(&files));
    net::sendmsg(socket, &[IoSlice::new(b"F")], &mut control, SendFlags::empty())?;
    Ok(())
}

pub(super) fn receive(socket: impl AsFd) -> io::Result<OwnedFd> {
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
