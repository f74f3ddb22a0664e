//! Confines sockets without a network namespace. A command's servers listen on loopback alone, and it
//! connects only to its own servers and to the host's relays.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use libc::{AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, SOCK_SEQPACKET, SOCK_STREAM};
use parking_lot::Mutex;
use rustix::io::{Errno, Result};
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType};

use super::broker::{self, Held};
use super::rules::Kernel;
use crate::sandbox::spec::Spec;
use crate::sandbox::system::{self, Call, Listener, Reply};

const MOST_SERVERS: usize = 1 << 16;

pub(super) struct Sockets {
    network: bool,
    kernel: Kernel,
    relays: Vec<u16>,
    /// The inodes of the sockets that the command has listened on, newest first.
    servers: Mutex<VecDeque<u64>>,
}

impl Sockets {
    pub fn new(spec: &Spec, kernel: Kernel) -> Self {
        Self {
            network: spec.network,
            kernel,
            relays: spec.ports.clone(),
            servers: Mutex::default(),
        }
    }

    pub fn open(&self, call: &Call) -> Reply {
        let [family, kind, protocol, ..] = call.arguments.map(|argument| argument as i32);
        let alone = call.number == libc::SYS_socket;
        match (family, kind & 0xf) {
            (AF_UNIX, _) if self.kernel.confines_unix_sockets => Reply::Proceed,
            // A datagram names its address as it is sent, and with a network so could `connect`.
            (AF_UNIX, SOCK_STREAM | SOCK_SEQPACKET) if !self.network => Reply::Proceed,
            (AF_NETLINK, _) if protocol == libc::NETLINK_ROUTE => Reply::Proceed,
            (AF_INET | AF_INET6, _) if self.network => Reply::Proceed,
            (AF_INET | AF_INET6, SOCK_STREAM)
                if alone && matches!(protocol, 0 | libc::IPPROTO_TCP) =>
            {
                match on_loopback(family == AF_INET6, kind & libc::SOCK_NONBLOCK != 0) {
                    Ok(file) => Reply::Open { file, close_on_exec: kind & libc::SOCK_CLOEXEC != 0 },
                    Err(error) => Reply::Done(Err(error)),
                }
            }
            // Go asks for multipath TCP first, and falls back on this answer.
            (AF_INET | AF_INET6, SOCK_STREAM) => Reply::Done(Err(Errno::PROTONOSUPPORT)),
            _ => Reply::Done(Err(Errno::ACCESS)),
        }
    }

    pub fn listen(&self, call: &Call) -> Reply {
        let socket = fs::metadata(format!("/proc/{}/fd/{}", call.thread, call.arguments[0] as i32));
        if let Some(socket) = socket.ok().filter(|meta| meta.file_type().is_socket()) {
            let mut servers = self.servers.lock();
            servers.push_front(socket.ino());
            servers.truncate(MOST_SERVERS);
        }
        Reply::Proceed
    }

    /// Connects a new socket and puts it in the place of the caller's, since taking hold of the
    /// caller's own needs a call that containers refuse.
    pub fn connect(&self, call: &Call, listener: &Listener, writable: &[PathBuf]) -> Result<()> {
        let [descriptor, address, length, ..] = call.arguments;
        let flags = open_flags(call.thread, descriptor as i32).ok_or(Errno::BADF)?;
        let hasty = flags & libc::O_NONBLOCK != 0;
        let address = broker::read_memory(call, address, (length as u32).min(128) as usize)?;
        let (family, address) = address.split_first_chunk().ok_or(Errno::INVAL)?;
        let (socket, result) = match i32::from(u16::from_ne_bytes(*family)) {
            AF_UNIX => {
                let path = address.split(|&byte| byte == 0).next().filter(|path| !path.is_empty());
                let path = Path::new(OsStr::from_bytes(path.ok_or(Errno::ACCESS)?));
                let server = Held::find(call, libc::AT_FDCWD, path, true)?.within(writable)?;
                (connect_unix(&server, hasty)?, Ok(()))
            }
            family => {
                let address = internet(family, address).ok_or(Errno::AFNOSUPPORT)?;
                self.allow(address)?;
                let socket = on_loopback(address.is_ipv6(), hasty)?;
                let result = net::connect(&socket, &address);
                (socket, result)
            }
        };
        if matches!(result, Ok(()) | Err(Errno::INPROGRESS)) {
            listener.give(call, &socket, Some(descriptor as i32), flags & libc::O_CLOEXEC != 0)?;
        }
        result
    }

    /// Refuses as a private loopback would.
    fn allow(&self, address: SocketAddr) -> Result<()> {
        let host = address.ip().to_canonical();
        if !host.is_loopback() && !host.is_unspecified() {
            return Err(Errno::NETUNREACH);
        }
        let is_localhost = host == Ipv4Addr::LOCALHOST || host == Ipv6Addr::LOCALHOST;
        if is_localhost && self.relays.contains(&address.port()) {
            return Ok(());
        }
        let listening = listening_on(address.port());
        let servers = self.servers.lock();
        let own = !listening.is_empty() && listening.iter().all(|inode| servers.contains(inode));
        if own { Ok(()) } else { Err(Errno::CONNREFUSED) }
    }
}

fn socket_flags(hasty: bool) -> SocketFlags {
    if hasty { SocketFlags::CLOEXEC | SocketFlags::NONBLOCK } else { SocketFlags::CLOEXEC }
}

/// A TCP socket that no other interface reaches, whatever address it is bound to.
fn on_loopback(version_6: bool, hasty: bool) -> Result<OwnedFd> {
    let family = if version_6 { AddressFamily::INET6 } else { AddressFamily::INET };
    let socket = net::socket_with(family, SocketType::STREAM, socket_flags(hasty), None)?;
    system::tie_to_loopback(&socket).map_err(|_| Errno::ACCESS)?;
    Ok(socket)
}

fn connect_unix(server: &Held, hasty: bool) -> Result<OwnedFd> {
    let connect = |kind| {
        let socket = net::socket_with(AddressFamily::UNIX, kind, socket_flags(hasty), None)?;
        net::connect(&socket, &SocketAddrUnix::new(server.name())?).map(|()| socket)
    };
    [SocketType::STREAM, SocketType::SEQPACKET, SocketType::DGRAM]
        .into_iter()
        .map(connect)
        .find(|result| !matches!(result, Err(Errno::PROTOTYPE)))
        .unwrap_or(Err(Errno::PROTOTYPE))
}

/// A `sockaddr_in` or `sockaddr_in6`, after its family.
fn internet(family: i32, address: &[u8]) -> Option<SocketAddr> {
    let (port, rest) = address.split_first_chunk()?;
    let host = match family {
        AF_INET => IpAddr::from(*rest.first_chunk::<4>()?),
        AF_INET6 => IpAddr::from(*rest.get(4..)?.first_chunk::<16>()?),
        _ => return None,
    };
    Some(SocketAddr::new(host, u16::from_be_bytes(*port)))
}

fn open_flags(thread: i32, descriptor: i32) -> Option<i32> {
    let about = fs::read_to_string(format!("/proc/{thread}/fdinfo/{descriptor}")).ok()?;
    i32::from_str_radix(about.lines().find_map(|line| line.strip_prefix("flags:"))?.trim(), 8).ok()
}

/// The inodes of every TCP socket on this machine that listens on `port`.
fn listening_on(port: u16) -> Vec<u64> {
    let ending = format!(":{port:04X}");
    let listener = |line: String| match line.split_whitespace().collect::<Vec<&str>>()[..] {
        [_, local, _, "0A", _, _, _, _, _, inode, ..] => {
            Some((local.ends_with(&ending), inode.parse().ok()?))
        }
        _ => None,
    };
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().flat_map(File::open);
    // Listeners come first, and the rest can be long.
    let rows = tables.flat_map(|table| {
        BufReader::new(table).lines().skip(1).map_while(|row| listener(row.ok()?))
    });
    rows.filter_map(|(wanted, inode)| wanted.then_some(inode)).collect()
}
