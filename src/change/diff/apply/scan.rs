//! Parses a patch into the changes to each file: its names, modes, and hunks or binary data.
//!
//! The files may stand among mails, fences and prose. Commit messages are skipped, since they may
//! quote diffs that are not part of the patch. A change that would be lost is refused, and so is a
//! path that leaves the tree. It first decodes the patch, whichever way an editor or a shell saved
//! it.

use std::borrow::Cow;
use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8};
use jiff::Timestamp;
use regex::bytes::RegexSet;

use super::{Outcome, fault, shown};
use crate::change::diff::binary::{self, Id, Packed};
use crate::change::diff::quote::unquote;
use crate::protocol::FileMode;
use crate::util::pattern::valid;
use crate::util::text::{bytes_to_text, is_hidden, text_to_bytes};

pub(super) const COLOURED: &str = "the patch holds colour codes; make it with `--color=never`";

/// Lines outside any file's changes that stand for a change, with why each cannot be applied.
const LOST: &[(&str, &str)] = &[
    (r"^(\x1b\[[0-9;]*m)+(diff |--- |\+\+\+ |@@ )", COLOURED),
    (
        r"^(diff --(cc|combined) |@@@+ -|\* Unmerged path )",
        "this is a combined diff of a merge; diff against one parent instead",
    ),
    (r"^Binary files .* differ$", NO_DATA),
    (
        r"^(Only in .*: |Common subdirectories: |Files .* and .* differ$)",
        "diff left this change out; make the patch with `diff -ruN`",
    ),
    (
        r"^(File .* is a .* while file |Symbolic links .* differ$|Property changes on: )",
        "this change has no unified diff; make the patch with `git diff`",
    ),
    (r"^Submodule .* ([0-9a-f]+\.\.+[0-9a-f]+|contains [a-z]+ content)", SUBMODULE),
    (
        r"^(\*{15}$|[0-9]+(,[0-9]+)?[acd][0-9]+(,[0-9]+)?$|\*\*\* Begin Patch)",
        "this is not a unified diff; make the patch with `git diff` or `diff -u`",
    ),
    (
        r"^[ \t>]+(diff --git |@@ -[0-9])",
        "this diff is indented or quoted; remove what was put before its lines",
    ),
    (
        r"^(@@( |$)|GIT binary patch$)",
        "this hunk follows no file header; put `--- a/PATH` and `+++ b/PATH` just above it",
    ),
    (
        r"^(---|\+\+\+) ([ab]/|/dev/null|\S+\t)",
        "this file header is not complete; it needs a `---` line, a `+++` line and a hunk",
    ),
    (
        r"^((old|new|deleted)( file)? mode [0-7]{6}|(similarity )?index (\d+%|\w+\.\.\w+( \d+)?))$",
        "this line belongs just under a `diff --git` line; make the patch again",
    ),
];

static LOST_SET: LazyLock<RegexSet> =
    LazyLock::new(|| valid(RegexSet::new(LOST.iter().map(|(shape, _)| format!("(?-u){shape}")))));

/// The files of each commit or fenced block, in order. No batch is empty.
pub(super) fn batches(text: &[u8]) -> Outcome<Vec<Vec<FilePatch>>> {
    let mut cursor = Cursor::new(text);
    let (mut batches, mut batch) = (Vec::new(), Vec::new());
    let mut fence: Option<Fence> = None;
    while let Some(line) = cursor.peek() {
        if cursor.at_file() {
            batch.push(read_file(&mut cursor)?);
            continue;
        }
        if skip_message(&mut cursor)? || cross_fence(&mut fence, &mut cursor) {
            batches.extend((!batch.is_empty()).then(|| std::mem::take(&mut batch)));
            continue;
        }
        // `diff -r` repeats its command line above each file.
        if !(cursor.at("diff -") && cursor.ahead().at_file()) {
            check_prose(line, cursor, fence.as_ref().is_some_and(|fence| fence.of_diff))?;
        }
        cursor.advance();
    }
    batches.extend((!batch.is_empty()).then_some(batch));
    if batches.is_empty() && !is_blank(text) {
        return fault(1, "this text holds no patch; make one with `git diff` or `diff -u`");
    }
    Ok(batches)
}

fn check_prose(line: &[u8], cursor: Cursor<'_>, in_diff_fence: bool) -> Outcome<()> {
    if let Some(found) = LOST_SET.matches(line).iter().next() {
        return fault(cursor.line, LOST[found].1);
    }
    if in_diff_fence && matches!(line, [b'+' | b'-', ..]) && !at_signature(cursor) {
        let cause = "this changed line is in no hunk; give it a file header and an `@@` line";
        return fault(cursor.line, cause);
    }
    Ok(())
}

struct Fence {
    mark: Vec<u8>,
    of_diff: bool,
}

/// Moves past a line that opens or closes a Markdown fence, if one comes next.
fn cross_fence(open: &mut Option<Fence>, cursor: &mut Cursor<'_>) -> bool {
    let line = cursor.peek().unwrap_or_default();
    let text = line.trim_ascii_start();
    let [first @ (b'`' | b'~'), ..] = text else { return false };
    let (mark, language) = text.split_at(text.iter().take_while(|byte| *byte == first).count());
    match open {
        Some(fence) if mark.starts_with(&fence.mark) && is_blank(language) => {
            (*open, cursor.indent) = (None, 0);
        }
        None if mark.len() >= 3 && !language.contains(&b'`') => {
            let of_diff = matches!(language.trim_ascii(), b"diff" | b"patch");
            *open = Some(Fence { mark: mark.to_vec(), of_diff });
            cursor.indent = line.len() - text.len();
        }
        _ => return false,
    }
    cursor.advance();
    true
}

/// Moves past the commit message that starts here, if one does.
fn skip_message(cursor: &mut Cursor<'_>) -> Outcome<bool> {
    if starts_commit(*cursor, "From ") {
        *cursor = patch_of_mail(cursor.ahead())?;
    } else if starts_commit(*cursor, "commit ") {
        // `git show` prints fields, then the message with an indent.
        while cursor.peek().is_some_and(|line| !is_blank(line)) && !cursor.at_file() {
            cursor.advance();
        }
        *cursor = cursor.past(|line| is_blank(line) || line.starts_with(b"    "));
    } else {
        return Ok(false);
    }
    Ok(true)
}

fn starts_commit(mut cursor: Cursor<'_>, word: &str) -> bool {
    let id = cursor.take(word).unwrap_or_default();
    matches!(id.iter().take_while(|byte| byte.is_ascii_hexdigit()).count(), 40 | 64)
}

/// Whether the `-- ` that ends a mail comes next, and not the removal of a line.
fn at_signature(cursor: Cursor<'_>) -> bool {
    matches!(cursor.peek(), Some(b"-- " | b"--"))
        && !matches!(cursor.ahead().peek(), Some([b' ' | b'+' | b'-' | b'@', ..]))
}

/// Where a mail's patch starts: after its last diffstat, or with none at its first diff.
fn patch_of_mail(mut cursor: Cursor<'_>) -> Outcome<Cursor<'_>> {
    let cover_letter = read_fields(&mut cursor)?;
    let (mut first, mut after_stat, mut separated) = (None, None, false);
    while let Some(line) = cursor.peek().filter(|_| !starts_commit(cursor, "From ")) {
        if at_signature(cursor) && matches!(cursor.ahead().peek(), Some([b'0'..=b'9', ..])) {
            break;
        }
        // A diffstat that a hunk shows as context is not the mail's own.
        separated = line == b"---" || separated && !line.starts_with(b"@@ -");
        if first.is_none() && (cursor.at_file() || cursor.at("diff --c")) {
            first = Some(cursor);
        }
        cursor.advance();
        if separated && is_stat_total(line) {
            cursor = cursor.past(|line| line.starts_with(b" "));
            if cursor.peek() == Some(b"") && cursor.ahead().at_file() {
                after_stat = Some(cursor.ahead());
            } else if first.is_none() && !cover_letter && !cursor.past(is_blank).at("diff --") {
                let cause = "the mail lists changed files but holds no diff; save all of it";
                return fault(cursor.line, cause);
            }
        }
    }
    Ok(after_stat.or(first).filter(|_| !cover_letter).unwrap_or(cursor))
}

/// Moves past the mail's fields, and says whether they are a cover letter's.
fn read_fields(cursor: &mut Cursor<'_>) -> Outcome<bool> {
    let mut cover_letter = false;
    while let Some(line) = cursor.peek().filter(|line| !is_blank(line) && !cursor.at_file()) {
        let field = String::from_utf8_lossy(line).to_ascii_lowercase();
        if let Some(encoding) = field.strip_prefix("content-transfer-encoding:")
            && matches!(encoding.trim(), "base64" | "quoted-printable")
        {
            return fault(cursor.line, "the mail is encoded; decode it with `git mailinfo`");
        }
        if let Some((tag, _)) =
            field.strip_prefix("subject: [").and_then(|subject| subject.split_once(']'))
        {
            let place = tag.rsplit(' ').next().and_then(|word| word.split_once('/'));
            cover_letter = place.is_some_and(|(nth, _)| number(nth.as_bytes()) == Some(0));
        }
        cursor.advance();
    }
    Ok(cover_letter)
}

/// ` 2 files changed, 1 insertion(+)`.
fn is_stat_total(line: &[u8]) -> bool {
    let mut words = line.splitn(3, |byte| *byte == b' ');
    words.next() == Some(b"")
        && words.next().and_then(number).is_some()
        && words.next().is_some_and(|rest| {
            rest.starts_with(b"file changed") || rest.starts_with(b"files changed")
        })
}

const NO_DATA: &str =
    "the patch has no data for this binary file; make it with `git diff --binary`";
const SUBMODULE: &str =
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
fn read_file(cursor: &mut Cursor<'_>) -> Outcome<FilePatch> {
    let saved_as_crlf = cursor.raw() != cursor.peek();
    let mut file = FilePatch { line: cursor.line, saved_as_crlf, ..FilePatch::default() };
    let git_line = cursor.take("diff --git ");
    file.by_git = git_line.is_some();
    while file.by_git && file.field(cursor)? {}
    let mut labels = None;
    if cursor.at("--- ") && cursor.ahead().at("+++ ") {
        labels = Some([Label::read(cursor)?, Label::read(cursor)?]);
        file.body = Body::Text(read_hunks(cursor, saved_as_crlf)?);
    } else if cursor.take("GIT binary patch").is_some() {
        file.body = Body::Binary(read_binary(cursor)?);
    } else if cursor.at("Binary files ") {
        return fault(cursor.line, NO_DATA);
    } else if file.lacks_body() || cursor.at("--") && !at_signature(*cursor) {
        let cause =
            "the changes to this file are missing; the patch was cut short, so save all of it";
        return fault(file.line, cause);
    }
    if let Some(labels) = &labels {
        file.note_absence(labels)?;
    }
    assign_paths(&mut file, git_line, labels)?;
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
                self.old.path = checked_path(&unquoted(name), line)?;
            } else if let Some(name) = cursor.take(to) {
                self.new.path = checked_path(&unquoted(name), line)?;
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

const LONGEST_PATH: usize = 4096;
const LONGEST_NAME: usize = 255;

/// A `---` or `+++` line.
struct Label {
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
        let name = if name == b"/dev/null" { None } else { Some(checked_path(&name, line)?) };
        Ok(Self { name, epoch: is_epoch(String::from_utf8_lossy(date).trim()) })
    }
}

/// A tab ends the name. Copying from a terminal turns the tab before a date into spaces.
fn name_length(text: &[u8]) -> usize {
    let shape = b" 0000-00-00 00:00:00";
    let is_date = |window: &[u8]| {
        window.iter().map(|byte| if byte.is_ascii_digit() { &b'0' } else { byte }).eq(shape)
    };
    let before_date = || {
        let date = text.windows(shape.len()).position(is_date);
        date.map_or(text.len(), |date| text[..date].trim_ascii_end().len())
    };
    memchr::memchr(b'\t', text).unwrap_or_else(before_date)
}

fn is_epoch(date: &str) -> bool {
    match Timestamp::strptime("%Y-%m-%d %H:%M:%S%.f %z", date) {
        Ok(time) => time == Timestamp::UNIX_EPOCH,
        Err(_) => {
            ["1970-01-01 00:00:00", "Thu Jan  1 00:00:00 1970", "(nonexistent)"].contains(&date)
        }
    }
}

/// A name that fills the rest of its line.
fn unquoted(text: &[u8]) -> Vec<u8> {
    unquote(text)
        .filter(|(_, rest)| rest.is_empty())
        .map_or_else(|| text.to_vec(), |(name, _)| name)
}

/// Refuses a path that could lead outside the tree or into git's own files, and drops `./`.
fn checked_path(name: &[u8], line: usize) -> Outcome<String> {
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
fn assign_paths(
    file: &mut FilePatch,
    git_line: Option<&[u8]>,
    labels: Option<[Label; 2]>,
) -> Outcome<()> {
    let mut labels = labels.map_or([None, None], |labels| labels.map(|label| label.name));
    if !matches!(file.action, Action::Rename | Action::Copy) {
        let [old, new] = match git_line.and_then(halves) {
            Some([old, new]) => [checked_path(&old, file.line)?, checked_path(&new, file.line)?],
            None => std::mem::take(&mut labels).map(Option::unwrap_or_default),
        };
        [file.old.path, file.new.path] = without_prefixes(&old, &new);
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
            let cause = format!("this header names both {path} and {label}; keep one");
            return fault(file.line, cause);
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

/// How many blank context lines at the very end an editor may have trimmed away.
const TRIMMED: usize = 3;

pub(super) const CUT_SHORT: &str = "this hunk has fewer lines than its `@@` line counts; \
    it was cut short or edited, so make the patch again";

#[derive(Default)]
pub(super) enum Body {
    #[default]
    Unchanged,
    Text(Vec<Hunk>),
    Binary(Packed),
}

/// The lines of a file that a hunk shows, before or after the change.
#[derive(Clone, Default)]
pub(super) struct Image {
    /// How many lines of the file come before.
    pub start: usize,
    pub lines: usize,
    pub bytes: Vec<u8>,
}

impl Image {
    fn parse(range: &[u8]) -> Option<Self> {
        let mut numbers = range.splitn(2, |byte| *byte == b',').map(number);
        let (first, lines) = (numbers.next()??, numbers.next().unwrap_or(Some(1))?);
        Some(Self { start: first.saturating_sub(lines.min(1)), lines, bytes: Vec::new() })
    }

    pub fn is_nothing(&self) -> bool {
        self.start == 0 && self.lines == 0
    }
}

#[derive(Clone, Default)]
pub(super) struct Hunk {
    pub line: usize,
    pub old: Image,
    pub new: Image,
    /// Unchanged lines before the first change and after the last.
    pub leading: usize,
    pub trailing: usize,
    /// Its last lines were missing, and are taken to be blank.
    pub padded: bool,
    /// The patch stops in an added line, so nothing shows that the line is whole.
    pub open_ended: bool,
}

/// Reads one or more hunks.
fn read_hunks(cursor: &mut Cursor<'_>, saved_as_crlf: bool) -> Outcome<Vec<Hunk>> {
    let mut hunks = Vec::new();
    while hunks.is_empty() || cursor.past(is_blank).at("@@") {
        *cursor = cursor.past(is_blank);
        let Some(mut hunk) = cursor.peek().and_then(|line| Hunk::parse(line, cursor.line)) else {
            let cause = "expected a hunk that starts like `@@ -1,3 +1,4 @@`; make the patch again";
            return fault(cursor.line, cause);
        };
        cursor.advance();
        hunk.read_lines(cursor, saved_as_crlf)?;
        check_end(*cursor, hunk.line)?;
        hunks.push(hunk);
    }
    Ok(hunks)
}

impl Hunk {
    fn parse(header: &[u8], line: usize) -> Option<Self> {
        let mut words = header.strip_prefix(b"@@ -")?.split(|byte| *byte == b' ');
        let old = Image::parse(words.next()?)?;
        let new = Image::parse(words.next()?.strip_prefix(b"+")?)?;
        words.next()?.starts_with(b"@@").then(|| Self { line, old, new, ..Self::default() })
    }

    fn read_lines(&mut self, cursor: &mut Cursor<'_>, saved_as_crlf: bool) -> Outcome<()> {
        let mut left = [self.old.lines, self.new.lines];
        let mut changed = false;
        while left != [0, 0] {
            let line = if saved_as_crlf { cursor.peek() } else { cursor.raw() };
            let ended = line.is_none() || cursor.at("```") || cursor.at("~~~");
            self.padded = ended && changed && left[0] == left[1] && left[0] <= TRIMMED;
            let (sides, text): ([bool; 2], &[u8]) = match line {
                _ if self.padded => ([true, true], b""),
                Some([b' ', text @ ..] | text @ ([] | [b'\r'])) => ([true, true], text),
                Some([b'-', text @ ..]) => ([true, false], text),
                Some([b'+', text @ ..]) => ([false, true], text),
                Some([0x1b, b'[', ..]) => return fault(cursor.line, COLOURED),
                _ => return fault(self.line, CUT_SHORT),
            };
            self.open_ended = sides == [false, true] && cursor.at_open_end();
            if !self.padded {
                cursor.advance();
            }
            // The words after the backslash depend on the language of the program.
            let ends_line = cursor.take("\\ ").is_none();
            let images = [&mut self.old, &mut self.new].into_iter().zip(&mut left).zip(sides);
            for ((image, left), _) in images.filter(|(_, on_this_side)| *on_this_side) {
                if *left == 0 {
                    let cause = "this hunk does not have the lines that its `@@` line \
                        counts; correct the counts or make the patch again";
                    return fault(self.line, cause);
                }
                *left -= 1;
                if !ends_line && (*left > 0 || text.is_empty()) {
                    let cause = "only a file's last line can lack a newline; make the patch again";
                    return fault(cursor.line - 1, cause);
                }
                image.bytes.extend_from_slice(text);
                image.bytes.extend(ends_line.then_some(b'\n'));
            }
            match sides {
                [true, true] if changed => self.trailing += 1,
                [true, true] => self.leading += 1,
                _ => (changed, self.trailing) = (true, 0),
            }
        }
        if changed { Ok(()) } else { fault(self.line, "this hunk changes no line; remove it") }
    }
}

/// Refuses changed lines after a hunk's counted end, which git would drop without a word.
fn check_end(mut cursor: Cursor<'_>, hunk: usize) -> Outcome<()> {
    let end = cursor.line;
    cursor = cursor.past(|line| matches!(without_cr(line), [] | [b' ', ..]));
    let rule = cursor.line > end && cursor.peek() == Some(b"---");
    let changed = cursor.at("+") || cursor.at("-");
    if changed && !rule && !cursor.at_file() && !at_signature(cursor) {
        let cause = format!(
            "this line lies beyond what the `@@` on line {hunk} counts; \
             correct the counts, or if this is prose, put the patch in a ``` fence"
        );
        return fault(cursor.line, cause);
    }
    Ok(())
}

/// Reads the data that makes the new file, and moves past the data that would undo it.
fn read_binary(cursor: &mut Cursor<'_>) -> Outcome<Packed> {
    let Some(forward) = packed(cursor)? else {
        return fault(cursor.line, "expected `literal SIZE` or `delta SIZE`; make the patch again");
    };
    packed(cursor)?;
    Ok(forward)
}

fn packed(cursor: &mut Cursor<'_>) -> Outcome<Option<Packed>> {
    let is_delta = cursor.at("delta ");
    let Some(size) = cursor.take("literal ").or_else(|| cursor.take("delta ")) else {
        return Ok(None);
    };
    // A size too large to read is over the limit.
    let size = number(size).unwrap_or(usize::MAX);
    let mut deflated = Vec::new();
    while let Some(line) = cursor.peek().filter(|line| !is_blank(line) && !cursor.at("```")) {
        if binary::read_line(line.trim_ascii_end(), &mut deflated).is_none() {
            return fault(cursor.line, binary::DAMAGED);
        }
        cursor.advance();
    }
    *cursor = cursor.past(is_blank);
    Ok(Some(Packed { is_delta, size, deflated }))
}

/// Drops a byte order mark and decodes UTF-16. `text::decode` would not do: hunks may hold
/// carriage returns and bytes that are not UTF-8, and those must survive.
pub(super) fn decode(bytes: &[u8]) -> Outcome<Cow<'_, [u8]>> {
    let mut text = unicode(bytes)?;
    // No patch is one line long, so these carriage returns can only be its line endings.
    if memchr::memchr(b'\n', &text).is_none() {
        text.to_mut().iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
    }
    Ok(text)
}

fn unicode(bytes: &[u8]) -> Outcome<Cow<'_, [u8]>> {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    if encoding == UTF_8 {
        return Ok(Cow::Borrowed(&bytes[mark..]));
    }
    let (text, damaged) = encoding.decode_without_bom_handling(&bytes[mark..]);
    if let Some((good, _)) = text.split_once('\u{fffd}').filter(|_| damaged) {
        let line = good.matches('\n').count() + 1;
        let cause = "this is not UTF-16 text; save the patch with `git diff --output=FILE`";
        return fault(line, cause);
    }
    Ok(Cow::Owned(text.into_owned().into_bytes()))
}

/// A place in the patch. Copy it to look ahead.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    rest: &'a [u8],
    /// The number of the line that comes next, from 1.
    pub line: usize,
    /// The indentation of the Markdown fence that the cursor is in.
    pub indent: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { rest: text, line: 1, indent: 0 }
    }

    fn length(&self) -> usize {
        memchr::memchr(b'\n', self.rest).unwrap_or(self.rest.len())
    }

    /// The next line without its `\n`, but with any `\r`.
    pub fn raw(&self) -> Option<&'a [u8]> {
        let line = &self.rest[..self.length()];
        let margin = line.iter().take(self.indent).take_while(|byte| **byte == b' ').count();
        (!self.rest.is_empty()).then_some(&line[margin..])
    }

    /// The next line without its ending.
    pub fn peek(&self) -> Option<&'a [u8]> {
        self.raw().map(without_cr)
    }

    pub fn at(&self, prefix: &str) -> bool {
        self.peek().is_some_and(|line| line.starts_with(prefix.as_bytes()))
    }

    /// Whether the next line is the last, and has no newline.
    pub fn at_open_end(&self) -> bool {
        self.length() == self.rest.len()
    }

    pub fn advance(&mut self) {
        self.rest = self.rest.get(self.length() + 1..).unwrap_or_default();
        self.line += 1;
    }

    pub fn ahead(mut self) -> Self {
        self.advance();
        self
    }

    /// The first line from here on for which `skip` is false.
    pub fn past(mut self, skip: impl Fn(&[u8]) -> bool) -> Self {
        while self.peek().is_some_and(&skip) {
            self.advance();
        }
        self
    }

    /// If the next line starts with `prefix`, moves past it and gives the rest of it.
    pub fn take(&mut self, prefix: &str) -> Option<&'a [u8]> {
        let rest = self.peek()?.strip_prefix(prefix.as_bytes())?;
        self.advance();
        Some(rest)
    }

    /// Whether the header of a file's changes comes next.
    pub fn at_file(&self) -> bool {
        self.at("diff --git ") || self.at("--- ") && self.ahead().at("+++ ")
    }
}

pub(super) fn without_cr(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\r").unwrap_or(line)
}

pub(super) fn is_blank(line: &[u8]) -> bool {
    line.trim_ascii().is_empty()
}

/// Plain decimal digits, small enough that sums of them cannot overflow.
pub(super) fn number(digits: &[u8]) -> Option<usize> {
    let digits = str::from_utf8(digits).ok().filter(|digits| !digits.starts_with('+'))?;
    digits.parse::<u32>().ok().map(|number| number as usize)
}
