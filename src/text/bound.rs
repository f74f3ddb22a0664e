//! Shortening text, and saying that it was shortened.

use std::borrow::Cow;

const LONGEST_WORD: usize = 256;

/// At most about `limit` bytes of `text`: its head, a line that counts the gap, and its tail.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return Cow::Borrowed(text);
    }
    let head = text.floor_char_boundary(limit / 2);
    let tail = text.ceil_char_boundary(text.len() - limit / 2);
    // Half of a secret would not be masked, so a word that is cut goes whole.
    let parts = |byte: &u8| byte.is_ascii_whitespace() || b"\"'`,;()[]{}<>".contains(byte);
    let (before, after) = (text.as_bytes()[..head].iter().rev(), text.as_bytes()[tail..].iter());
    let head = head - before.take(LONGEST_WORD).position(parts).unwrap_or(0);
    let tail = tail + after.take(LONGEST_WORD).position(parts).unwrap_or(0);
    Cow::Owned(format!(
        "{}\n[… {} bytes left out …]\n{}",
        &text[..head],
        tail - head,
        &text[tail..]
    ))
}

/// The first line that is not blank, cut to `limit` characters with an ellipsis.
pub fn one_line(text: &str, limit: usize) -> String {
    let line = text.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or_default();
    match line.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", line[..end].trim_end()),
        None => line.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clip_keeps_head_and_tail_on_character_boundaries() {
        assert_eq!(clip("short", 10), "short");
        assert_eq!(clip("aé456789éz", 4), "a\n[… 10 bytes left out …]\nz");
    }

    #[test]
    fn clip_leaves_no_part_of_a_word() {
        let clipped = clip("key 0123456789 and 'abcdefghij' end", 16);
        assert_eq!(clipped, "key \n[… 26 bytes left out …]\n' end");
    }

    #[test]
    fn one_line_skips_blank_lines_and_marks_a_cut() {
        assert_eq!(one_line("\n  héllo world\nmore", 5), "héllo…");
    }
}
