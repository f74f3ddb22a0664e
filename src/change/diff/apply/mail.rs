//! Skips commit messages, which may quote diffs that are not part of the patch.

use super::input::{Cursor, is_blank, number};
use super::{Outcome, fault};

/// Moves past the commit message that starts here, if one does.
pub(super) fn skip_message(cursor: &mut Cursor<'_>) -> Outcome<bool> {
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
pub(super) fn at_signature(cursor: Cursor<'_>) -> bool {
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
