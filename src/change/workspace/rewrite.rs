//! Makes an agent's edits, and keeps every byte that they do not target.
//!
//! An agent sees text with `\n` and no byte order mark. The file keeps its own line endings and
//! its mark, unless the agent spells out carriage returns itself.

use crate::change::diff;

const MARK: &[u8] = b"\xef\xbb\xbf";

/// `file` with its one occurrence of `old` replaced.
pub fn replace_once(file: &[u8], old: &str, new: &str) -> Result<Vec<u8>, String> {
    if diff::is_binary(file) {
        return Err("it is binary or UTF-16, which edit_file cannot change".to_owned());
    }
    if old.is_empty() {
        return Err("`old` is empty; give the text to replace, or use write_file".to_owned());
    }
    let (plain, removed) = without_returns(file);
    let needle = old.replace("\r\n", "\n");
    let finder = memchr::memmem::Finder::new(&needle);
    let start = finder
        .find(&plain)
        .ok_or("`old` is not in the file; read it again and copy the text exactly")?;
    if finder.find(&plain[start + 1..]).is_some() {
        return Err(
            "`old` is in the file more than once; include more of the lines around it".to_owned()
        );
    }
    let in_file = |offset: usize| offset + removed.partition_point(|&at| at < offset);
    let (start, end) = (in_file(start), in_file(start + needle.len()));
    // The ending of the line where the edit starts, or else of the one before.
    let newline =
        memchr::memchr(b'\n', &file[start..]).map(|at| start + at).or(memchr::memrchr(b'\n', file));
    let crlf = newline.is_some_and(|at| file[..at].ends_with(b"\r"));
    let literal = old.contains('\r') && !new.contains('\r');
    let middle = if literal {
        new.into()
    } else {
        keep_endings(&file[start..end], &new.replace("\r\n", "\n"), crlf)
    };
    Ok([&file[..start], &middle, &file[end..]].concat())
}

/// `content` in place of all of `file`.
pub fn rewrite(file: &[u8], content: &str) -> Result<Vec<u8>, String> {
    if diff::is_binary(file) || str::from_utf8(file).is_err() {
        return Err("it is not UTF-8, and write_file would lose bytes; use edit_file".to_owned());
    }
    let (mark, body) = file.split_at(if file.starts_with(MARK) { MARK.len() } else { 0 });
    let content = if mark.is_empty() { content } else { content.trim_start_matches('\u{feff}') };
    let crlf = memchr::memchr(b'\n', body).is_some_and(|at| body[..at].ends_with(b"\r"));
    let body =
        if content.contains("\r\n") { content.into() } else { keep_endings(body, content, crlf) };
    Ok([mark, &body].concat())
}

/// The bytes with `\n` for each `\r\n`, and the offsets in the result where a `\r` was dropped.
fn without_returns(file: &[u8]) -> (Vec<u8>, Vec<usize>) {
    let (mut plain, mut removed, mut from) = (Vec::with_capacity(file.len()), Vec::new(), 0);
    for at in memchr::memmem::find_iter(file, b"\r\n") {
        plain.extend(&file[from..at]);
        removed.push(plain.len());
        from = at + 1;
    }
    plain.extend(&file[from..]);
    (plain, removed)
}

/// `new`, where a line that is also in `old` ends as it did, and any other as its neighbour does.
fn keep_endings(old: &[u8], new: &str, mut crlf: bool) -> Vec<u8> {
    if !crlf && !old.contains(&b'\r') {
        return new.into();
    }
    let plain = without_returns(old).0;
    let (originals, lines) = (diff::split_lines(old), diff::split_lines(new.as_bytes()));
    let mut changes = diff::changes(&diff::split_lines(&plain), &lines);
    changes.push(diff::Change {
        old: originals.len()..originals.len(),
        new: lines.len()..lines.len(),
    });
    let (mut result, mut next) = (Vec::with_capacity(new.len()), 0);
    for change in changes {
        let (kept, replaced) = (&originals[next..change.old.start], &originals[change.old.clone()]);
        result.extend(kept.concat());
        let neighbour =
            replaced.first().into_iter().chain(kept.last()).find(|line| line.ends_with(b"\n"));
        crlf = neighbour.map_or(crlf, |line| line.ends_with(b"\r\n"));
        for line in &lines[change.new] {
            match line.strip_suffix(b"\n").filter(|_| crlf) {
                Some(text) => result.extend([text, b"\r\n"].concat()),
                None => result.extend(*line),
            }
        }
        next = change.old.end;
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_inserted_line_ends_as_its_neighbours_do() {
        assert_eq!(replace_once(b"a\r\nb\r\n", "a", "a\nnew").unwrap(), b"a\r\nnew\r\nb\r\n");
        assert_eq!(replace_once(b"a\r\nb\r\n", "a\nb", "a\nnew\nb").unwrap(), b"a\r\nnew\r\nb\r\n");
        assert_eq!(replace_once(b"a\r\nb", "b", "b\nc").unwrap(), b"a\r\nb\r\nc");
        assert_eq!(replace_once(b"a\r\nb\r\n", "\nb\n", "\n").unwrap(), b"a\r\n");
        assert_eq!(rewrite(b"a\r\nb\nc\n", "a\nx\nb\ny\nc\n").unwrap(), b"a\r\nx\r\nb\ny\nc\n");
    }

    #[test]
    fn marks_and_foreign_bytes_are_kept_or_the_edit_is_refused() {
        assert_eq!(rewrite(b"\xef\xbb\xbfa\n", "b\n").unwrap(), b"\xef\xbb\xbfb\n");
        assert_eq!(replace_once(b"caf\xe9 = 1", "1", "2").unwrap(), b"caf\xe9 = 2");
        assert!(rewrite(b"caf\xe9", "x").unwrap_err().contains("use edit_file"));
        assert!(replace_once(b"a\0b\0", "a", "c").is_err());
    }

    #[test]
    fn the_text_to_replace_must_be_there_exactly_once() {
        assert!(replace_once(b"aaa", "aa", "b").unwrap_err().contains("more than once"));
        assert!(replace_once(b"aaa", "x", "b").unwrap_err().contains("not in the file"));
    }
}
