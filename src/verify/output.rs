//! Carries a check's output into the journal. Its head goes there line by line as it comes, and its
//! tail when the check has ended.

use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use crate::dossier::Recorder;
use crate::protocol::Event;
use crate::secret;
use crate::util::text;

/// Output is gathered for this long, since an event costs more than a short line does.
const PACE: Duration = Duration::from_millis(100);
/// How much is masked beyond a cut, in case the cut falls inside a secret.
const MARGIN: usize = 8 << 10;

pub(super) struct OutputLog<'a> {
    recorder: &'a Recorder,
    check: u32,
    /// Half of what is kept, for the head and for the tail.
    half: usize,
    head: Mutex<Head>,
}

#[derive(Default)]
struct Head {
    /// Output that the journal has had, in raw bytes.
    written: usize,
    /// What has come since, as far as the head has room.
    waiting: Vec<u8>,
}

impl<'a> OutputLog<'a> {
    pub fn new(recorder: &'a Recorder, check: u32, kept_bytes: u64) -> Self {
        let half = usize::try_from(kept_bytes / 2).unwrap_or(usize::MAX).max(1);
        Self { recorder, check, half, head: Mutex::default() }
    }

    pub fn push(&self, bytes: &[u8]) {
        let mut head = self.head();
        let room = self.half - head.written - head.waiting.len();
        head.waiting.extend(&bytes[..bytes.len().min(room)]);
    }

    /// Journals what is pushed while `work` goes on.
    pub async fn during<T>(&self, work: impl Future<Output = T>) -> T {
        tokio::pin!(work);
        loop {
            match tokio::time::timeout(PACE, &mut work).await {
                Ok(done) => return done,
                Err(_) => self.flush(),
            }
        }
    }

    /// `output` is all that the process kept, of the `total` that it wrote.
    pub fn finish(self, output: &[u8], total: u64) {
        if output.len().div_ceil(2) <= self.half {
            let written = self.head().written;
            return self.emit(text::clean_log(output.get(written..).unwrap_or_default()));
        }
        self.flush();
        let written = self.head().written;
        // The outer edge of each margin is a cut too, so none of it is kept.
        let kept = |text: &str| self.half.min(text.len() - MARGIN.min(text.len() / 8));
        // Only a first line that is longer than the head is cut.
        let long_line = if written == 0 { output.len().min(self.half + MARGIN) } else { 0 };
        let head = text::clean_log(&output[..long_line]);
        let head = secret::mask_part(&head, 0..kept(&head));
        let tail_start = output.len().saturating_sub(self.half + MARGIN).max(written);
        let tail = text::clean_log(&output[tail_start..]);
        let tail = &*secret::mask_part(&tail, tail.len() - kept(&tail)..tail.len());
        let tail = tail
            .split_once('\n')
            .map(|(_, whole)| whole)
            .filter(|whole| !whole.is_empty())
            .unwrap_or(tail);
        let left_out = total.saturating_sub((written + head.len() + tail.len()) as u64);
        let gap = if head.is_empty() { "" } else { "\n" };
        self.emit(format!("{head}{gap}[… {left_out} bytes left out …]\n{tail}"));
    }

    fn flush(&self) {
        let mut head = self.head();
        let whole = secret::maskable(&head.waiting);
        head.written += whole;
        self.emit(text::clean_log(head.waiting.drain(..whole).as_slice()));
    }

    fn head(&self) -> MutexGuard<'_, Head> {
        self.head.lock()
    }

    fn emit(&self, text: String) {
        if !text.is_empty() {
            self.recorder.emit(Event::CheckOutput { check: self.check, text });
        }
    }
}
