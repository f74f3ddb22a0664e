//! Carries out what a reviewer says about the diff: comments, reviewed marks and drops.

use super::{Part, Review, items};
use crate::console::Launch;
use crate::console::context::AppContext;
use crate::console::keys::Action;
use crate::console::overlay::{Overlay, Question};
use crate::console::request::{Notice, Request};
use crate::console::run::Run;
use crate::protocol::{Comment, FileChange, Side};
use crate::review::{self, Notes};

const NO_HUNK: &str = "There is no hunk of the patch under the cursor.";

impl Review {
    /// The comment that is selected in the list, or else the one at the cursor.
    pub(super) fn comment(&self, run: &Run) -> Option<Comment> {
        let listed =
            self.panels[self.focus as usize].selected().and_then(|it| it.comment.as_deref());
        let id = listed
            .or_else(|| self.viewer.as_ref().filter(|_| self.shows_diff())?.comment_at_cursor())?;
        run.side_files.notes.comments.iter().find(|comment| comment.id == id).cloned()
    }

    pub(super) fn annotate(
        &mut self,
        action: Action,
        run: &mut Run,
        context: &AppContext,
    ) -> Option<Request> {
        let is_selecting = self.viewer.as_ref()?.has_selection();
        match (action, self.comment(run)) {
            (Action::Comment, Some(comment)) if !is_selecting => {
                Some(Overlay::comment(comment).into())
            }
            (Action::Comment | Action::CommentFile, _) => {
                self.draft(action == Action::Comment, &context.who)
            }
            (Action::DeleteComment, Some(comment)) => {
                Some(Overlay::question(Question::DeleteComment(comment)).into())
            }
            (Action::CloseComment, Some(Comment { id, closed, .. })) => {
                self.invalidate();
                let saved =
                    run.side_files.notes.set_closed(&run.dossier, &id, !closed, &context.who);
                Some(Notice::bad(format!("That was not saved: {}", saved.err()?)).into())
            }
            (Action::DeleteComment | Action::CloseComment, None) => {
                Some(Notice::info("There is no comment under the cursor.").into())
            }
            (Action::Reviewed | Action::ReviewedHunk, _) => {
                self.toggle_reviewed(action == Action::ReviewedHunk, run)
            }
            (Action::DropHunk | Action::DropFile, _) => {
                self.drop(action == Action::DropHunk, run, context)
            }
            _ => None,
        }
    }

    fn draft(&mut self, is_on_lines: bool, who: &str) -> Option<Request> {
        let viewer = self.viewer.as_mut()?;
        let lines = match viewer.selected_lines().filter(|_| is_on_lines) {
            // The old lines in sight are an earlier round's, so the comment goes where they were.
            Some((Side::Old, ..)) if self.since.is_some() => {
                viewer.selected_new_lines().map(|(first, _)| (Side::New, first, first))
            }
            lines => lines,
        };
        let (side, line) = lines.map_or((Side::New, None), |(side, first, _)| (side, Some(first)));
        let end = lines.map(|(.., last)| last).filter(|last| Some(*last) != line);
        let draft = Notes::draft(viewer.current_file()?, side, line, who);
        viewer.clear_selection();
        Some(Overlay::comment(Comment { end, ..draft }).into())
    }

    /// The patch's file under the cursor, and the cursor's new lines unless it is on the header.
    fn under_cursor(
        &self,
        run: &Run,
        wants_lines: bool,
    ) -> Result<(FileChange, Option<(u32, u32)>), Notice> {
        let viewer = self.viewer.as_ref().ok_or_else(|| Notice::info(NO_HUNK))?;
        let mut files = items::files_of(&run.state).iter();
        let file = files.find(|file| Some(file.path.as_str()) == viewer.current_file());
        let file = file.ok_or_else(|| Notice::info("The patch does not change this file."))?;
        let lines = (wants_lines && !viewer.is_on_header() && !file.binary)
            .then(|| viewer.selected_new_lines().ok_or_else(|| Notice::info(NO_HUNK)));
        Ok((file.clone(), lines.transpose()?))
    }

    /// Marking moves on to the next hunk, or to the next file that is not marked.
    fn toggle_reviewed(&mut self, is_hunk: bool, run: &mut Run) -> Option<Request> {
        let (file, lines) = match self.under_cursor(run, is_hunk) {
            Ok(found) => found,
            Err(notice) => return Some(notice.into()),
        };
        let hunk = lines.and_then(|(line, _)| review::hunk_at(&run.dossier, &file, line));
        if lines.is_some() && hunk.is_none() {
            return Some(Notice::info(NO_HUNK).into());
        }
        let notes = &mut run.side_files.notes;
        let before = notes.reviewed(&file);
        let reviewed =
            !before.is_some_and(|it| hunk.as_ref().map_or(it.is_whole, |hunk| it.covers(hunk)));
        if let Err(error) = notes.set_reviewed(&run.dossier, &file, hunk, reviewed) {
            return Some(Notice::bad(format!("The mark was not saved: {error}")).into());
        }
        self.invalidate();
        if !reviewed {
            return None;
        } else if !notes.is_reviewed(&file) {
            self.viewer.as_mut()?.act(crate::console::viewer::Move::NextHunk);
            return None;
        }
        let is_left = |it: &&FileChange| {
            run.state
                .patch
                .as_ref()
                .map_or(Some(*it), |patch| patch.file(&it.path))
                .is_some_and(|it| !notes.is_reviewed(it))
        };
        let (earlier, later): (Vec<_>, Vec<_>) =
            self.files(&run.state).iter().partition(|it| it.path < file.path);
        match later.into_iter().chain(earlier).find(is_left).map(|next| next.path.clone()) {
            Some(next) => _ = self.viewer.as_mut()?.jump(&next, Side::New, None),
            None if self.since.is_some() => {
                return Some(Notice::good("All that is new is reviewed.").into());
            }
            None => return Some(Notice::good("Every file is reviewed.").into()),
        }
        self.focus = Part::Diff;
        None
    }

    fn drop(&mut self, is_hunk: bool, run: &Run, context: &AppContext) -> Option<Request> {
        if run.is_live() {
            return Some(
                Notice::info("There is no verdict yet. Drop when the checks have ended.").into(),
            );
        }
        let (file, lines) = match self.under_cursor(run, is_hunk) {
            Ok(found) => found,
            Err(notice) => return Some(notice.into()),
        };
        if self.since.is_some() {
            // More would go than is in sight, so the reviewer sees it first.
            self.switch_view(run, &context.sender);
            self.viewer.as_mut()?.jump(&file.path, Side::New, lines.map(|(line, _)| line));
            return Some(
                Notice::info("This is the whole patch now. Press the key again to drop from it.")
                    .into(),
            );
        }
        let at = match lines {
            Some((first, last)) if self.viewer.as_ref()?.has_selection() => {
                format!(":{first}-{last}")
            }
            Some((line, _)) if review::hunk_at(&run.dossier, &file, line).is_some() => {
                format!(":{line}")
            }
            Some(_) => return Some(Notice::info(NO_HUNK).into()),
            None => String::new(),
        };
        Some(Request::NextRound(Launch::Without(run.dossier.clone(), format!("{}{at}", file.path))))
    }
}
