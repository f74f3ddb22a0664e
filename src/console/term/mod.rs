//! Takes the terminal over, draws on it, and gives it back whatever happens.

mod input;

use std::fs::{File, OpenOptions};
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use base64::Engine;
pub use input::{Burst, Keyboard};
pub use input::{Input, Mouse};
use ratatui::backend::CrosstermBackend;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::{Terminal, TerminalOptions, Viewport};
use rustix::fs::{OFlags, fcntl_getfl};
use rustix::termios::{self, OptionalActions, Termios};

/// The alternate screen, no cursor, bracketed paste, and mouse buttons and drags.
const ENTER: &str = "\x1b[?1049h\x1b[?25l\x1b[?2004h\x1b[?1000h\x1b[?1002h\x1b[?1006h";
const LEAVE: &str = "\x1b[?1006l\x1b[?1002l\x1b[?1000l\x1b[?2004l\x1b[0m\x1b[?1049l\x1b[?25h";
/// A terminal can claim 65,535 columns and rows, and a frame of that size fits in no memory.
const LARGEST: (u16, u16) = (2000, 500);

/// Shared with the panic hook, which may give the terminal back from any thread.
pub struct Tty {
    file: File,
    cooked: Termios,
    taken: AtomicBool,
}

impl Tty {
    /// Standard input may be a pipe, so the terminal is found through standard output.
    pub fn open() -> io::Result<Arc<Self>> {
        let out = io::stdout();
        let file = if out.is_terminal() && fcntl_getfl(&out)? & OFlags::RWMODE == OFlags::RDWR {
            File::from(out.as_fd().try_clone_to_owned()?)
        } else {
            OpenOptions::new().read(true).write(true).open("/dev/tty")?
        };
        let cooked = termios::tcgetattr(&file)?;
        Ok(Arc::new(Self { file, cooked, taken: AtomicBool::new(false) }))
    }

    pub fn take(&self) -> io::Result<()> {
        let mut raw = self.cooked.clone();
        raw.make_raw();
        termios::tcsetattr(&self.file, OptionalActions::Now, &raw)?;
        self.taken.store(true, Ordering::SeqCst);
        self.send(ENTER.as_bytes());
        Ok(())
    }

    pub fn give_back(&self) {
        if self.taken.load(Ordering::SeqCst) {
            self.send(LEAVE.as_bytes());
            self.taken.store(false, Ordering::SeqCst);
            // Unread keys and replies were meant for the console, not for the shell.
            _ = termios::tcflush(&self.file, termios::QueueSelector::IFlush);
            _ = termios::tcsetattr(&self.file, OptionalActions::Now, &self.cooked);
        }
    }

    /// The answer, if there ever is one, comes as [`Input::Background`].
    pub fn ask_background(&self) {
        self.send(b"\x1b]11;?\x1b\\");
    }

    /// Sets the clipboard with OSC 52.
    pub fn copy(&self, text: &str) {
        let encoded = base64::engine::general_purpose::STANDARD.encode(text);
        self.send(format!("\x1b]52;c;{encoded}\x07").as_bytes());
    }

    pub fn ring(&self) {
        self.send(b"\x07");
    }

    /// A line for the user once the terminal is theirs again.
    pub fn say(&self, line: &str) {
        _ = writeln!(&self.file, "{line}");
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    fn area(&self) -> Rect {
        match termios::tcgetwinsize(&self.file) {
            Ok(size) if size.ws_col > 0 && size.ws_row > 0 => {
                Rect::new(0, 0, size.ws_col.min(LARGEST.0), size.ws_row.min(LARGEST.1))
            }
            _ => Rect::new(0, 0, 80, 24),
        }
    }

    /// A closed terminal is noticed when it is read, so a failed write needs no handling.
    fn send(&self, bytes: &[u8]) {
        if self.taken.load(Ordering::SeqCst) {
            _ = (&self.file).write_all(bytes);
        }
    }
}

/// Collects a frame, and sends it in one write.
struct FrameWriter {
    tty: Arc<Tty>,
    bytes: Vec<u8>,
}

impl Write for FrameWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.tty.send(&self.bytes);
        self.bytes.clear();
        Ok(())
    }
}

pub struct Canvas {
    tty: Arc<Tty>,
    /// What the terminal shows; `None` when that is unknown.
    shown: Option<(Rect, Terminal<CrosstermBackend<FrameWriter>>)>,
}

impl Canvas {
    pub fn new(tty: Arc<Tty>) -> Self {
        Self { tty, shown: None }
    }

    /// Makes the next draw a full repaint.
    pub fn forget(&mut self) {
        self.shown = None;
    }

    pub fn draw(&mut self, paint: impl FnOnce(Rect, &mut Buffer)) -> io::Result<()> {
        let area = self.tty.area();
        let mut terminal = match self.shown.take().filter(|(shown, _)| *shown == area) {
            Some((_, terminal)) => terminal,
            None => {
                let writer = FrameWriter { tty: self.tty.clone(), bytes: b"\x1b[0m\x1b[2J".into() };
                let options = TerminalOptions { viewport: Viewport::Fixed(area) };
                Terminal::with_options(CrosstermBackend::new(writer), options)?
            }
        };
        terminal.draw(|frame| paint(area, frame.buffer_mut()))?;
        self.shown = Some((area, terminal));
        Ok(())
    }
}
