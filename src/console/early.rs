//! Shows the first files of a diff until its run has a patch, and then hands them over to the run.
//!
//! The reader can scroll meanwhile. A comment or a search that they type waits for the run.

use std::io;
use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::Appearance;
use super::context::AppContext;
use super::hints::Hints;
use super::keys::{Action, Scope};
use super::overlay::Stroke;
use super::request::{Notice, Request};
use super::review::Review;
use super::run::Run;
use super::run_screen::RunScreen;
use super::term::{Input, Mouse};
use super::viewer::{Blobs, Move};
use crate::dossier::Dossier;
use crate::host::EarlyDiff;
use crate::protocol::Blob;

pub struct EarlyScreen {
    /// A run with a title and the files, and with no dossier behind it.
    run: Run,
    review: Review,
    /// The key that opens a field, and all that was typed after it.
    waiting: Vec<(Input, Stroke)>,
    /// Whether a frame has shown it. Keys that come sooner were meant for another screen.
    pub is_seen: bool,
}

impl EarlyScreen {
    pub fn new(EarlyDiff { title, work, files, blobs }: EarlyDiff, context: &AppContext) -> Self {
        let blobs: Blobs = Arc::new(move |blob: &Blob| {
            Ok(blobs.get(&blob.sha256).ok_or(io::ErrorKind::NotFound)?.to_vec())
        });
        let mut run = Run::new(Dossier::at(""));
        let mut review = Review::of_files(&files, blobs, &context.sender);
        (run.state.setup.title, run.state.setup.work, run.state.preview) = (title, work, files);
        review.refresh(&run, &context.sender);
        Self { run, review, waiting: Vec::new(), is_seen: false }
    }

    pub fn title(&self) -> &str {
        &self.run.state.setup.title
    }

    /// Whether the reader has asked that the run be stopped as soon as it has started.
    pub fn is_stopping(&self) -> bool {
        self.run.stopping
    }

    /// As in a review, this cancels what is being typed, or else stops the run.
    pub fn interrupt(&mut self) {
        self.run.stopping |= std::mem::take(&mut self.waiting).is_empty();
    }

    pub fn is_typing(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub fn input(&mut self, input: Input, stroke: Stroke, context: &AppContext) -> Option<Request> {
        let action = match &input {
            Input::Key(key) => context.appearance.keys.action(Scope::Review, key),
            _ => None,
        };
        let opens_field =
            matches!(action, Some(Action::Comment | Action::CommentFile | Action::Search));
        match (action, input) {
            (_, Input::Mouse(..)) if self.is_typing() => {}
            (_, input) if opens_field || self.is_typing() => {
                self.waiting.push((input, stroke));
                return Some(Notice::info("What you type shows once the patch is read.").into());
            }
            (Some(step @ Action::Go(_)), _) => {
                return self.review.act(step, &mut self.run, context);
            }
            (_, Input::Mouse(wheel @ Mouse::Wheel(_), x, y)) => {
                self.review.mouse(wheel, (x, y).into())
            }
            (Some(_), _) => {
                return Some(Notice::info("That key works once the patch is read.").into());
            }
            _ => {}
        }
        None
    }

    /// If the run's patch starts with what was shown, the reader keeps their place, and what they
    /// have typed is returned.
    pub fn hand_over(self, to: &mut RunScreen) -> Option<Vec<(Input, Stroke)>> {
        let (shown, state) = (&self.run.state.preview, &to.run.state);
        let files = state.patch.as_ref()?.files.get(..shown.len())?;
        let is_same = shown.iter().zip(files).all(|(early, file)| {
            (&early.path, &early.renamed_from, &early.old, &early.new)
                == (&file.path, &file.renamed_from, &file.old, &file.new)
        });
        (is_same && state.setup.round.earlier.is_empty()).then(|| {
            to.review = self.review;
            to.review.read_from(&to.run);
            if !self.waiting.is_empty() {
                to.review.stay_in_place();
            }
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
