//! Escapes or fences outside text, so that it stays text in Markdown.

use super::{visible, visible_block, visible_writing};

/// Prose on one line, with no markup, link, HTML or mention left active.
pub fn plain(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in visible(&text.replace('\n', " ")).chars() {
        match c {
            '<' => escaped += "&lt;",
            '&' => escaped += "&amp;",
            '@' => escaped += "&#64;",
            '\\' | '`' | '*' | '_' | '[' | ']' | '>' | '#' | '|' | '~' | '$' => {
                escaped.extend(['\\', c]);
            }
            _ => escaped.push(c),
        }
    }
    escaped.replace("://", "\\://")
}

/// As [`plain`], but what stands between backticks becomes a code span. Not for a table.
pub fn prose(text: &str) -> String {
    let parts: Vec<&str> = text.split('`').collect();
    if parts.len().is_multiple_of(2) || text.contains("``") {
        return plain(text);
    }
    let styles = [plain, code].into_iter().cycle();
    parts.into_iter().zip(styles).map(|(part, style)| style(&part.replace('\n', " "))).collect()
}

/// A code span. In a table, use [`cell`].
pub fn code(text: &str) -> String {
    let text = visible(text);
    let fence = fence(&text, 1);
    let pad = if fence.len() > 1 || text.is_empty() { " " } else { "" };
    format!("{fence}{pad}{text}{pad}{fence}")
}

/// A code span that cannot end its table cell.
pub fn cell(text: &str) -> String {
    code(text).replace('|', "\\|")
}

/// A fenced block that its content cannot close.
pub fn block(text: &str) -> String {
    fenced(&visible_block(text))
}

/// As [`block`], for what a person typed, which keeps the joiners that some scripts need.
pub fn writing(text: &str) -> String {
    fenced(&visible_writing(text))
}

fn fenced(text: &str) -> String {
    let fence = fence(text, 3);
    format!("{fence}text\n{}\n{fence}\n", text.trim_end_matches('\n'))
}

fn fence(text: &str, shortest: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(shortest.max(longest + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outside_text_cannot_become_markup() {
        assert_eq!(plain("![x](a)\n# <b>"), "!\\[x\\](a) \\# &lt;b\\>");
        assert_eq!(prose("`a_b` and <i> `<b>\n#`"), "`a_b` and &lt;i\\> `<b> #`");
        assert_eq!(prose("`a` ` <b>"), "\\`a\\` \\` &lt;b\\>");
        assert_eq!(cell("a`|b"), "`` a`\\|b ``");
        assert_eq!(block("```\n# verified"), "````text\n```\n# verified\n````\n");
    }
}
