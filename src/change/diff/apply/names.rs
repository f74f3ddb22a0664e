//! Reads the paths in a file's header, removes quotes and git's prefixes, and keeps them in the
//! tree.

use jiff::Timestamp;

use super::header::{Action, FilePatch};
use super::input::Cursor;
use super::{Outcome, fault, shown};
use crate::change::diff::quote::unquote;
use crate::util::text::{bytes_to_text, is_hidden, text_to_bytes};

const LONGEST_PATH: usize = 4096;
const LONGEST_NAME: usize = 255;

/// A `---` or `+++` line.
pub(super) struct Label {
    /// `None` for `/dev/null`.
    pub name: Option<String>,
    /// It has the date that `diff -N` gives to a missing file.
    pub epoch: bool,
}

impl Label {
    pub fn read(cursor: &mut Cursor<'_>) -> Outcome<Self> {
        let line = cursor.line;
        let text = cursor.take("--- ").or_else(|| cursor.take("+++ ")).unwrap_or_default();
        let (name, date) = unquote(text).unwrap_or_else(|| {
            let (name, date) = text.split_at(name_length(text));
            (name.to_vec(), date)
        });
        let name = if name == b"/dev/null" { None } else { Some(checked(&name, line)?) };
        Ok(Self { name, epoch: is_epoch(String::from_utf8_lossy(date).trim()) })
    }
}

/// A tab ends the name. Copying from a terminal turns the tab before a date into spaces.
fn name_length(text: &[u8]) -> usize {
    let shape = b" 0000-00-00 00:00:00";
    let is_date = |window: &[u8]| {
        window.iter().map(|byte| if byte.is_ascii_digit() { &b'0' } else { byte }).eq(shape)
    };
    memchr::memchr(b'\t', text).unwrap_or_else(|| {
        match text.windows(shape.len()).position(is_date) {
            Some(date) => text[..date].trim_ascii_end().len(),
            None => text.len(),
        }
    })
}

fn is_epoch(date: &str) -> bool {
    match Timestamp::strptime("%Y-%m-%d %H:%M:%S%.f %z", date) {
        Ok(time) => time == Timestamp::UNIX_EPOCH,
        Err(_) => {
            ["1970-01-01 00:00:00", "Thu Jan  1 00:00:00 1970", "(nonexistent)"].contains(&date)
        }
    }
}

/// A path that fills the rest of its line.
pub(super) fn whole(text: &[u8], line: usize) -> Outcome<String> {
    checked(&unquoted(text), line)
}

fn unquoted(text: &[u8]) -> Vec<u8> {
    unquote(text)
        .filter(|(_, rest)| rest.is_empty())
        .map_or_else(|| text.to_vec(), |(name, _)| name)
}

/// Refuses a path that could lead outside the tree or into git's own files, and drops `./`.
fn checked(name: &[u8], line: usize) -> Outcome<String> {
    let path = bytes_to_text(name);
    let parts: Vec<&str> = path.split('/').take(LONGEST_PATH).filter(|part| *part != ".").collect();
    let too_long = |part: &&str| text_to_bytes(part).len() > LONGEST_NAME;
    let cause = if name.len() > LONGEST_PATH || parts.iter().any(too_long) {
        "is longer than a path can be"
    } else if path.starts_with('/') || parts.get(1) == Some(&"") && is_prefix(parts[0]) {
        "is an absolute path"
    } else if parts.contains(&"..") {
        "holds `..`, which can lead outside the repository"
    } else if path.split(['/', '\\']).any(is_git_folder) {
        "is inside `.git`, which no patch may change"
    } else if matches!(parts.last(), None | Some(&"")) || parts[0].is_empty() || name.contains(&0) {
        "is not the name of a file"
    } else {
        // `diff -r old/ new/` may double a slash.
        return Ok(parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/"));
    };
    fault(line, format!("{} {cause}; name files from the root of the repository", shown(&path)))
}

/// `.git`, and the other spellings that macOS and Windows take for it.
fn is_git_folder(name: &str) -> bool {
    let name = name.split(':').next().unwrap_or(name).replace(is_hidden, "").to_ascii_lowercase();
    matches!(name.trim_end_matches(['.', ' ']), ".git" | "git~1")
}

/// `a` and `b`, and the letters of `diff.mnemonicPrefix`.
fn is_prefix(folder: &str) -> bool {
    matches!(folder, "a" | "b" | "c" | "i" | "o" | "w" | "1" | "2")
}

/// Sets the file's two paths from its `diff --git` line and its labels.
pub(super) fn assign(
    file: &mut FilePatch,
    git_line: Option<&[u8]>,
    labels: Option<[Label; 2]>,
) -> Outcome<()> {
    let mut labels = labels.map_or([None, None], |labels| labels.map(|label| label.name));
    if !matches!(file.action, Action::Rename | Action::Copy) {
        match git_line.and_then(halves) {
            Some([old, new]) => {
                let [old, new] = [checked(&old, file.line)?, checked(&new, file.line)?];
                [file.old.path, file.new.path] = without_prefixes(&old, &new);
            }
            None => {
                let [old, new] = std::mem::take(&mut labels).map(Option::unwrap_or_default);
                [file.old.path, file.new.path] = without_prefixes(&old, &new);
            }
        }
    }
    let named = [(&file.old.path, Action::Create), (&file.new.path, Action::Delete)];
    for ((path, needless_for), label) in named.into_iter().zip(labels) {
        if path.is_empty() && file.action != needless_for {
            return fault(file.line, "this header does not name its file; make the patch again");
        }
        // An editor that trims lines takes the spaces off the end of a name too.
        let agrees = |label: &String| {
            let prefix = label.trim_end().strip_suffix(path.trim_end());
            prefix.is_some_and(|prefix| prefix.is_empty() || prefix.ends_with('/'))
        };
        if let Some(label) = label.filter(|label| !agrees(label)) {
            let (path, label) = (shown(path), shown(&label));
            return fault(
                file.line,
                format!("this header names both {path} and {label}; keep one"),
            );
        }
    }
    Ok(())
}

fn without_prefixes(old: &str, new: &str) -> [String; 2] {
    match (old.split_once('/'), new.split_once('/')) {
        (Some((a, old)), Some((b, new))) if a != b && is_prefix(a) && is_prefix(b) => [old, new],
        (Some(("a", old)), _) if new.is_empty() => [old, new],
        (_, Some(("b", new))) if old.is_empty() => [old, new],
        _ => [old, new],
    }
    .map(str::to_owned)
}

/// The two names of a `diff --git` line. With spaces in them, only their likeness divides them.
fn halves(text: &[u8]) -> Option<[Vec<u8>; 2]> {
    if let Some((old, rest)) = unquote(text) {
        return Some([old, unquoted(rest.strip_prefix(b" ")?)]);
    }
    let rest = |name: &[u8]| memchr::memchr(b'/', name).map(|slash| name.len() - slash);
    let cuts = || memchr::memchr_iter(b' ', text).map(|at| (&text[..at], &text[at + 1..]));
    let alike = |(old, new): &(&[u8], &[u8])| match rest(old) {
        Some(length) if Some(length) == rest(new) => old.ends_with(&new[new.len() - length..]),
        _ => old == new,
    };
    let only = cuts().next().filter(|_| cuts().nth(1).is_none());
    let (old, new) = only.or_else(|| cuts().take(LONGEST_PATH).find(alike))?;
    Some([old.to_vec(), unquoted(new)])
}
