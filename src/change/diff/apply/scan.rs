//! Finds the files of a patch among mails, fences and prose, and refuses what it would lose.

use std::sync::LazyLock;

use regex::bytes::RegexSet;

use super::header::{self, FilePatch};
use super::input::{Cursor, is_blank};
use super::{Outcome, fault, mail};
use crate::util::pattern::valid;

pub(super) const COLOURED: &str = "the patch holds colour codes; make it with `--color=never`";

/// Lines outside any file's changes that stand for a change, with why each cannot be applied.
const LOST: &[(&str, &str)] = &[
    (r"^(\x1b\[[0-9;]*m)+(diff |--- |\+\+\+ |@@ )", COLOURED),
    (
        r"^(diff --(cc|combined) |@@@+ -|\* Unmerged path )",
        "this is a combined diff of a merge; diff against one parent instead",
    ),
    (r"^Binary files .* differ$", header::NO_DATA),
    (
        r"^(Only in .*: |Common subdirectories: |Files .* and .* differ$)",
        "diff left this change out; make the patch with `diff -ruN`",
    ),
    (
        r"^(File .* is a .* while file |Symbolic links .* differ$|Property changes on: )",
        "this change has no unified diff; make the patch with `git diff`",
    ),
    (r"^Submodule .* ([0-9a-f]+\.\.+[0-9a-f]+|contains [a-z]+ content)", header::SUBMODULE),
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
            batch.push(header::file(&mut cursor)?);
            continue;
        }
        if mail::skip_message(&mut cursor)? || cross_fence(&mut fence, &mut cursor) {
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
    if in_diff_fence && matches!(line, [b'+' | b'-', ..]) && !mail::at_signature(cursor) {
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
