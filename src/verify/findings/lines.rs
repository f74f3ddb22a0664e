//! Reports what shows in lines of text: added secrets, invisible characters and conflicts, and lost
//! doctests.
//!
//! A line counts as added if no old version of a changed file had it, so a moved line does not. An
//! edited line of a doctest cannot be told from a lost one, so a loss counts only if the file now
//! has fewer.

use std::cell::LazyCell;
use std::hash::BuildHasher;

use foldhash::HashSet;
use foldhash::quality::RandomState;

use super::{Bag, Report, Texts};
use crate::change::classify::names::{self, is_dependency};
use crate::change::classify::{ClassifiedEdit, doctest};
use crate::language::{Language, PYTHON, RUST, SHELL};
use crate::protocol::{Class, FindingKind, Side};
use crate::secret::{self, find_credential, is_secret_name};
use crate::util::par_map;
use crate::util::pattern::{Pattern, pattern};
use crate::util::text::{is_hidden, marker};

/// A name, and a long value without spaces that is assigned to it.
static ASSIGNMENT: Pattern = pattern!(
    r#"([A-Za-z_][A-Za-z0-9_-]*)["'\]]* *(?:: *&?[A-Za-z]+ *)?"#,
    r#"(?::=|=>|=|:) *b?(["'`]?)([A-Za-z0-9+/=_!@#%^*~-]{20,})"#,
);

pub fn check(edits: &[ClassifiedEdit], report: &mut Report) {
    // Hashes stand in for the old lines, so that no file need be held.
    let hasher = RandomState::default();
    let hash = |line: &str| hasher.hash_one(line.trim_ascii());
    let old =
        par_map(edits, |file| Vec::from_iter(Texts::new(&file.clone()).old.lines().map(hash)));
    let known: HashSet<u64> = old.into_iter().flatten().collect();
    let is_known = |line: &str| known.contains(&hash(line));
    let found = par_map(edits, |file| in_added_lines(&Texts::new(&file.clone()), &is_known));
    for (file, found) in edits.iter().zip(found) {
        for (kind, line, message) in found {
            report.add(kind, &file.edit.path, Side::New, line, &message);
        }
    }
}

fn in_added_lines(
    texts: &Texts<'_>,
    is_known: &dyn Fn(&str) -> bool,
) -> Vec<(FindingKind, u32, String)> {
    let text = texts.new.strip_prefix('\u{feff}').unwrap_or(&texts.new);
    let below = text.lines().skip(1).chain([""]);
    let lines = (1..).zip(text.lines().zip(below));
    let is_data = texts.file.class == Class::Tests && Language::of(texts.path()).is_none();
    // Recorded terminal output is full of escapes.
    let counts = |c: &char| !(is_data && matches!(c, '\x1b' | '\r' | '\x07' | '\x08'));
    let count = |text: &str| text.lines().flat_map(hidden).filter(counts).count();
    let old_words = LazyCell::new(|| HashSet::from_iter(words(&texts.old)));
    let old_hidden = LazyCell::new(|| HashSet::from_iter(texts.old.lines().flat_map(hidden)));
    let more_hidden =
        LazyCell::new(|| count(text) > count(texts.old.trim_start_matches('\u{feff}')));
    let mut found = Vec::new();
    for (number, (line, next)) in lines.filter(|(_, (line, _))| !is_known(line)) {
        if let Some(what) = secret(texts.path(), line, next, &|word| old_words.contains(word)) {
            found.push((
                FindingKind::SecretAdded,
                number,
                format!("The patch adds what looks like {what}."),
            ));
        }
        // A character that merely moved may have moved from a string into code.
        let is_new = |c: &char| *more_hidden || !old_hidden.contains(c) || reorders(*c);
        if let Some(c) = hidden(line).filter(counts).find(is_new) {
            let message = format!("The patch adds the invisible character {}.", marker(c));
            found.push((FindingKind::InvisibleCharacters, number, message));
        }
    }
    if let Some(line) = conflict(texts, is_known) {
        let message = "The patch adds the markers of a merge conflict. Resolve it.";
        found.push((FindingKind::MergeConflict, line, message.to_owned()));
    }
    let is_secret_file = texts.file.edit.old.is_none()
        && secret::sign_of(texts.path(), false) == Some(secret::Sign::Certain)
        && secret::holds_credential(text);
    if is_secret_file && !found.iter().any(|(kind, ..)| *kind == FindingKind::SecretAdded) {
        let message = "The patch adds a file of secrets. Take it out of git, and ignore it.";
        found.push((FindingKind::SecretAdded, 1, message.to_owned()));
    }
    found
}

/// The line at which a new conflict starts. Tests may hold one as a sample, and prose as an example.
fn conflict(texts: &Texts<'_>, is_known: &dyn Fn(&str) -> bool) -> Option<u32> {
    let is_prose = names::is_prose(texts.path());
    if texts.file.class == Class::Tests && !is_prose || !texts.new.contains("<<<<<<< ") {
        return None;
    }
    let (mut is_fenced, mut start, mut is_divided) = (false, None, false);
    for (number, line) in (1..).zip(texts.new.lines()) {
        if line.starts_with("<<<<<<< ") && !is_known(line) {
            (start, is_divided) = (Some(number).filter(|_| !is_fenced), false);
        } else if line.starts_with(">>>>>>> ") && is_divided && start.is_some() {
            return start;
        }
        is_divided |= line.trim_end() == "=======";
        is_fenced ^= is_prose && line.starts_with("```");
    }
    None
}

fn reorders(c: char) -> bool {
    matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The hidden characters of a line, but for those that its emoji or its script needs.
fn hidden(line: &str) -> impl Iterator<Item = char> {
    // Nearly every line is plain, which its bytes show sooner than its characters do.
    let is_plain = line.bytes().fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~'));
    let line = if is_plain { "" } else { line };
    let found = line.char_indices().filter(|(_, c)| is_hidden(*c) && !matches!(c, '\t' | '\x0c'));
    found.filter_map(|(at, c)| {
        let mut above = line[..at].chars().rev();
        let (before, after) = (above.next(), line[at + c.len_utf8()..].chars().next());
        // From Hebrew on: the scripts that join or run right to left, symbols and emoji.
        let shaped = |c: Option<char>| c.is_some_and(|c| c >= '\u{590}' && !is_hidden(c));
        let needed = match c {
            '\u{200c}' | '\u{200d}' | '\u{180b}'..='\u{180f}' => shaped(before),
            '\u{fe00}'..='\u{fe0d}' | '\u{e0100}'..='\u{e01ef}' => shaped(before),
            '\u{200b}' => shaped(before) && shaped(after),
            '\u{200e}' | '\u{200f}' | '\u{61c}' => shaped(before) || shaped(after),
            // The flag of a region is a black flag and up to seven tags.
            '\u{e0020}'..='\u{e007f}' => {
                before.into_iter().chain(above).take(7).find(|c| !is_hidden(*c)) == Some('🏴')
            }
            _ => false,
        };
        (!needed).then_some(c)
    })
}

/// The runs of characters that a credential could be.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let parts = text.split(|c: char| !c.is_ascii_alphanumeric() && !"+/_-.".contains(c));
    parts.filter(|word| word.len() >= 16)
}

fn secret(
    path: &str,
    line: &str,
    next: &str,
    is_old: &dyn Fn(&str) -> bool,
) -> Option<&'static str> {
    let is_new = |word: &&str| !is_placeholder(word) && !is_old(word);
    if line.contains("PRIVATE KEY") {
        // The header alone is what a parser of keys looks for.
        let has_body = words(line).chain(words(next)).filter(is_new).any(|word| word.len() >= 40);
        return find_credential(line).filter(|_| has_body);
    }
    words(line).find(is_new)?;
    if let Some(what) = words(line).filter(is_new).find_map(find_credential) {
        return Some(what);
    }
    let assigned = !is_dependency(path)
        && ASSIGNMENT.captures_iter(line).any(|found| {
            let (_, [name, quote, value]) = found.extract();
            let is_literal =
                !quote.is_empty() || Language::of(path).is_none_or(|language| language.is(&SHELL));
            is_literal && names_credential(name) && is_random(value) && is_new(&value)
        });
    assigned.then_some("a password, key or token")
}

fn is_placeholder(word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    let signs = ["example", "xxxxxx", "000000", "123456", "abcdef", "dummy", "fake", "changeme"];
    signs.iter().any(|sign| word.contains(sign))
}

/// A bare `key` is more often a map's than a lock's.
fn names_credential(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace(['-', '_'], "");
    let keys = ["accesskey", "privatekey", "signingkey", "encryptionkey", "authkey", "masterkey"];
    name != "key" && is_secret_name(&name) || keys.iter().any(|key| name.contains(key))
}

/// Whether letters, digits and cases alternate more often than they do in words.
fn is_random(value: &str) -> bool {
    let kind = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let bytes = value.as_bytes();
    let switches = bytes.windows(2).filter(|pair| kind(pair[0]) != kind(pair[1])).count();
    let distinct = bytes.iter().collect::<HashSet<_>>().len();
    bytes.iter().any(u8::is_ascii_digit) && distinct >= 10 && switches * 10 >= bytes.len() * 3
}

/// A line that checks something.
struct Check<'a> {
    line: u32,
    text: &'a str,
    skipped: bool,
}

pub fn check_doctests(files: &[Texts<'_>], report: &mut Report) {
    let read = files.iter().map(|file| (file, checks(file, &file.old), checks(file, &file.new)));
    let read: Vec<_> = read.collect();
    let all = |skipped: bool| -> Bag<&str> {
        let checks = read.iter().flat_map(|(_, _, new)| new);
        checks.filter(|check| check.skipped == skipped).map(|check| check.text).collect()
    };
    let (mut running, mut skipped) = (all(false), all(true));
    let count = |checks: &[Check<'_>]| checks.iter().filter(|check| !check.skipped).count();
    for (texts, old, new) in &read {
        // In source, an example goes when its function does. Prose may never have been run.
        let is_tests = matches!(texts.file.class, Class::Tests | Class::Mixed);
        let fewer = is_tests && !names::is_prose(texts.path()) && count(new) < count(old);
        for lost in old.iter().filter(|check| !check.skipped && !running.take(&check.text)) {
            let (kind, message) = match skipped.take(&lost.text) {
                true => (FindingKind::TestSkipped, "This doctest is no longer run."),
                false if fewer => {
                    (FindingKind::AssertionRemoved, "A doctest no longer checks this.")
                }
                false => continue,
            };
            report.add(kind, texts.path(), Side::Old, lost.line, message);
        }
    }
}

pub fn has_doctests(file: &Texts<'_>) -> bool {
    [&file.old, &file.new].iter().any(|text| !checks(file, text).is_empty())
}

fn checks<'a>(texts: &Texts<'_>, text: &'a str) -> Vec<Check<'a>> {
    match Language::of(texts.path()) {
        Some(language) if language.is(&RUST) && text.contains("```") => {
            let Ok(document) = RUST.parse_layout(text) else { return Vec::new() };
            let mut skipped = false;
            let check = |(line, text): (u32, &'a str)| {
                if text.starts_with("```") {
                    skipped = text.contains("ignore") || text.contains("no_run");
                }
                text.contains("assert").then_some(Check { line, text, skipped })
            };
            doctest::rust_examples(text, document.comments())
                .into_iter()
                .filter_map(check)
                .collect()
        }
        language
            if language.is_none_or(|language| language.is(&PYTHON)) && text.contains(">>>") =>
        {
            let lines = doctest::python_examples(text);
            let prompts = |text: &str| text.starts_with(">>>") || text.starts_with("... ");
            let answered =
                lines.windows(2).filter(|pair| prompts(pair[0].1) && !prompts(pair[1].1));
            let check = |pair: &[(u32, &'a str)]| {
                let (text, flags) = pair[0].1.split_once('#').unwrap_or((pair[0].1, ""));
                Check { line: pair[0].0, text: text.trim_end(), skipped: flags.contains("+SKIP") }
            };
            answered.map(check).collect()
        }
        _ => Vec::new(),
    }
}
