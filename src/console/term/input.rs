//! Reads the terminal in bursts, so that typing can be told from pasting, and turns its bytes into
//! keys.
//!
//! crossterm's reader will not do: it takes a late answer to the colour query for keys, and spins for
//! ever on a terminal that has closed.

use std::io::{self, Read};
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use super::Tty;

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

const ESC: u8 = 0x1b;
const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";
const BACKGROUND: &[u8] = b"]11;rgb";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Input {
    Key(KeyEvent),
    Paste(String),
    /// With its column and row.
    Mouse(Mouse, u16, u16),
    Background {
        light: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mouse {
    Click,
    Drag,
    /// Lines down, or up if negative.
    Wheel(isize),
}

#[derive(Default)]
pub struct Decoder {
    /// The start of a sequence.
    pending: Vec<u8>,
    paste: Option<Vec<u8>>,
}

/// How many bytes were used and what they meant, or `None` if more are needed.
type Step = Option<(usize, Option<Input>)>;

impl Decoder {
    pub fn feed(&mut self, bytes: &[u8], inputs: &mut Vec<Input>) {
        let mut pending = std::mem::take(&mut self.pending);
        pending.extend_from_slice(bytes);
        let mut rest = pending.as_slice();
        while !rest.is_empty() {
            if let Some(paste) = &mut self.paste {
                let Some(end) = memchr::memmem::find(rest, PASTE_END) else {
                    // The last bytes may be the start of the end.
                    let (text, held) = rest.split_at(rest.len().saturating_sub(PASTE_END.len()));
                    paste.extend_from_slice(text);
                    rest = held;
                    break;
                };
                paste.extend_from_slice(&rest[..end]);
                rest = &rest[end + PASTE_END.len()..];
                inputs.extend(self.paste.take().map(pasted));
            } else if let Some(after) = rest.strip_prefix(PASTE_START) {
                (self.paste, rest) = (Some(Vec::new()), after);
            } else if let Some((used, input)) = step(rest) {
                inputs.extend(input);
                rest = &rest[used..];
            } else {
                break;
            }
        }
        self.pending = rest.to_vec();
    }

    /// Whether the next byte decides what the last ones meant.
    pub fn is_midway(&self) -> bool {
        !self.pending.is_empty() && self.paste.is_none()
    }

    /// Nothing followed an escape byte, so it was the Escape key.
    pub fn pause(&mut self, inputs: &mut Vec<Input>) {
        if self.pending == [ESC] && self.paste.is_none() {
            self.pending.clear();
            inputs.push(Input::Key(KeyCode::Esc.into()));
        }
    }

    pub fn abandon(&mut self, inputs: &mut Vec<Input>) {
        let pending = std::mem::take(&mut self.pending);
        inputs.extend(self.paste.take().map(|paste| pasted([paste, pending].concat())));
    }
}

fn pasted(bytes: Vec<u8>) -> Input {
    Input::Paste(String::from_utf8_lossy(&bytes).replace("\r\n", "\n").replace('\r', "\n"))
}

fn step(bytes: &[u8]) -> Step {
    let key =
        |used, code, modifiers| Some((used, Some(Input::Key(KeyEvent::new(code, modifiers)))));
    let (none, alt) = (KeyModifiers::NONE, KeyModifiers::ALT);
    match bytes {
        [] | [ESC] | [ESC, b'O' | b']'] => None,
        [ESC, b'[', body @ ..] => {
            let end = body.iter().position(|byte| !(0x20..0x40).contains(byte))?;
            Some((end + 3, control_sequence(&body[..end], body[end])))
        }
        [ESC, b'O', last, ..] => Some((3, control_sequence(b"", *last))),
        [ESC, b']', b'0'..=b'9', ..] => reply(bytes, 1),
        // A slow line can part a reply from its first byte.
        _ if bytes.starts_with(BACKGROUND) => reply(bytes, 0),
        [ESC, b'\r', ..] => key(2, KeyCode::Enter, alt),
        [ESC, 0x7f, ..] => key(2, KeyCode::Backspace, alt),
        [ESC, word @ (b'b' | b'd' | b'f'), ..] => key(2, KeyCode::Char(char::from(*word)), alt),
        [ESC, ..] => key(1, KeyCode::Esc, none),
        [b'\r', b'\n', ..] => key(2, KeyCode::Enter, none),
        [b'\r' | b'\n', ..] => key(1, KeyCode::Enter, none),
        [b'\t', ..] => key(1, KeyCode::Tab, none),
        [0x7f | 8, ..] => key(1, KeyCode::Backspace, none),
        [byte @ 1..=26, ..] => {
            key(1, KeyCode::Char(char::from(b'a' + byte - 1)), KeyModifiers::CONTROL)
        }
        [0..0x20, ..] => Some((1, None)),
        _ => {
            let head = &bytes[..bytes.len().min(4)];
            match head.utf8_chunks().next()?.valid().chars().next() {
                Some(c) => key(c.len_utf8(), KeyCode::Char(c), none),
                None => Some((str::from_utf8(head).err()?.error_len()?, None)),
            }
        }
    }
}

/// An operating system command, whose `]` is at `start`.
fn reply(bytes: &[u8], start: usize) -> Step {
    let end = start + bytes[start..].iter().position(|byte| *byte < 0x20)?;
    let used = match bytes[end..] {
        [ESC] => return None,
        [ESC, b'\\', ..] => end + 2,
        [7, ..] => end + 1,
        _ => end,
    };
    let colour = bytes[start..end].strip_prefix(BACKGROUND);
    Some((used, colour.and_then(is_light).map(|light| Input::Background { light })))
}

/// From `:ffff/ffff/ffff`, with one to four digits a channel.
fn is_light(colour: &[u8]) -> Option<bool> {
    let (_, channels) = str::from_utf8(colour).ok()?.split_once(':')?;
    let mut luma = 0.0;
    for (digits, weight) in channels.split('/').zip([0.299, 0.587, 0.114]) {
        let value = f64::from(u16::from_str_radix(digits, 16).ok()?);
        luma += weight * value / (16f64.powi(i32::try_from(digits.len()).ok()?) - 1.0);
    }
    Some(luma > 0.5)
}

fn control_sequence(parameters: &[u8], last: u8) -> Option<Input> {
    let parameters = str::from_utf8(parameters).ok()?;
    let numbers = parameters.trim_start_matches('<').split(';');
    let numbers: Vec<u16> = numbers.map(|number| number.parse().unwrap_or(1)).collect();
    if parameters.starts_with('<') {
        return mouse(&numbers).filter(|_| last == b'M');
    }
    let code = match (last, numbers.first()?) {
        (b'A', _) => KeyCode::Up,
        (b'B', _) => KeyCode::Down,
        (b'C', _) => KeyCode::Right,
        (b'D', _) => KeyCode::Left,
        (b'H', _) | (b'~', 1 | 7) => KeyCode::Home,
        (b'F', _) | (b'~', 4 | 8) => KeyCode::End,
        (b'Z', _) => return Some(Input::Key(KeyCode::BackTab.into())),
        (b'~', 3) => KeyCode::Delete,
        (b'~', 5) => KeyCode::PageUp,
        (b'~', 6) => KeyCode::PageDown,
        _ => return None,
    };
    let modifiers = match numbers.get(1) {
        Some(3) => KeyModifiers::ALT,
        Some(5) => KeyModifiers::CONTROL,
        _ => KeyModifiers::NONE,
    };
    Some(Input::Key(KeyEvent::new(code, modifiers)))
}

fn mouse(numbers: &[u16]) -> Option<Input> {
    let &[button, column, row] = numbers else { return None };
    let mouse = match button {
        0 => Mouse::Click,
        32 => Mouse::Drag,
        64 => Mouse::Wheel(-3),
        65 => Mouse::Wheel(3),
        _ => return None,
    };
    Some(Input::Mouse(mouse, column.saturating_sub(1), row.saturating_sub(1)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode<'a>(reads: impl IntoIterator<Item = &'a [u8]>) -> Vec<Input> {
        let (mut decoder, mut inputs) = (Decoder::default(), Vec::new());
        reads.into_iter().for_each(|bytes| decoder.feed(bytes, &mut inputs));
        decoder.pause(&mut inputs);
        inputs
    }

    fn key(code: KeyCode) -> Input {
        Input::Key(code.into())
    }

    #[test]
    fn input_means_the_same_wherever_a_read_cuts_it() {
        let bytes = "é\x1b[A\x1b]11;rgb:ffff/ffff/f0f0\x1b\\\x1b[200~a\rb\x1b[201~\
                     \x1b[<65;3;4M\x1b[?62;22c\x1b[6~\x1b";
        let expected = [
            key(KeyCode::Char('é')),
            key(KeyCode::Up),
            Input::Background { light: true },
            Input::Paste("a\nb".to_owned()),
            Input::Mouse(Mouse::Wheel(3), 2, 3),
            key(KeyCode::PageDown),
            key(KeyCode::Esc),
        ];
        for size in 1..=bytes.len() {
            assert_eq!(decode(bytes.as_bytes().chunks(size)), expected, "reads of {size}");
        }
    }

    #[test]
    fn odd_sequences_are_not_taken_for_other_keys() {
        let alt = |letter| Input::Key(KeyEvent::new(KeyCode::Char(letter), KeyModifiers::ALT));
        for (bytes, expected) in [
            (&b"]11;rgb:1a/1a/1a\x07"[..], Input::Background { light: false }),
            (b"\xff\xc3j\0", key(KeyCode::Char('j'))),
            (b"\x1bb", alt('b')),
            (b"\x1bd", alt('d')),
            (b"\x1bf", alt('f')),
        ] {
            assert_eq!(decode([bytes]), [expected]);
        }
    }
}
