//! A check's output on its way into the journal: whole lines, the head as it comes, then the tail.

use super::recorder::Recorder;
use crate::protocol::Event;
use crate::text;

pub(super) struct Log<'a> {
    recorder: &'a Recorder,
    check: u32,
    /// Half of what is kept, for the head and for the tail.
    half: usize,
    /// Output that the journal has had, in raw bytes.
    written: usize,
    /// A line that has not ended yet. Masking half a line could miss half a secret.
    partial: Vec<u8>,
    head_is_full: bool,
}

impl<'a> Log<'a> {
    pub fn new(recorder: &'a Recorder, check: u32, kept_bytes: u64) -> Self {
        let half = usize::try_from(kept_bytes / 2).unwrap_or(usize::MAX).max(1);
        Self { recorder, check, half, written: 0, partial: Vec::new(), head_is_full: false }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        if self.head_is_full {
            return;
        }
        self.partial.extend(bytes);
        let room = self.half - self.written;
        self.head_is_full = self.partial.len() > room;
        if let Some(end) = memchr::memrchr(b'\n', &self.partial[..self.partial.len().min(room)]) {
            let lines: Vec<u8> = self.partial.drain(..=end).collect();
            self.written += lines.len();
            self.emit(text::clean_log(&lines));
        }
    }

    /// `output` is all that the process kept, of the `total` that it wrote.
    pub fn finish(self, output: &[u8], total: u64) {
        let rest = output.get(self.written..).unwrap_or_default();
        let (head_room, margin) = (self.half - self.written, 4096);
        if rest.len() <= head_room + self.half {
            return self.emit(text::clean_log(rest));
        }
        // Each piece is masked with a margin around it, in case the cut falls inside a secret.
        let masked = |bytes: &[u8]| self.recorder.mask(&text::clean_log(bytes));
        let head = masked(&rest[..rest.len().min(head_room + margin)]);
        let head =
            if self.written == 0 { &head[..head.floor_char_boundary(head_room)] } else { "" };
        let tail = masked(&rest[rest.len().saturating_sub(self.half + margin)..]);
        let tail = &tail[tail.ceil_char_boundary(tail.len().saturating_sub(self.half))..];
        let tail = tail
            .split_once('\n')
            .map(|(_, whole)| whole)
            .filter(|it| !it.is_empty())
            .unwrap_or(tail);
        let left_out = total.saturating_sub((self.written + head.len() + tail.len()) as u64);
        let gap = if head.is_empty() { "" } else { "\n" };
        self.emit(format!("{head}{gap}[… {left_out} bytes left out …]\n{tail}"));
    }

    fn emit(&self, text: String) {
        if !text.is_empty() {
            self.recorder.emit(Event::CheckOutput { check: self.check, text });
        }
    }
}
