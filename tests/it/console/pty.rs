//! Drives a program in a pseudo-terminal, and waits on what its screen shows.

use std::io::{Read, Write};
use std::process::Command;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use rustix::process::{Pid, Signal, kill_process};

/// Only a hung program takes this long.
const PATIENCE: Duration = Duration::from_secs(90);

struct Output {
    parser: vt100::Parser,
    bytes: Vec<u8>,
    closed: bool,
}

pub struct Pty {
    master: Box<dyn MasterPty + Send>,
    keys: Box<dyn Write + Send>,
    child: Box<dyn Child + Send + Sync>,
    output: Arc<(Mutex<Output>, Condvar)>,
    /// The terminal's modes before the program had it.
    cooked: String,
}

/// What is left when the program has ended.
pub struct Ended {
    pub code: u32,
    /// What was written after the console gave the terminal back.
    pub printed: String,
}

fn bells(output: &Output) -> usize {
    let sequences = regex::Regex::new(r"\x1b\][^\x07\x1b]*\x07").unwrap();
    sequences.replace_all(&String::from_utf8_lossy(&output.bytes), "").matches('\x07').count()
}

fn some(cells: u16) -> std::num::NonZeroU16 {
    cells.try_into().unwrap()
}

fn size(cols: u16, rows: u16) -> PtySize {
    PtySize { rows, cols, ..PtySize::default() }
}

/// `command` with only the environment that it sets itself.
pub fn builder(command: &Command) -> CommandBuilder {
    let mut builder = CommandBuilder::new(command.get_program());
    builder.args(command.get_args());
    builder.env_clear();
    builder.env("TERM", "xterm-256color");
    builder.env("COLORTERM", "truecolor");
    for (name, value) in command.get_envs() {
        value.into_iter().for_each(|value| builder.env(name, value));
    }
    command.get_current_dir().into_iter().for_each(|dir| builder.cwd(dir));
    builder
}

impl Pty {
    pub fn spawn(command: &Command, cols: u16, rows: u16) -> Self {
        let pair = native_pty_system().openpty(size(cols, rows)).unwrap();
        let cooked = format!("{:?}", pair.master.get_termios());
        let child = pair.slave.spawn_command(builder(command)).unwrap();
        let (master, parser) = (pair.master, vt100::Parser::new(some(rows), some(cols), 0));
        let output = Arc::new((
            Mutex::new(Output { parser, bytes: Vec::new(), closed: false }),
            Condvar::new(),
        ));
        let (mut reader, shared) = (master.try_clone_reader().unwrap(), output.clone());
        std::thread::spawn(move || {
            let mut bytes = vec![0; 1 << 16];
            loop {
                let count = reader.read(&mut bytes).unwrap_or(0);
                let mut output = shared.0.lock().unwrap();
                output.parser.process(&bytes[..count]);
                output.bytes.extend_from_slice(&bytes[..count]);
                output.closed = count == 0;
                shared.1.notify_all();
                if output.closed {
                    return;
                }
            }
        });
        Self { keys: master.take_writer().unwrap(), master, child, output, cooked }
    }

    /// In one write, as a paste comes. Wait for its effect before sending more.
    pub fn send(&mut self, keys: &str) -> &mut Self {
        self.keys.write_all(keys.as_bytes()).unwrap();
        self
    }

    #[track_caller]
    fn wait_on(&mut self, what: &str, holds: impl Fn(&Output) -> bool) -> &mut Self {
        let (output, changed) = &*self.output;
        let waiting = |output: &mut Output| !holds(output) && !output.closed;
        let output =
            changed.wait_timeout_while(output.lock().unwrap(), PATIENCE, waiting).unwrap().0;
        let (held, screen) = (holds(&output), output.parser.screen().contents());
        drop(output);
        assert!(held, "waited in vain for {what}:\n{screen}");
        self
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, holds: impl Fn(&vt100::Screen) -> bool) -> &mut Self {
        self.wait_on(what, |output| holds(output.parser.screen()))
    }

    #[track_caller]
    pub fn sees(&mut self, text: &str) -> &mut Self {
        self.until(&format!("{text:?}"), |screen| screen.contents().contains(text))
    }

    #[track_caller]
    pub fn loses(&mut self, text: &str) -> &mut Self {
        self.until(&format!("{text:?} to go"), |screen| !screen.contents().contains(text))
    }

    /// For escape sequences, which leave nothing on the screen.
    #[track_caller]
    pub fn receives(&mut self, bytes: &str) -> &mut Self {
        let holds =
            |output: &Output| memchr::memmem::find(&output.bytes, bytes.as_bytes()).is_some();
        self.wait_on(&format!("the bytes {bytes:?}"), holds)
    }

    pub fn has_received(&self, bytes: &str) -> bool {
        memchr::memmem::find(&self.output.0.lock().unwrap().bytes, bytes.as_bytes()).is_some()
    }

    /// The byte that rings the bell also ends some escape sequences, which do not count.
    pub fn bells(&self) -> usize {
        bells(&self.output.0.lock().unwrap())
    }

    #[track_caller]
    pub fn until_it_rings(&mut self) -> &mut Self {
        self.wait_on("the bell", |output| bells(output) > 0)
    }

    /// Opens the approve (`a`) or reject (`x`) dialog and confirms it, as a person does.
    #[track_caller]
    pub fn decide(&mut self, key: &str, note: &str) -> &mut Self {
        self.send(key).sees(if key == "a" { "Approve this patch?" } else { "Reject this patch?" });
        self.send(note).sees(note).send("\r").sees("Recorded")
    }

    pub fn screen(&self) -> vt100::Screen {
        self.output.0.lock().unwrap().parser.screen().clone()
    }

    pub fn resize(&mut self, cols: u16, rows: u16) -> &mut Self {
        self.output.0.lock().unwrap().parser.screen_mut().set_size(some(rows), some(cols));
        self.master.resize(size(cols, rows)).unwrap();
        self
    }

    pub fn signal(&mut self, signal: Signal) -> &mut Self {
        let id = self.child.process_id().unwrap().try_into().unwrap();
        kill_process(Pid::from_raw(id).unwrap(), signal).unwrap();
        self
    }

    /// Waits for the program to end, and checks that it left the terminal as it found it.
    #[track_caller]
    pub fn ended(&mut self) -> Ended {
        self.wait_on("the program to end", |output| output.closed);
        let screen = self.screen();
        assert!(!screen.alternate_screen() && !screen.hide_cursor() && !screen.bracketed_paste());
        assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
        assert_eq!(format!("{:?}", self.master.get_termios()), self.cooked);
        let written =
            String::from_utf8_lossy(&self.output.0.lock().unwrap().bytes).replace('\r', "");
        let printed = written.rsplit("\x1b[?25h").next().unwrap().to_owned();
        Ended { code: self.child.wait().unwrap().exit_code(), printed }
    }

    #[track_caller]
    pub fn quit(&mut self) -> Ended {
        self.send("q").ended()
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            _ = self.child.kill();
            _ = self.child.wait();
        }
    }
}
