//! A program on a 200x50 pseudo-terminal, timed by when its output arrives.

use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::process::Command;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use color_eyre::eyre::{OptionExt, Result, bail, ensure, eyre};
use portable_pty::{Child, CommandBuilder, PtySize, native_pty_system};
use rustix::process::{Pid, Signal, kill_process};

use crate::process;
use crate::table::millis;

const SIZE: PtySize = PtySize { rows: 50, cols: 200, pixel_width: 0, pixel_height: 0 };
/// Only a hung program takes this long.
const PATIENCE: Duration = Duration::from_secs(180);
/// How long a program must neither draw nor compute to count as having settled.
const CALM: Duration = Duration::from_millis(60);

/// Answers queries as a dark terminal does, so that no program waits for its own timeout.
#[derive(Default)]
struct Answers(String);

impl vt100::Callbacks for Answers {
    fn unhandled_csi(
        &mut self,
        _: &mut vt100::Screen,
        prefix: Option<u8>,
        _: Option<u8>,
        parameters: &[&[u16]],
        action: char,
    ) {
        self.0 += match (prefix, parameters, action) {
            (None, _, 'c') => "\x1b[?62c",
            (None, [[5]], 'n') => "\x1b[0n",
            (None, [[6]], 'n') => "\x1b[1;1R",
            _ => "",
        };
    }

    fn unhandled_osc(&mut self, _: &mut vt100::Screen, parameters: &[&[u8]]) {
        self.0 += match parameters {
            [b"10", b"?"] => "\x1b]10;rgb:eeee/eeee/eeee\x1b\\",
            [b"11", b"?"] => "\x1b]11;rgb:1111/1111/1111\x1b\\",
            _ => "",
        };
    }
}

pub struct Terminal {
    pub pid: u32,
    child: Box<dyn Child + Send + Sync>,
    keyboard: Box<dyn Write + Send>,
    output: Receiver<(Instant, Vec<u8>)>,
    parser: vt100::Parser<Answers>,
    /// When the program started, or the last key was sent.
    asked: Instant,
    /// When the last output came.
    answered: Instant,
}

impl Terminal {
    /// `command` gets only the environment that it sets itself.
    pub fn start(command: &Command) -> Result<Self> {
        let mut builder = CommandBuilder::new(command.get_program());
        builder.args(command.get_args());
        builder.cwd(command.get_current_dir().ok_or_eyre("the command has no folder")?);
        builder.env_clear();
        for (name, value) in command.get_envs() {
            builder.env(name, value.unwrap_or_default());
        }
        let pty = native_pty_system().openpty(SIZE).map_err(|error| eyre!(error))?;
        let mut reader = pty.master.try_clone_reader().map_err(|error| eyre!(error))?;
        let keyboard = pty.master.take_writer().map_err(|error| eyre!(error))?;
        let (sender, output) = mpsc::channel();
        // A thread of its own reads the clock, so that parsing the output is not timed.
        std::thread::spawn(move || {
            let mut bytes = vec![0; 1 << 16];
            while let Ok(count @ 1..) = reader.read(&mut bytes) {
                _ = sender.send((Instant::now(), bytes[..count].to_vec()));
            }
        });
        let (rows, cols) = (NonZeroU16::try_from(SIZE.rows)?, NonZeroU16::try_from(SIZE.cols)?);
        let parser = vt100::Parser::new_with_callbacks(rows, cols, 0, Answers::default());
        let asked = Instant::now();
        let child = pty.slave.spawn_command(builder).map_err(|error| eyre!(error))?;
        let pid = child.process_id().ok_or_eyre("the program has no process id")?;
        Ok(Self { pid, child, keyboard, output, parser, asked, answered: asked })
    }

    pub fn press(&mut self, key: &str) -> Result<&mut Self> {
        self.asked = Instant::now();
        self.keyboard.write_all(key.as_bytes())?;
        Ok(self)
    }

    pub fn shows(&self, text: &str) -> bool {
        self.parser.screen().contents().contains(text)
    }

    /// Milliseconds from the start, or from the last key, until `text` is on the screen.
    pub fn time_to(&mut self, text: &str) -> Result<f64> {
        while !self.shows(text) {
            let drew = self.take(PATIENCE.saturating_sub(self.asked.elapsed()))? > 0;
            ensure!(drew, "`{text}` never showed:\n{}", self.parser.screen().contents());
        }
        Ok(millis(self.answered - self.asked))
    }

    /// Milliseconds from the last key until anything is drawn.
    pub fn time_to_draw(&mut self) -> Result<f64> {
        ensure!(self.take(PATIENCE)? > 0, "a key drew nothing");
        Ok(millis(self.answered - self.asked))
    }

    /// Lets `time` pass, and says how many bytes were drawn meanwhile.
    pub fn watch(&mut self, time: Duration) -> Result<usize> {
        let (end, mut bytes) = (Instant::now() + time, 0);
        while let Some(left) = end.checked_duration_since(Instant::now()) {
            bytes += self.take(left)?;
        }
        Ok(bytes)
    }

    pub fn settle(&mut self) -> Result<&mut Self> {
        loop {
            let before = process::cpu_millis(self.pid);
            if self.watch(CALM)? == 0 && (process::cpu_millis(self.pid) - before).abs() < 1.0 {
                return Ok(self);
            }
            ensure!(self.asked.elapsed() < PATIENCE, "the program never came to rest");
        }
    }

    /// Puts one piece of output on the screen, and gives its length: 0 if none came in time.
    fn take(&mut self, time: Duration) -> Result<usize> {
        let (at, bytes) = match self.output.recv_timeout(time) {
            Ok(piece) => piece,
            Err(RecvTimeoutError::Timeout) => return Ok(0),
            Err(_) => bail!("the program ended:\n{}", self.parser.screen().contents().trim()),
        };
        self.answered = at;
        self.parser.process(&bytes);
        self.keyboard.write_all(std::mem::take(&mut self.parser.callbacks_mut().0).as_bytes())?;
        Ok(bytes.len())
    }
}

impl Drop for Terminal {
    /// Kills, since clearing up after one run would slow the next.
    fn drop(&mut self) {
        _ = Pid::from_raw(self.pid.cast_signed()).map(|pid| kill_process(pid, Signal::KILL));
        _ = self.child.wait();
    }
}
