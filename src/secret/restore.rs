//! Puts secrets back into a file that a model has rewritten from its masked text.
//!
//! The model saw [`MASK`] where the file holds a secret, and writes that back. Each mask in the new
//! text is traced to the secret that it stands for: by its unchanged line, or else by the word before
//! it. A mask that cannot be traced is an error, since a guess could put a secret in the wrong place.

use std::collections::HashMap;

use similar::{Algorithm, DiffOp, capture_diff_slices};

use super::{MASK, gate};

/// `new` with the secrets of `old` in the place of its masks. The error is the number of the first
/// line with a mask that stands for no one secret.
pub fn restore(old: &str, new: &str) -> Result<String, usize> {
    let masked = gate::mask(old);
    let [old_lines, seen] = [old, &masked].map(|text| text.lines().collect::<Vec<&str>>());
    let written: Vec<&str> = new.lines().collect();
    // For each line of the new text that is as the model saw it, the line that it was.
    let mut unchanged = HashMap::new();
    for change in capture_diff_slices(Algorithm::Myers, &seen, &written) {
        if let DiffOp::Equal { old_index, new_index, len } = change {
            unchanged.extend((new_index..).zip(old_index..).take(len));
        }
    }
    let mut by_word: HashMap<&str, Option<&str>> = HashMap::new();
    let literal = old.match_indices(MASK).map(|(at, _)| at..at + MASK.len());
    for span in gate::spans(old).into_iter().chain(literal) {
        let secret = &old[span.clone()];
        let entry = by_word.entry(word_before(&old[..span.start])).or_insert(Some(secret));
        entry.take_if(|other| *other != secret);
    }
    let only = by_word.values().next().copied().flatten().filter(|_| by_word.len() == 1);
    let renamed = only.filter(|_| new.matches(MASK).count() == 1);

    let mut restored = String::with_capacity(new.len());
    for (index, (line, whole)) in written.iter().zip(new.split_inclusive('\n')).enumerate() {
        if let Some(&old_index) = unchanged.get(&index) {
            restored.extend([old_lines[old_index], &whole[line.len()..]]);
            continue;
        }
        let mut from = 0;
        for (at, _) in whole.match_indices(MASK) {
            let named = by_word.get(word_before(&whole[..at])).copied().flatten();
            restored.extend([&whole[from..at], named.or(renamed).ok_or(index + 1)?]);
            from = at + MASK.len();
        }
        restored += &whole[from..];
    }
    Ok(restored)
}

/// The last word on the last line of `text`.
fn word_before(text: &str) -> &str {
    let line = &text[text.ceil_char_boundary(text.len().saturating_sub(200))..];
    let line = line.rsplit('\n').next().unwrap_or_default();
    let mut words = line.rsplit(|c: char| !c.is_alphanumeric() && c != '_');
    words.find(|word| !word.is_empty()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_tokens(text: &str) -> String {
        let token = |digit: &str| format!("ghp_{}", digit.repeat(36));
        text.replace("ONE", &token("1")).replace("TWO", &token("2"))
    }

    #[test]
    fn each_mask_gets_its_own_secret_back() {
        let old = with_tokens("a = 'ONE'\r\nb = 'TWO'\r\nc = 1\r\n");
        for (new, wanted) in [
            ("a = '[masked]'\r\nb = '[masked]'\r\nc = 2", "a = 'ONE'\r\nb = 'TWO'\r\nc = 2"),
            (
                "if x:\n  b = \"[masked]\"\n  a = '[masked]'\n",
                "if x:\n  b = \"TWO\"\n  a = 'ONE'\n",
            ),
            ("b = '[masked]'\n", "b = 'TWO'\n"),
        ] {
            assert_eq!(restore(&old, new), Ok(with_tokens(wanted)));
        }
        let renamed = restore(&with_tokens("a = 'ONE'"), "z = '[masked]'");
        assert_eq!(renamed, Ok(with_tokens("z = 'ONE'")));
    }

    #[test]
    fn a_mask_that_could_be_either_secret_is_not_guessed() {
        let old = with_tokens("a = 'ONE'\nb = 'TWO'\n");
        assert_eq!(restore(&old, "x = 1\ny = '[masked]'\n"), Err(2));
        assert_eq!(restore("a = 1\n", "a = '[masked]'\n"), Err(1));
    }
}
