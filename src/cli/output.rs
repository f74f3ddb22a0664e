//! Writes lines or JSON to standard output and error. A closed pipe is quiet, and changes no
//! result.

use std::io::{self, IsTerminal, Write};

use crossterm::style::{Color, Stylize};
use serde::Serialize;

use crate::protocol::Status;
use crate::report::annotations;
use crate::util::text;

/// With less room than this, wrapping loses less than cutting.
const NARROWEST: usize = 24;

#[derive(Clone, Copy)]
pub struct Output {
    pub is_json: bool,
    coloured: bool,
    /// GitHub's runner reads the output, and obeys commands in it.
    is_on_github: bool,
}

impl Output {
    pub fn new(is_json: bool) -> Self {
        let set = |name: &str| std::env::var_os(name).filter(|value| !value.is_empty());
        let capable = set("NO_COLOR").is_none() && set("TERM").is_some_and(|term| term != "dumb");
        let is_on_github = set("GITHUB_ACTIONS").is_some();
        Self { is_json, coloured: capable && io::stdout().is_terminal(), is_on_github }
    }

    /// A line for people, which must be safe for a terminal already. Nothing with `--json`.
    pub fn line(self, line: &str) {
        if !self.is_json {
            _ = writeln!(io::stdout(), "{line}");
        }
    }

    /// Text beside a label. It never starts a line, so it cannot pose as the host's.
    pub fn labelled(self, label: &str, text: &str) {
        for (index, line) in text::visible_block(text.trim_end()).lines().enumerate() {
            let line = format!("{:<10} {line}", if index == 0 { label } else { "" });
            self.line(&if self.is_on_github { annotations::defused(&line) } else { line });
        }
    }

    /// As [`Self::labelled`], with all of the text on one line.
    pub fn field(self, label: &str, text: &str) {
        self.labelled(label, &text::visible(text));
    }

    /// A line for programs. Nothing without `--json`.
    pub fn json(self, value: &impl Serialize) {
        let Some(line) = self.is_json.then(|| serde_json::to_string(value).ok()).flatten() else {
            return;
        };
        // JSON leaves the controls above ASCII as they are, and a terminal would obey them.
        let mut escaped = String::with_capacity(line.len());
        for c in line.chars() {
            if text::is_hidden(c) {
                escaped.extend(
                    c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")),
                );
            } else {
                escaped.push(c);
            }
        }
        _ = writeln!(io::stdout(), "{escaped}");
    }

    /// One result, in whichever form was asked for.
    pub fn say(self, message: &str, value: &impl Serialize) {
        self.line(&text::visible_block(message));
        self.json(value);
    }

    /// Whether lines for people go to the same terminal as errors.
    pub fn is_on_screen(self) -> bool {
        !self.is_json && io::stdout().is_terminal() && io::stderr().is_terminal()
    }

    /// `text`, cut if it would wrap on a terminal where `taken` columns stand before it.
    pub fn fitted(self, text: &str, taken: usize) -> String {
        let columns = rustix::termios::tcgetwinsize(io::stdout()).map_or(0, |size| size.ws_col);
        match usize::from(columns).checked_sub(taken + 1) {
            Some(room) if room >= NARROWEST => text::one_line(text, room),
            _ => text.to_owned(),
        }
    }

    /// Calls a person to the terminal, if there is one.
    pub fn bell(self) {
        if io::stderr().is_terminal() {
            _ = write!(io::stderr(), "\x07");
        }
    }

    /// A line on standard error.
    pub fn aside(self, line: &str) {
        _ = writeln!(io::stderr(), "{line}");
    }

    pub fn status(self, status: Status, label: &str) -> String {
        let colour = match status {
            Status::Verified => Color::DarkGreen,
            Status::NeedsReview => Color::DarkYellow,
            _ => Color::DarkRed,
        };
        if self.coloured { label.with(colour).bold().to_string() } else { label.to_owned() }
    }
}
