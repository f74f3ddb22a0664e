//! Shortens text, and says that it was shortened.
//!
//! Half of a secret can no longer be recognised, so text that must be cut is masked first.

use std::borrow::Cow;

use crate::secret;

/// At most about `limit` bytes of `text`: its head, a line that counts the gap, and its tail.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return Cow::Borrowed(text);
    }
    let half = limit / 2;
    let (head_end, tail_start) =
        (text.floor_char_boundary(half), text.ceil_char_boundary(text.len() - half));
    let [head, tail] =
        [0..head_end, tail_start..text.len()].map(|part| secret::mask_part(text, part));
    Cow::Owned(format!("{head}\n[… {} bytes left out …]\n{tail}", tail_start - head_end))
}

/// At most the first `limit` bytes of `text`, with no sign of the cut.
pub fn head(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return Cow::Borrowed(text);
    }
    secret::mask_part(text, 0..limit)
}

/// The first line that is not blank, cut to `limit` characters with an ellipsis.
pub fn one_line(text: &str, limit: usize) -> String {
    let line = text.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or_default();
    let Some((end, _)) = line.char_indices().nth(limit) else { return line.to_owned() };
    format!("{}…", secret::mask_part(line, 0..end).trim_end())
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
    fn no_cut_leaves_part_of_a_secret() {
        let text = format!("{0}ghp_{1}-{0}", "-".repeat(300), "Z9".repeat(18));
        for limit in 0..text.len() {
            for cut in [clip(&text, limit), head(&text, limit), one_line(&text, limit).into()] {
                assert!(!cut.contains('Z'), "{cut}");
            }
        }
    }

    #[test]
    fn no_cut_leaves_part_of_a_secret_in_text_that_masking_shrinks() {
        let text = format!("ghp_{}..", "Z9".repeat(18)).repeat(2000);
        for limit in 20_000..20_042 {
            for cut in [clip(&text, limit), head(&text, limit), one_line(&text, limit).into()] {
                assert!(!cut.contains('Z'), "{limit}");
            }
        }
    }

    #[test]
    fn one_line_skips_blank_lines_and_marks_a_cut() {
        assert_eq!(one_line("\n  héllo world\nmore", 5), "héllo…");
    }
}
