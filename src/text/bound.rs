//! Shortening text, and saying that it was shortened.

use std::borrow::Cow;

/// At most about `limit` bytes of `text`: its head, a line that counts the gap, and its tail.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return Cow::Borrowed(text);
    }
    let head = text.floor_char_boundary(limit / 2);
    let tail = text.ceil_char_boundary(text.len() - limit / 2);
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
    fn one_line_skips_blank_lines_and_marks_a_cut() {
        assert_eq!(one_line("\n  héllo world\nmore", 5), "héllo…");
    }
}
