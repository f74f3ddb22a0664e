//! Runs an outside agent: a long-lived contained process that the host talks to through pipes.

use std::io;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::SystemTime;

use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::process::Child;
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::control::{Control, send_file};
use super::limits::Watch;
use super::process::GRACE;
use super::spec::{Program, Report, Spec, parse_report};
use super::{Job, Mount, Sandbox, toolchains};
use crate::config::SandboxSettings;
use crate::protocol::{Exit, Tier};

/// Where the `namespaces` tier shows this binary, clear of every other mount.
const OWN_BINARY: &str = "/.patch-desk/patch-desk";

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
        let spec = self.agent_spec(job)?;
        let (control, theirs) = Control::open(&spec)?;
        let (input, output, errors) = (io::pipe()?, io::pipe()?, io::pipe()?);
        for end in [input.0.as_fd(), output.1.as_fd(), errors.1.as_fd()] {
            send_file(&control.socket, end)?;
        }
        let mut command = tokio::process::Command::from(spec.supervisor()?);
        command.stdin(theirs).stdout(Stdio::null()).stderr(Stdio::piped());
        let (started, supervisor) =
            (SystemTime::now(), crate::util::spawning::start(|| command.spawn())?);
        let limits = Watch::new(&spec, supervisor.id(), started);

        let (stop, (done, report)) = (CancellationToken::new(), watch::channel(None));
        let ending = wait_for_end(supervisor, control, limits, stop.clone());
        tokio::spawn(async move { done.send_replace(Some(ending.await)) });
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
        let spec = self.spec(job, mounts, network, None, Program::Agent)?;
        Ok(Spec { ports, ..spec })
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

async fn wait_for_end(
    supervisor: Child,
    control: Control,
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
            return Err(format!("the sandbox ended this command: {passed}"));
        }
        () = stop.cancelled() => {}
    }
    control.ask_to_end();
    if tokio::time::timeout(GRACE, &mut ended).await.is_err() {
        drop(control);
        _ = ended.await;
    }
    Ok(Exit::Cancelled)
}
