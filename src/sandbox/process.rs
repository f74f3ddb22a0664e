//! Runs the host's side of a supervised command: it gathers the output, and stops the command when
//! it is cancelled or passes a limit.

use std::io;
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use tokio::io::AsyncReadExt;
use tokio::process::Child;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Scratch;
use super::control::Control;
use super::limits::Watch;
use super::spec::{Spec, parse_report};
use crate::protocol::Exit;

/// Between TERM and KILL.
pub(super) const GRACE: Duration = Duration::from_millis(500);
/// How much output is kept for the runners' readers, from the start and from the end.
const HEAD: usize = 64 << 20;
const TAIL: usize = 4 << 20;

pub struct Process {
    supervisor: Child,
    control: Control,
    watch: Option<Watch>,
    _temporary: Option<Scratch>,
}

pub struct Ended {
    pub exit: Exit,
    /// Standard output and error in the order written. The middle of a flood is left out.
    pub output: Vec<u8>,
    pub output_bytes: u64,
    /// The limit of the sandbox that ended the command, as a sentence without its full stop.
    pub passed_limit: Option<String>,
}

impl Process {
    /// `temporary` is the command's temporary folder, which goes when the command has.
    pub(super) fn spawn(spec: &Spec, temporary: Option<Scratch>) -> io::Result<Self> {
        let (control, theirs) = Control::open(spec)?;
        let mut command = tokio::process::Command::from(spec.supervisor()?);
        command.stdin(theirs).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (started, supervisor) =
            (SystemTime::now(), crate::util::spawning::start(|| command.spawn())?);
        let watch = Watch::new(spec, supervisor.id(), started);
        Ok(Self { supervisor, control, watch, _temporary: temporary })
    }

    /// Returns once every process that the command started has gone. An error is the sandbox's
    /// own, and says nothing about the command. The command times out when `time_is_up`.
    pub async fn finish(
        mut self,
        time_is_up: impl Future<Output = ()>,
        cancel: &CancellationToken,
        mut on_output: impl FnMut(&[u8]),
    ) -> Result<Ended, String> {
        let mut control = Some(self.control);
        let mut pipe = self.supervisor.stdout.take().ok_or("the supervisor has no output")?;
        let (mut kept, mut chunk) = (Kept::default(), vec![0; 1 << 16]);
        let (mut stopped, mut passed_limit) = (None, None);
        let limit = Watch::passed(self.watch);
        let grace = tokio::time::sleep(GRACE);
        tokio::pin!(time_is_up, grace, limit);
        loop {
            let stop = tokio::select! {
                biased;
                () = cancel.cancelled(), if stopped.is_none() => Exit::Cancelled,
                () = &mut time_is_up, if stopped.is_none() => Exit::Timeout,
                () = &mut grace, if stopped.is_some() => Exit::Timeout,
                passed = &mut limit, if stopped.is_none() => {
                    (passed_limit, control) = (Some(passed), None);
                    stopped = Some(Exit::Signal(libc::SIGKILL));
                    grace.as_mut().reset(Instant::now() + 20 * GRACE);
                    continue;
                }
                read = pipe.read(&mut chunk) => match read {
                    Ok(0) | Err(_) => break,
                    Ok(length) => {
                        kept.push(&chunk[..length]);
                        on_output(&chunk[..length]);
                        continue;
                    }
                },
            };
            // The first time asks for TERM, the second closes the pipe, and the third gives up on
            // a process that an uncontained command put beyond the supervisor's reach.
            match (&stopped, &control) {
                (None, Some(control)) => control.ask_to_end(),
                (Some(_), Some(_)) => control = None,
                (_, None) => break,
            }
            stopped.get_or_insert(stop);
            grace.as_mut().reset(Instant::now() + GRACE);
        }
        drop(control);
        if let Some(passed) = &passed_limit {
            let notice = format!("\npatch-desk: the sandbox ended this command: {passed}.\n");
            kept.push(notice.as_bytes());
            on_output(notice.as_bytes());
        }
        let done = self.supervisor.wait_with_output().await.map_err(|error| error.to_string())?;
        let exit = stopped.map_or_else(|| parse_report(&done.stderr), Ok)?;
        Ok(Ended { exit, output_bytes: kept.total, output: kept.into_bytes(), passed_limit })
    }
}

#[derive(Default)]
struct Kept {
    head: Vec<u8>,
    tail: Vec<u8>,
    total: u64,
}

impl Kept {
    fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        if self.head.len() < HEAD {
            return self.head.extend_from_slice(bytes);
        }
        self.tail.extend_from_slice(bytes);
        if self.tail.len() > 2 * TAIL {
            self.tail.drain(..self.tail.len() - TAIL);
        }
    }

    fn into_bytes(mut self) -> Vec<u8> {
        if self.total > (self.head.len() + self.tail.len()) as u64 {
            self.head.push(b'\n');
        }
        self.head.append(&mut self.tail);
        self.head
    }
}
