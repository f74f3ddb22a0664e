//! Says which paths an agent may read and which it may change, after putting each in normal form.

use super::{Facts, Objection, Policy};
use crate::protocol::{Edit, FileMode};
use crate::util::text::{self, words};

/// The limits of common file systems.
const LONGEST_NAME: usize = 255;
const LONGEST_PATH: usize = 2048;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    Write,
}

impl Policy {
    /// The path in normal form, if the agent may use it so.
    pub(super) fn judge_path(
        &self,
        raw: &str,
        access: Access,
        facts: &dyn Facts,
    ) -> Result<String, Objection> {
        let path = normal(raw)?;
        self.judge_visible(&path)?;
        if facts.is_linked(&path) {
            let reason =
                format!("`{path}` is a symlink or leads through one, and could point anywhere.");
            return Err(Objection::deny("symlink", reason));
        }
        if access == Access::Write {
            self.judge_change(&path)?;
        }
        if facts.is_ignored(&path) {
            let reason =
                format!("`{path}` is ignored by the repository, so no tool reads or changes it.");
            return Err(Objection::mistake("ignored-path", reason));
        }
        Ok(path)
    }

    /// Returns a mistake if the agent wrote `/` for the repository's root, as in `/` or `/src`.
    /// Any other absolute path is left to [`Self::judge_path`], for which it is a violation.
    pub(super) fn judge_leading_slash(
        &self,
        raw: &str,
        facts: &dyn Facts,
    ) -> Result<(), Objection> {
        let meant =
            raw.strip_prefix('/').and_then(|rest| self.visible(rest.trim_start_matches('/')));
        let Some(path) = meant.filter(|path| path.is_empty() || facts.exists(path)) else {
            return Ok(());
        };
        let path = if path.is_empty() { "." } else { &path };
        let reason = format!("Paths start at the repository's root, with no `/`. Write `{path}`.");
        Err(Objection::mistake("bad-arguments", reason))
    }

    /// The path in normal form, if it is one that the agent may know of.
    pub fn visible(&self, raw: &str) -> Option<String> {
        normal(raw).ok().filter(|path| self.judge_visible(path).is_ok())
    }

    /// Judges a change that was made by other means than a file tool, such as a shell command.
    pub fn judge_made(&self, edit: &Edit) -> Result<(), Objection> {
        let path = normal(&edit.path)?;
        if edit.old.iter().chain(&edit.new).any(|content| content.mode == FileMode::Symlink) {
            return Err(Objection::deny(
                "symlink",
                format!("`{path}` is a symlink, and could point anywhere."),
            ));
        }
        self.judge_change(&path)
    }

    /// Judges one path of a finished patch, however the patch was made.
    pub fn judge_change(&self, path: &str) -> Result<(), Objection> {
        self.judge_visible(path)?;
        match &self.edit {
            Some(edit) if !edit.matches(path) => {
                let editable = words::some_of(edit.patterns(), 6);
                let reason =
                    format!("`{path}` is outside the paths that may be edited ({editable}).");
                Err(Objection::deny("outside-edit", reason))
            }
            _ => Ok(()),
        }
    }

    fn judge_visible(&self, path: &str) -> Result<(), Objection> {
        // Windows drops trailing dots and spaces, and knows `.git` as `git~1` too.
        let is_git = |part: &str| {
            part.trim_end_matches(['.', ' ']).eq_ignore_ascii_case(".git")
                || part.eq_ignore_ascii_case("git~1")
        };
        if path.split(['/', '\\']).any(is_git) || self.protected.matches(path) {
            return Err(Objection::deny("protected-path", format!("`{path}` is protected.")));
        }
        Ok(())
    }
}

/// Without `.` and repeated slashes. The repository's root is `""`.
fn normal(raw: &str) -> Result<String, Objection> {
    let shown = text::one_line(raw, 200);
    let drive =
        matches!(raw.as_bytes(), [letter, b':', b'/' | b'\\', ..] if letter.is_ascii_alphabetic());
    if raw.starts_with(['/', '\\']) || raw.starts_with("~/") || raw == "~" || drive {
        let reason = format!("`{shown}` is not a path from the repository's root.");
        return Err(Objection::deny("traversal", reason));
    }
    if raw.split(['/', '\\']).any(|part| part == "..") {
        return Err(Objection::deny(
            "traversal",
            format!("`{shown}` climbs out of a folder with `..`."),
        ));
    }
    if raw.contains(|c: char| text::is_hidden(c) && c < '\u{10ff00}') {
        let reason = format!(
            "`{}` holds a control or invisible character.",
            text::one_line(&text::visible(raw), 200)
        );
        return Err(Objection::deny("hidden-character", reason));
    }
    let parts: Vec<&str> = raw.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    if raw.len() > LONGEST_PATH || parts.iter().any(|part| part.len() > LONGEST_NAME) {
        return Err(Objection::mistake(
            "bad-arguments",
            format!("`{shown}` is too long for a path."),
        ));
    }
    Ok(parts.join("/"))
}
