//! Turns keys into comments and reviewed marks.

use super::{Review, items};
use crate::console::keys::Action;
use crate::console::overlay::{Overlay, Question};
use crate::console::request::{Notice, Request};
use crate::console::run::Run;
use crate::protocol::Side;
use crate::review::Notes;

impl Review {
    pub(super) fn annotate(&mut self, action: Action, run: &mut Run, who: &str) -> Option<Request> {
        let viewer = self.viewer.as_ref()?;
        let place = viewer.cursor()?;
        let id = viewer.comment_at_cursor();
        let existing = run
            .side_files
            .notes
            .comments
            .iter()
            .find(|comment| Some(comment.id.as_str()) == id)
            .cloned();
        let draft = |side, line| Notes::draft(&place.path, side, line, who);
        match action {
            Action::Comment => Some(
                Overlay::comment(existing.unwrap_or_else(|| draft(place.side, place.line))).into(),
            ),
            Action::CommentFile => Some(Overlay::comment(draft(Side::New, None)).into()),
            Action::DeleteComment => Some(match existing {
                Some(comment) => Overlay::question(Question::DeleteComment(comment)).into(),
                None => Notice::info("There is no comment under the cursor.").into(),
            }),
            Action::Reviewed => self.toggle_reviewed(&place.path, run),
            _ => None,
        }
    }

    /// Marking a file moves on to the next one that is not marked.
    fn toggle_reviewed(&mut self, path: &str, run: &mut Run) -> Option<Request> {
        let (files, notes) = (items::files_of(&run.state), &mut run.side_files.notes);
        let index = files.iter().position(|file| file.path == path)?;
        let reviewed = !notes.is_reviewed(&files[index]);
        if let Err(error) = notes.set_reviewed(&run.dossier, &files[index], reviewed) {
            return Some(Notice::bad(format!("The mark was not saved: {error}")).into());
        }
        self.invalidate();
        if !reviewed {
            return None;
        }
        match files[index..].iter().chain(&files[..index]).find(|file| !notes.is_reviewed(file)) {
            Some(next) => _ = self.viewer.as_mut()?.jump(&next.path, Side::New, None),
            None => return Some(Notice::good("Every file is reviewed.").into()),
        }
        self.focus = super::Part::Diff;
        None
    }
}
