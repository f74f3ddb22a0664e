//! Runs an outside agent: a long-lived contained process that the host talks to through pipes.
//!
//! Where the sandbox has a loopback of its own, chosen ports on it are relayed to the host's. The
//! pipes and the ports pass between the host and the supervisor as open files, over a Unix socket.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::{Ipv4Addr, Shutdown, TcpListener};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::SystemTime;

use rustix::io::{FdFlags, fcntl_setfd, retry_on_intr};
use rustix::net::{
    self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use tokio::io::copy_bidirectional;
use tokio::net::TcpStream;
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::process::Child;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::limits::Watch;
use super::process::GRACE;
use super::spec::{Program, Report, Spec, parse_report};
use super::{Job, Mount, Sandbox, toolchains};
use crate::config::SandboxSettings;
use crate::protocol::{Exit, Tier};
use crate::util::http;

/// Where the `namespaces` tier shows this binary, clear of every other mount.
const OWN_BINARY: &str = "/.patch-desk/patch-desk";
/// More connections to one port than this wait their turn.
const MOST_CONNECTIONS: usize = 256;

pub struct AgentJob {
    /// Its `env` is the whole environment, and its `scratch` is empty and never one of its `mounts`.
    /// Those are its home and working folder as [`Mount::Writable`] (or a stage's mounts), and
    /// files as [`Mount::ReadOnly`]. Only the `namespaces` tier can show a file at another path.
    pub job: Job,
    /// Programs outside `PATH` that it needs, with their toolchains.
    pub programs: Vec<PathBuf>,
    /// Whether it shares this machine's network, whatever checks do.
    pub network: bool,
    /// Ports of the host's `127.0.0.1` that work inside too, under the same numbers.
    pub ports: Vec<u16>,
}

/// Dropping it ends the agent's whole tree.
pub struct AgentProcess {
    report: watch::Receiver<Option<Report>>,
    stop: CancellationToken,
    _stop_on_drop: DropGuard,
}

impl Sandbox {
    /// Where an agent finds the running `patch-desk`.
    pub fn own_binary(&self) -> io::Result<PathBuf> {
        if self.tier == Tier::Namespaces { Ok(OWN_BINARY.into()) } else { super::spec::binary() }
    }

    /// Returns the agent with its input, its output and its errors. Needs a Tokio runtime.
    pub fn start_agent(&self, job: AgentJob) -> io::Result<(AgentProcess, Sender, [Receiver; 2])> {
        let ports = job.ports.clone();
        let spec = self.agent_spec(job)?;
        let (control, theirs) = UnixStream::pair()?;
        let (input, output, errors) = (io::pipe()?, io::pipe()?, io::pipe()?);
        for end in [input.0.as_fd(), output.1.as_fd(), errors.1.as_fd()] {
            send_file(&control, end)?;
        }
        let mut command = tokio::process::Command::from(spec.supervisor()?);
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::piped());
        let (started, supervisor) = (SystemTime::now(), command.spawn()?);
        let limits = Watch::new(&spec, supervisor.id(), started);

        let mut relays = JoinSet::new();
        if spec.has_own_loopback() {
            relays.spawn(relay_ports(ports, control.try_clone()?));
        }
        let (stop, (done, report)) = (CancellationToken::new(), watch::channel(None));
        let ending = wait_for_end(supervisor, KillOnDrop(control), limits, stop.clone());
        tokio::spawn(async move {
            let report = ending.await;
            relays.shutdown().await;
            done.send_replace(Some(report));
        });
        let process = AgentProcess { report, _stop_on_drop: stop.clone().drop_guard(), stop };
        let [output, errors] = [output.0, errors.0].map(|end| Receiver::from_owned_fd(end.into()));
        Ok((process, Sender::from_owned_fd(input.1.into())?, [output?, errors?]))
    }

    fn agent_spec(&self, agent: AgentJob) -> io::Result<Spec> {
        let AgentJob { mut job, programs, network, ports } = agent;
        let settings = SandboxSettings { network, ..self.settings.clone() };
        let mut mounts = toolchains::mounts(&self.env, &self.repo, &programs, &settings);
        // A repository under `/usr` would come along with the system.
        let shown = |mount: &Mount| {
            matches!(mount, Mount::ReadOnly { .. }) && self.repo.starts_with(mount.at())
        };
        if mounts.iter().any(shown) {
            mounts.push(Mount::Private { at: self.repo.clone() });
        }
        job.mounts.push(Mount::ReadOnly { from: super::spec::binary()?, at: self.own_binary()? });
        self.spec(job, mounts, network, |argv| Program::Agent { argv, ports })
    }
}

impl AgentProcess {
    /// Returns once the agent and all that it started have gone. An error is the sandbox's own, or
    /// names a limit that was passed. It can be cancelled, and called again.
    pub async fn wait(&self) -> Result<Exit, String> {
        let mut report = self.report.clone();
        let report = report.wait_for(Option::is_some).await.ok().and_then(|sent| sent.clone());
        report.unwrap_or(Ok(Exit::Cancelled))
    }

    /// Sends TERM, then KILL, and returns once the whole tree has gone.
    pub async fn end(&self) {
        self.stop.cancel();
        _ = self.wait().await;
    }
}

/// The supervisor ends everything when this is dropped, whoever else holds the socket.
struct KillOnDrop(UnixStream);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        _ = self.0.shutdown(Shutdown::Both);
    }
}

async fn wait_for_end(
    supervisor: Child,
    control: KillOnDrop,
    limits: Option<Watch>,
    stop: CancellationToken,
) -> Report {
    let ended = supervisor.wait_with_output();
    tokio::pin!(ended);
    tokio::select! {
        done = &mut ended => return parse_report(&done.map_err(|error| error.to_string())?.stderr),
        passed = Watch::passed(limits) => {
            drop(control);
            _ = ended.await;
            return Err(passed);
        }
        () = stop.cancelled() => {}
    }
    _ = io::Write::write_all(&mut &control.0, b"T");
    if tokio::time::timeout(GRACE, &mut ended).await.is_err() {
        drop(control);
        _ = ended.await;
    }
    Ok(Exit::Cancelled)
}

/// With a loopback of its own, the supervisor listens there and hands each listener over.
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
    let carry = |mut inside| async move {
        let mut outside = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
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
