//! Reads the terminal in bursts, so that typing can be told from pasting.

use std::io::{self, Read};
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use super::Tty;
use super::decode::{Decoder, Input};

/// No finger is this quick, and no escape sequence this slow.
const GAP: Duration = Duration::from_millis(20);
/// Endless input must not keep the screen from being drawn.
const LONGEST_BURST: Duration = Duration::from_millis(250);
/// After this long, the rest of a sequence or a paste is not coming.
const ABANDONED: Duration = Duration::from_secs(3);

/// Input that arrived together.
pub struct Burst {
    pub inputs: Vec<Input>,
    pub at: Instant,
    /// A pause came before it.
    pub after_pause: bool,
}

pub struct Keyboard {
    tty: Arc<Tty>,
    decoder: Decoder,
    last_read: Option<Instant>,
}

impl Keyboard {
    pub fn new(tty: Arc<Tty>) -> Self {
        Self { tty, decoder: Decoder::default(), last_read: None }
    }

    /// Sleeps until there is input, `bell` is readable or `timeout` has passed.
    pub fn wait(&self, bell: BorrowedFd<'_>, timeout: Option<Duration>) -> io::Result<()> {
        let tty = self.tty.file();
        let mut sources = [PollFd::new(tty, PollFlags::IN), PollFd::new(&bell, PollFlags::IN)];
        ready(&mut sources, timeout).map(drop)
    }

    /// What has been typed; with `whole`, also what follows it without a pause.
    /// Fails when the terminal has closed.
    pub fn read(&mut self, whole: bool) -> io::Result<Burst> {
        let at = Instant::now();
        let quiet = self.last_read.map_or(Duration::MAX, |last| at - last);
        let mut burst = Burst { inputs: Vec::new(), at, after_pause: quiet >= GAP };
        let mut patience = Duration::ZERO;
        let mut bytes = [0; 4096];
        while ready(&mut [PollFd::new(self.tty.file(), PollFlags::IN)], Some(patience))? {
            let count = self.tty.file().read(&mut bytes)?;
            if count == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            if self.last_read.replace(Instant::now()).is_some_and(|last| last.elapsed() > ABANDONED)
            {
                self.decoder.abandon(&mut burst.inputs);
            }
            self.decoder.feed(&bytes[..count], &mut burst.inputs);
            patience = if whole || self.decoder.is_midway() { GAP } else { Duration::ZERO };
            if at.elapsed() > LONGEST_BURST && !self.decoder.is_midway() {
                break;
            }
        }
        self.decoder.pause(&mut burst.inputs);
        Ok(burst)
    }
}

fn ready(sources: &mut [PollFd<'_>], timeout: Option<Duration>) -> io::Result<bool> {
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
    loop {
        match poll(sources, timeout.as_ref()) {
            Err(Errno::INTR) => {}
            polled => return Ok(polled? > 0),
        }
    }
}
