//! The list of secret values that this process knows, and the function that masks them.
//!
//! A model sees [`MASK`] where a file holds a secret, and writes that back. [`restore`] traces each
//! mask in the new text to its secret: by its unchanged line, or else by the word before it. A mask
//! that cannot be traced is an error, since a guess could put a secret in the wrong place.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use aho_corasick::AhoCorasick;
use parking_lot::Mutex;
use similar::{Algorithm, DiffOp, capture_diff_slices};

use super::values::{self, Found, Reach};
use super::{is_secret_name, shapes};

pub const MASK: &str = "[masked]";
/// No shorter text can hold a secret.
const SHORTEST: usize = 6;
/// No secret is longer.
const LONGEST: usize = 16 << 10;
/// How much of a file is searched for credentials. Settings are far smaller, and data is not.
const LARGEST_FILE: u64 = 256 << 10;

struct Known {
    /// Each text to look for, with the part of it to mask.
    texts: BTreeMap<String, Range<usize>>,
    /// Built when it is first needed after `texts` has grown.
    finder: Option<Arc<Finder>>,
}

struct Finder {
    texts: AhoCorasick,
    parts: Vec<Range<usize>>,
}

static KNOWN: Mutex<Known> = Mutex::new(Known { texts: BTreeMap::new(), finder: None });

/// From now on, masks these values wherever they turn up.
pub fn learn<'a>(secrets: impl IntoIterator<Item = &'a str>) {
    add(secrets.into_iter().flat_map(str::lines).flat_map(|line| Found::anywhere(line.trim())));
}

/// Learns the credentials among these variables.
pub fn learn_environment<'a>(env: impl IntoIterator<Item = (&'a String, &'a String)>) {
    for (name, value) in env {
        let is_path = || value.starts_with('/') && Path::new(value).exists();
        if is_secret_name(name) && !is_path() {
            learn([value.as_str()]);
        }
        learn(shapes::without_login(value).map(|(_, login)| values::password_in(login)));
    }
}

/// Learns the credentials in a file, if it can be read.
pub fn learn_file(path: &Path, reach: Reach) {
    add(values::find(&read(path).unwrap_or_default(), reach));
}

/// The text of a small regular file.
pub(super) fn read(path: &Path) -> Option<String> {
    path.metadata().ok().filter(|meta| meta.is_file() && meta.len() <= LARGEST_FILE)?;
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(LARGEST_FILE).read_to_end(&mut bytes).ok()?;
    Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

fn add(found: impl IntoIterator<Item = Found>) {
    let mut known = KNOWN.lock();
    for Found { text, part } in found {
        if known.texts.insert(text, part).is_none() {
            known.finder = None;
        }
    }
}

fn finder() -> Option<Arc<Finder>> {
    let mut known = KNOWN.lock();
    if known.finder.is_none() && !known.texts.is_empty() {
        let texts = AhoCorasick::new(known.texts.keys()).ok()?;
        let parts = known.texts.values().cloned().collect();
        known.finder = Some(Arc::new(Finder { texts, parts }));
    }
    known.finder.clone()
}

/// `text` with [`MASK`] in the place of each secret. It keeps its number of lines.
pub fn mask(text: &str) -> Cow<'_, str> {
    mask_part(text, 0..text.len())
}

/// Masks the part of `text` that a cut keeps. The text around it is searched too, so a secret that
/// lies across the cut is masked as well. The part narrows to whole characters.
pub fn mask_part(text: &str, part: Range<usize>) -> Cow<'_, str> {
    let mut from = text.ceil_char_boundary(part.start);
    let end = text.floor_char_boundary(part.end).max(from);
    let offset = text.floor_char_boundary(from.saturating_sub(LONGEST));
    let around = &text[offset..text.ceil_char_boundary(end + LONGEST)];
    let mut masked = String::new();
    for span in spans(around).iter().map(|span| offset + span.start..offset + span.end) {
        if span.end > from && span.start < end {
            masked.extend([&text[from..span.start.max(from)], MASK]);
            from = span.end.min(end);
        }
    }
    let rest = &text[from..end];
    if masked.is_empty() { Cow::Borrowed(rest) } else { Cow::Owned(masked + rest) }
}

/// Where the secrets in `text` are, in order. Those that overlap count as one.
pub(super) fn spans(text: &str) -> Vec<Range<usize>> {
    if text.len() < SHORTEST {
        return Vec::new();
    }
    let mut spans = shapes::spans(text);
    if let Some(finder) = finder() {
        spans.extend(finder.texts.find_overlapping_iter(text).map(|found| {
            let part = &finder.parts[found.pattern()];
            found.start() + part.start..found.start() + part.end
        }));
    }
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|next, kept| {
        let overlaps = next.start <= kept.end;
        kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
        overlaps
    });
    spans
}

/// How much of a stream so far can be masked on its own: whole lines, short of a private key that
/// has not ended yet.
pub fn maskable(stream: &[u8]) -> usize {
    use memchr::memmem::{find, rfind};
    /// More than any key takes, so that a mere mention holds up little.
    const LONGEST_KEY: usize = 8 << 10;
    let whole_lines = |end: usize| memchr::memrchr(b'\n', &stream[..end]).map_or(0, |at| at + 1);
    let end = whole_lines(stream.len());
    let is_open = |key: &[u8]| {
        key.len() < LONGEST_KEY
            && find(key, b"PRIVATE KEY").is_some()
            && find(key, b"-----END").is_none()
    };
    let begun = rfind(&stream[..end], b"-----BEGIN ");
    begun.filter(|&at| is_open(&stream[at..end])).map_or(end, whole_lines)
}

/// `new` with the secrets of `old` in the place of its masks. The error is the number of the first
/// line with a mask that stands for no one secret.
pub fn restore(old: &str, new: &str) -> Result<String, usize> {
    let masked = mask(old);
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
    for span in spans(old).into_iter().chain(literal) {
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

    #[test]
    fn half_a_line_and_half_a_key_are_held_back() {
        assert_eq!(maskable(b"one\ntw"), 4);
        let open = "one\n-----BEGIN PRIVATE KEY-----\nAAAA\n";
        assert_eq!(maskable(open.as_bytes()), 4);
        let closed = format!("{open}-----END PRIVATE KEY-----\n");
        assert_eq!(maskable(closed.as_bytes()), closed.len());
    }

    #[test]
    fn known_values_are_masked_even_when_they_overlap_or_are_escaped() {
        learn(["walrus-tusk-19", "tusk-19-narwhal", "true", "password", "ot\"ter pel/t7"]);
        assert_eq!(mask("a walrus-tusk-19-narwhal true password"), "a [masked] true password");
        assert_eq!(mask(r#"ot\"ter pel/t7 ot%22ter%20pel%2Ft7"#), "[masked] [masked]");
    }

    #[test]
    fn credentials_are_masked_by_their_shape() {
        let token = format!("ghp_{}", "a1".repeat(18));
        for (text, masked) in [
            (format!(r"x\n{token} test_{token}").as_str(), r"x\n[masked] test_[masked]"),
            ("postgres://app:pa55@word@db/x", "postgres://app:[masked]@db/x"),
            ("redis://:pa55word@db", "redis://:[masked]@db"),
            ("Authorization: Bearer abc.d3f.ghi", "Authorization: Bearer [masked]"),
            ("MY_TOKEN=0123456789 ok", "MY_TOKEN=[masked] ok"),
        ] {
            assert_eq!(mask(text), masked);
            assert_eq!(mask(masked), masked);
        }
    }

    #[test]
    fn a_private_key_keeps_its_lines_wherever_it_is_written() {
        let line = "QUJDREVGR0hJSktMTU5PUFFSU1RVVldY";
        for gap in ["\n", "\r\n", r"\n", "\\n\" +\n  \"", "\nE    "] {
            let key = |a, b| {
                ["-----BEGIN RSA PRIVATE KEY-----", a, a, b, "-----END RSA PRIVATE KEY-----"]
                    .join(gap)
            };
            assert_eq!(mask(&key(line, "QUJD==")), key(MASK, MASK));
        }
    }

    #[test]
    fn code_that_only_handles_credentials_is_left_alone() {
        for code in [
            "API_KEY=os.environ['KEY'] TOKEN=${GITHUB_TOKEN} PASSWORD=$DB_PASSWORD",
            "connect(PASSWORD=settings.password, TOKEN=read_token())",
            "f'postgres://{user}:{password}@db' 'http://localhost:8080/a@b'",
            "HEADER = '-----BEGIN PRIVATE KEY-----'\nparse(HEADER)",
            "task-runner-with-a-very-long-name",
        ] {
            assert_eq!(mask(code), code);
        }
    }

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
