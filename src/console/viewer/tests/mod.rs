//! The viewer as a reader sees it: files in, keys pressed, and the screen read back.

mod bytes;
mod evidence;
mod marks;
mod moving;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use ratatui::buffer::{Buffer, Cell, CellWidth};

use super::*;
use crate::change::diff;
use crate::console::theme::{Depth, Role, Theme};
use crate::protocol::{Class, FileMode};
use crate::util::text;

#[derive(Default)]
struct Patch {
    files: Vec<FileChange>,
    blobs: HashMap<String, Vec<u8>>,
}

impl Patch {
    fn of(path: &str, old: impl AsRef<[u8]>, new: impl AsRef<[u8]>) -> Self {
        let mut patch = Self::default();
        patch.add(path, Some(old.as_ref()), Some(new.as_ref()));
        patch
    }

    fn blob(&mut self, bytes: &[u8]) -> Blob {
        self.blobs.insert(text::sha256(bytes), bytes.to_vec());
        Blob { sha256: text::sha256(bytes), size: bytes.len() as u64, mode: FileMode::Regular }
    }

    fn add(&mut self, path: &str, old: Option<&[u8]>, new: Option<&[u8]>) -> &mut FileChange {
        let [before, after] = [old, new].map(Option::unwrap_or_default);
        let binary = diff::is_binary(before) || diff::is_binary(after);
        let mut changes = diff::changes(&diff::split_lines(before), &diff::split_lines(after));
        changes.retain(|_| !binary);
        let file = FileChange {
            path: path.to_owned(),
            renamed_from: None,
            old: old.map(|bytes| self.blob(bytes)),
            new: new.map(|bytes| self.blob(bytes)),
            class: Class::Source,
            binary,
            added: changes.iter().map(|change| change.new.len() as u32).sum(),
            removed: changes.iter().map(|change| change.old.len() as u32).sum(),
        };
        self.files.push_mut(file)
    }

    fn open(self, width: u16, height: u16) -> Bench {
        let reads = Arc::new(Mutex::new(0));
        let counter = reads.clone();
        let blobs = Arc::new(move |blob: &Blob| {
            *counter.lock().unwrap() += 1;
            self.blobs.get(&blob.sha256).cloned().ok_or_else(|| io::Error::other("blob is missing"))
        });
        let (sender, wakes) = channel();
        let viewer = Viewer::new(&self.files, blobs, Arc::new(move || _ = sender.send(())));
        let buffer = Buffer::empty(Rect::new(0, 0, width, height));
        let mut bench = Bench { viewer, theme: theme("dark", Depth::True), buffer, wakes, reads };
        bench.draw();
        bench
    }
}

fn theme(name: &str, depth: Depth) -> Theme {
    Theme::load(name, Path::new("/nonexistent"), depth).unwrap()
}

/// `line 1` to `line COUNT`, with ` changed` after those in `changed`.
fn numbered(count: usize, changed: &[usize]) -> String {
    let line = |n| format!("line {n}{}\n", if changed.contains(&n) { " changed" } else { "" });
    (1..=count).map(line).collect()
}

#[test]
fn the_syntaxes_licences_can_be_printed() {
    let text = acknowledgements();
    assert!(text.contains("TypeScript") && text.contains("Permission is hereby granted"));
}

struct Bench {
    viewer: Viewer,
    theme: Theme,
    buffer: Buffer,
    wakes: Receiver<()>,
    reads: Arc<Mutex<usize>>,
}

impl Bench {
    fn draw(&mut self) -> String {
        self.viewer.draw(self.buffer.area, &mut self.buffer, &self.theme, true);
        let rows = (0..self.buffer.area.height).map(|y| self.row(y).0.trim_end().to_owned());
        rows.collect::<Vec<_>>().join("\n").trim_end().to_owned()
    }

    /// A row's text, and the column of each byte of it.
    fn row(&self, y: u16) -> (String, Vec<u16>) {
        let (mut text, mut columns, mut x) = (String::new(), Vec::new(), 0);
        while x < self.buffer.area.width {
            let cell = &self.buffer[(x, y)];
            text += cell.symbol().trim_start_matches("\x1b[2X");
            columns.resize(text.len(), x);
            x += cell.cell_width();
        }
        (text, columns)
    }

    fn press(&mut self, moves: &[Move]) -> String {
        moves.iter().for_each(|step| self.viewer.act(*step));
        self.draw()
    }

    fn find(&self, needle: &str) -> Option<(u16, u16)> {
        (0..self.buffer.area.height).find_map(|y| {
            let (text, columns) = self.row(y);
            Some((columns[text.find(needle)?], y))
        })
    }

    #[track_caller]
    fn cell(&self, needle: &str) -> &Cell {
        &self.buffer[self.find(needle).expect(needle)]
    }

    #[track_caller]
    fn shows(&mut self, needles: &[&str]) {
        let screen = self.draw();
        for needle in needles {
            assert!(screen.contains(needle), "no {needle:?} in\n{screen}");
        }
    }

    /// Draws whenever the viewer asks, as the event loop does, until `done`.
    #[track_caller]
    fn until(&mut self, done: impl Fn(&Self) -> bool) {
        loop {
            let screen = self.draw();
            if done(self) {
                return;
            }
            self.wakes.recv_timeout(Duration::from_secs(120)).expect(&screen);
        }
    }

    #[track_caller]
    fn until_coloured(&mut self, needle: &str, role: Role) {
        self.until(|bench| Some(bench.cell(needle).fg) == bench.theme.syntax(role).fg);
    }

    fn line(&self) -> (Side, Option<u32>) {
        let place = self.viewer.cursor().unwrap();
        (place.side, place.line)
    }
}
