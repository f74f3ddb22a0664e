//! Reads what a patch says about one file: its names, modes and kind of change.

use super::body::{self, Body};
use super::input::{Cursor, number};
use super::names::{self, Label};
use super::{Outcome, fault, mail};
use crate::change::diff::binary::Id;
use crate::protocol::FileMode;

pub(super) const NO_DATA: &str =
    "the patch has no data for this binary file; make it with `git diff --binary`";
pub(super) const SUBMODULE: &str =
    "this changes a submodule, which a patch cannot carry; make it with `--ignore-submodules`";

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Action {
    #[default]
    Modify,
    Create,
    Delete,
    Rename,
    Copy,
}

/// The file before or after the change.
#[derive(Default)]
pub(super) struct Side {
    /// Empty when the patch gives only `/dev/null`.
    pub path: String,
    pub mode: Option<FileMode>,
    pub id: Option<Id>,
}

#[derive(Default)]
pub(super) struct FilePatch {
    pub line: usize,
    pub action: Action,
    pub old: Side,
    pub new: Side,
    pub body: Body,
    /// It has a `diff --git` line.
    pub by_git: bool,
    /// Its header ends in CRLF, so whatever saved it put a `\r` on every line.
    pub saved_as_crlf: bool,
    similarity: Option<usize>,
}

/// Reads one file's header and changes. The cursor must be `at_file`.
pub(super) fn file(cursor: &mut Cursor<'_>) -> Outcome<FilePatch> {
    let saved_as_crlf = cursor.raw() != cursor.peek();
    let mut file = FilePatch { line: cursor.line, saved_as_crlf, ..FilePatch::default() };
    let git_line = cursor.take("diff --git ");
    file.by_git = git_line.is_some();
    while file.by_git && file.field(cursor)? {}
    let mut labels = None;
    if cursor.at("--- ") && cursor.ahead().at("+++ ") {
        labels = Some([Label::read(cursor)?, Label::read(cursor)?]);
        file.body = Body::Text(body::hunks(cursor, saved_as_crlf)?);
    } else if cursor.take("GIT binary patch").is_some() {
        file.body = Body::Binary(body::binary(cursor)?);
    } else if cursor.at("Binary files ") {
        return fault(cursor.line, NO_DATA);
    } else if file.lacks_body() || cursor.at("--") && !mail::at_signature(*cursor) {
        let cause =
            "the changes to this file are missing; the patch was cut short, so save all of it";
        return fault(file.line, cause);
    }
    if let Some(labels) = &labels {
        file.note_absence(labels)?;
    }
    names::assign(&mut file, git_line, labels)?;
    Ok(file)
}

impl FilePatch {
    /// Reads one line of git's extended header, if one comes next.
    fn field(&mut self, cursor: &mut Cursor<'_>) -> Outcome<bool> {
        let line = cursor.line;
        if let Some(octal) = cursor.take("old mode ") {
            self.old.mode = Some(mode(octal, line)?);
        } else if let Some(octal) = cursor.take("new mode ") {
            self.new.mode = Some(mode(octal, line)?);
        } else if let Some(octal) = cursor.take("new file mode ") {
            self.new.mode = Some(mode(octal, line)?);
            self.act(Action::Create)?;
        } else if let Some(octal) = cursor.take("deleted file mode ") {
            self.old.mode = Some(mode(octal, line)?);
            self.act(Action::Delete)?;
        } else if let Some(percent) = cursor.take("similarity index ") {
            self.similarity = percent.strip_suffix(b"%").and_then(number);
        } else if let Some(index) = cursor.take("index ") {
            self.index(&String::from_utf8_lossy(index), line)?;
        } else {
            return Ok(cursor.take("dissimilarity index ").is_some() || self.origin(cursor)?);
        }
        Ok(true)
    }

    fn origin(&mut self, cursor: &mut Cursor<'_>) -> Outcome<bool> {
        let line = cursor.line;
        for (from, to, action) in [
            ("rename from ", "rename to ", Action::Rename),
            ("copy from ", "copy to ", Action::Copy),
        ] {
            if let Some(name) = cursor.take(from) {
                self.old.path = names::whole(name, line)?;
            } else if let Some(name) = cursor.take(to) {
                self.new.path = names::whole(name, line)?;
            } else {
                continue;
            }
            return self.act(action).map(|()| true);
        }
        Ok(false)
    }

    fn index(&mut self, index: &str, line: usize) -> Outcome<()> {
        let (ids, octal) = index.trim().split_once(' ').unwrap_or((index.trim(), ""));
        if let Some((old, new)) = ids.split_once("..") {
            (self.old.id, self.new.id) = (Id::parse(old), Id::parse(new));
        }
        if !octal.is_empty() {
            self.old.mode.get_or_insert(mode(octal.as_bytes(), line)?);
        }
        Ok(())
    }

    fn act(&mut self, action: Action) -> Outcome<()> {
        if ![Action::Modify, action].contains(&std::mem::replace(&mut self.action, action)) {
            return fault(self.line, "this file header contradicts itself; make the patch again");
        }
        Ok(())
    }

    /// Whether the header promises changes to the content, or says nothing at all.
    fn lacks_body(&self) -> bool {
        let ids_differ = self.old.id != self.new.id;
        match self.action {
            Action::Create => self.new.id.as_ref().is_some_and(|id| !id.names(b"")),
            Action::Delete => false,
            Action::Modify => ids_differ || self.new.mode.is_none(),
            Action::Rename | Action::Copy => {
                ids_differ || self.similarity.is_some_and(|percent| percent < 100)
            }
        }
    }

    /// `/dev/null` says that there is no file. So does the epoch, on a side with no lines.
    fn note_absence(&mut self, [old, new]: &[Label; 2]) -> Outcome<()> {
        let Body::Text(hunks) = &self.body else { return Ok(()) };
        let created =
            old.name.is_none() || old.epoch && hunks.iter().all(|hunk| hunk.old.is_nothing());
        let deleted =
            new.name.is_none() || new.epoch && hunks.iter().all(|hunk| hunk.new.is_nothing());
        if created {
            self.act(Action::Create)?;
        }
        if deleted { self.act(Action::Delete) } else { Ok(()) }
    }
}

fn mode(octal: &[u8], line: usize) -> Outcome<FileMode> {
    let bits = u32::from_str_radix(String::from_utf8_lossy(octal).trim(), 8).ok();
    match bits.and_then(FileMode::from_bits) {
        Some(mode) => Ok(mode),
        None if bits == Some(0o160_000) => fault(line, SUBMODULE),
        None => fault(line, "this is not the mode of a file; use 100644, 100755 or 120000"),
    }
}
