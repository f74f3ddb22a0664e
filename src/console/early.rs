//! Shows the first files of a diff until its run has a patch, and then hands them over to the run.
//!
//! The reader can scroll meanwhile. Any other key needs the run, so it waits.

use std::io;
use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::Appearance;
use super::context::AppContext;
use super::hints::Hints;
use super::keys::{Action, Scope};
use super::review::Review;
use super::run::Run;
use super::run_screen::RunScreen;
use super::term::{Burst, Input, Mouse};
use super::viewer::{Blobs, Move};
use crate::dossier::Dossier;
use crate::host::EarlyDiff;
use crate::protocol::Blob;

pub struct EarlyScreen {
    /// A run with a title and the files, and with no dossier behind it.
    run: Run,
    review: Review,
    waiting: Vec<Burst>,
    /// Whether a frame has shown it. Keys that come sooner were meant for another screen.
    pub is_seen: bool,
}

impl EarlyScreen {
    pub fn new(EarlyDiff { title, files, blobs }: EarlyDiff, context: &AppContext) -> Self {
        let blobs: Blobs = Arc::new(move |blob: &Blob| {
            Ok(blobs.get(&blob.sha256).ok_or(io::ErrorKind::NotFound)?.to_vec())
        });
        let mut run = Run::new(Dossier::at(""));
        let mut review = Review::of_files(&files, blobs, &context.sender);
        (run.state.setup.title, run.state.preview) = (title, files);
        review.refresh(&run, &context.sender);
        Self { run, review, waiting: Vec::new(), is_seen: false }
    }

    pub fn title(&self) -> &str {
        &self.run.state.setup.title
    }

    pub fn input(&mut self, mut burst: Burst, context: &AppContext) {
        if !self.is_seen {
            return;
        }
        let mut is_next = self.waiting.is_empty();
        burst.inputs.retain(|input| {
            match input {
                Input::Key(key) => match context.appearance.keys.action(Scope::Review, key) {
                    Some(step @ Action::Go(_)) if is_next => {
                        self.review.act(step, &mut self.run, context);
                    }
                    _ => is_next = false,
                },
                Input::Mouse(wheel @ Mouse::Wheel(_), x, y) if is_next => {
                    self.review.mouse(*wheel, (*x, *y).into());
                }
                _ => is_next = false,
            }
            !is_next
        });
        self.waiting.extend(Some(burst).filter(|burst| !burst.inputs.is_empty()));
    }

    /// If the run's patch starts with what was shown, the reader keeps their place, and the keys that
    /// waited are returned.
    pub fn hand_over(self, to: &mut RunScreen) -> Option<Vec<Burst>> {
        let (shown, state) = (&self.run.state.preview, &to.run.state);
        let files = state.patch.as_ref()?.files.get(..shown.len())?;
        let is_same = shown.iter().zip(files).all(|(early, file)| {
            (&early.path, &early.renamed_from, &early.old, &early.new)
                == (&file.path, &file.renamed_from, &file.old, &file.new)
        });
        (is_same && state.setup.round.earlier.is_empty()).then(|| {
            to.review = self.review;
            to.review.read_from(&to.run);
            self.waiting
        })
    }

    pub fn draw(&mut self, area: Rect, buf: &mut Buffer, appearance: &Appearance) -> Hints {
        const MOVES: &[&[Action]] = &[
            &[Action::Go(Move::Down), Action::Go(Move::Up)],
            &[Action::Go(Move::PreviousHunk), Action::Go(Move::NextHunk)],
            &[Action::Go(Move::PreviousFile), Action::Go(Move::NextFile)],
        ];
        self.review.draw(area, buf, appearance, &self.run, 0);
        Hints::Bound(&[("Ctrl-c", "stop")], MOVES)
    }
}
