//! Fills the viewer with the whole patch, or with what has changed since an earlier round.
//!
//! Both have the same new files, so whatever is said of a new line has its place in both. The old
//! lines of the second are the earlier round's, and nothing that names a line of the base fits them.

use std::sync::Arc;

use super::{Part, Review, items, reading};
use crate::console::marks::ShownMark;
use crate::console::request::{Notice, Request};
use crate::console::run::Run;
use crate::console::sender::{Message, UiSender};
use crate::console::viewer::{Blobs, Place, Viewer, Wake};
use crate::protocol::{Blob, Comment, FileChange, Finding, MarkedLines, RunState, Side};

impl Review {
    /// The files of the diff that is in sight.
    pub(super) fn files<'a>(&'a self, state: &'a RunState) -> &'a [FileChange] {
        self.since.as_ref().map_or(items::files_of(state), |earlier| &earlier.since.files)
    }

    /// A round opens on what is new in it. What was left by a drop is all still to be read.
    pub(super) fn open_viewer(&mut self, run: &Run, sender: &UiSender) {
        let earlier = run.rounds.earlier.clone().filter(|_| run.state.setup.work.part.is_none());
        self.since = earlier.filter(|earlier| earlier.was_seen && !earlier.since.files.is_empty());
        self.viewer = Some(self.new_viewer(run, sender));
    }

    fn new_viewer(&self, run: &Run, sender: &UiSender) -> Viewer {
        let blobs: Blobs = match self.since.clone() {
            Some(earlier) => Arc::new(move |blob: &Blob| earlier.since.read(blob)),
            None => blobs_of(run),
        };
        Viewer::new(self.files(&run.state), blobs, redraw(sender))
    }

    /// A review of files that no dossier holds yet.
    pub fn of_files(files: &[FileChange], blobs: Blobs, sender: &UiSender) -> Self {
        Self { viewer: Some(Viewer::new(files, blobs, redraw(sender))), ..Self::default() }
    }

    /// Goes on with the patch of `run`, which starts with the files that are in the viewer.
    pub fn read_from(&mut self, run: &Run) {
        self.viewer.iter_mut().for_each(|viewer| viewer.read_from(blobs_of(run)));
        self.invalidate();
    }

    /// Each view keeps its place, and what has been on screen in it.
    pub(super) fn switch_view(&mut self, run: &Run, sender: &UiSender) -> Option<Request> {
        let said = match &run.rounds.earlier {
            None => Some("There is no earlier round to compare with.".to_owned()),
            Some(it) if it.since.files.is_empty() => {
                Some(format!("Nothing has changed since round {}.", it.number))
            }
            Some(_) => None,
        };
        if let Some(said) = said {
            return Some(Notice::info(said).into());
        }
        let before = (self.viewer.take()?, self.given);
        self.since = run.rounds.earlier.clone().filter(|_| self.since.is_none());
        let other = self.other_view.replace(before);
        let (viewer, given) =
            other.unwrap_or_else(|| (self.new_viewer(run, sender), Default::default()));
        (self.viewer, self.given, self.focus, self.is_walking) =
            (Some(viewer), given, Part::Diff, false);
        self.search("");
        self.invalidate();
        self.refresh(run, sender);
        None
    }

    /// Gives the viewer the findings, citations, comments and reviewed marks.
    pub(super) fn pass_on_notes(&mut self, run: &Run) {
        let (state, notes, is_since) = (&run.state, &run.side_files.notes, self.since.is_some());
        let Some(viewer) = &mut self.viewer else { return };
        let line = |side: Side, line: Option<u32>| line.filter(|_| !is_since || side == Side::New);
        let findings = reading::findings(state).iter();
        let findings = Vec::from_iter(
            findings.map(|it| Finding { line: line(it.side, it.line), ..it.clone() }),
        );
        let comments = Vec::from_iter(notes.comments.iter().map(|comment| {
            let [first, end] = [comment.line, comment.end].map(|it| line(comment.side, it));
            Comment { line: first, end, ..comment.clone() }
        }));
        let named =
            findings.iter().filter_map(|finding| finding.file.as_ref()).filter(|_| is_since);
        for path in named.chain(comments.iter().map(|comment| &comment.path)) {
            add_unchanged(viewer, state, path);
        }
        viewer.set_findings(&findings);
        viewer.set_citations(&state.citations);
        viewer.set_test_names(self.test_names.clone());
        viewer.set_comments(&comments);
        viewer.set_reviewed(items::files_of(state).iter().filter_map(|file| {
            let mut reviewed = notes.reviewed(file)?.clone();
            for (change, _) in reviewed.changes.iter_mut().filter(|_| is_since) {
                change.old.end = change.old.start;
            }
            Some((file.path.as_str(), reviewed))
        }));
    }

    /// A mark as the view in sight shows it. A line that has become one to read shows even if it
    /// has not changed, and one that the earlier round already asked for is not asked for again.
    pub(super) fn shown_mark(
        &mut self,
        lines: &MarkedLines,
        state: &RunState,
    ) -> Option<ShownMark> {
        let mut mark = ShownMark::of(lines, !reading::failures(state).is_empty());
        let Some(earlier) = &self.since else { return Some(mark) };
        mark.has_note &= !earlier.had_to_read(lines);
        mark.covers_unchanged = mark.has_note;
        if mark.has_note {
            add_unchanged(self.viewer.as_mut()?, state, &lines.file);
        }
        if lines.removed.is_some() {
            mark.lines = [None, Some(lines.line..=lines.line)];
            mark.title += ", of code removed here";
        }
        (mark.has_note || lines.removed.is_none()).then_some(mark)
    }

    pub(super) fn jump(&mut self, Place { path, side, line }: &Place) {
        let line = line.filter(|_| self.since.is_none() || *side == Side::New);
        self.viewer.iter_mut().for_each(|viewer| _ = viewer.jump(path, *side, line));
    }
}

fn blobs_of(run: &Run) -> Blobs {
    let dossier = run.dossier.clone();
    Arc::new(move |blob: &Blob| dossier.blob(&blob.sha256))
}

fn redraw(sender: &UiSender) -> Wake {
    let sender = sender.clone();
    Arc::new(move || _ = sender.send(Message::Redraw))
}

fn add_unchanged(viewer: &mut Viewer, state: &RunState, path: &str) {
    let patch = state.patch.as_ref();
    let blob = patch.and_then(|it| it.file(path).map(|file| &file.new).or(it.left_alone.get(path)));
    blob.into_iter().flatten().for_each(|blob| viewer.add_unchanged(path, &blob.sha256));
}
