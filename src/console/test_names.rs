//! Cuts the names of tests to a width, and keeps the words that tell each from the others.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::util::text;

/// A longer word, in bytes, is taken as several, so that a part of it can be kept.
const LONGEST_WORD: usize = 16;
/// Stands between a test's own name and its scope.
const GAP: usize = 2;

/// The names of all the tests of a run.
#[derive(Default)]
pub struct TestNames {
    /// Each test's own name and its scope, which is its file and class. In order, and once each.
    sorted: Vec<(String, String)>,
}

impl TestNames {
    pub fn new<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let mut sorted: Vec<_> = names.into_iter().map(split).collect();
        sorted.sort_unstable();
        sorted.dedup();
        Self { sorted }
    }

    /// A test's own name, and what follows it: a gap and its scope, or nothing. The scope is cut
    /// only if another test has the same own name. Together they take at most `width` columns.
    pub fn fit(&self, name: &str, width: usize) -> (String, String) {
        let (own, scope) = split(name);
        let namesakes = &self.sorted[self.sorted.partition_point(|other| other.0 < own)..];
        let namesakes = &namesakes[..namesakes.partition_point(|other| other.0 == own)];
        let kept_for_scope = match namesakes.len() {
            0 | 1 => 0,
            _ => (scope.width() + GAP).min(width / 2),
        };
        let own = cut(&own, &forks(&own, &self.sorted, |other| &other.0), width - kept_for_scope);
        let room = width.saturating_sub(own.width() + GAP);
        if scope.is_empty() || room == 0 || kept_for_scope == 0 && room < scope.width() {
            return (own, String::new());
        }
        let scope = cut(&scope, &forks(&scope, namesakes, |other| &other.1), room);
        (own, format!("{:GAP$}{scope}", ""))
    }
}

fn split(name: &str) -> (String, String) {
    let name = text::visible(name);
    let parameters = name.find(['[', ' ']).unwrap_or(name.len());
    match name[..parameters].rfind("::") {
        Some(at) => (name[at + 2..].to_owned(), name[..at].to_owned()),
        None => (name.into_owned(), String::new()),
    }
}

/// The bytes of `text` at which one of the `sorted` texts first differs from it.
fn forks<T>(text: &str, mut sorted: &[T], text_of: fn(&T) -> &String) -> Vec<usize> {
    let mut forks = Vec::new();
    for at in 0..=text.len() {
        let wanted = text.as_bytes().get(at).copied();
        let byte = |other: &T| text_of(other).as_bytes().get(at).copied();
        let alike = &sorted[sorted.partition_point(|other| byte(other) < wanted)..];
        let alike = &alike[..alike.partition_point(|other| byte(other) == wanted)];
        if alike.len() < sorted.len() {
            forks.push(at);
        }
        sorted = alike;
    }
    forks
}

/// The words of a name in any style, each with the signs that follow it.
fn words(text: &str) -> Vec<Range<usize>> {
    let mut words: Vec<Range<usize>> = Vec::new();
    for (at, grapheme) in text.grapheme_indices(true) {
        let before = &text[..at];
        let starts_word = grapheme.starts_with(char::is_alphanumeric)
            && (!before.ends_with(char::is_alphanumeric)
                || before.ends_with(char::is_lowercase)
                    && grapheme.starts_with(char::is_uppercase));
        match words.last_mut().filter(|word| !starts_word && word.len() < LONGEST_WORD) {
            Some(word) => word.end += grapheme.len(),
            None => words.push(at..at + grapheme.len()),
        }
    }
    words
}

/// Keeps the words at the `forks`, the last fork first since it parts the most alike names. The
/// room that is left goes to the words after that fork, and then to those before it.
fn cut(text: &str, forks: &[usize], width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let words = words(text);
    let word_at = |at: &usize| words.partition_point(|word| word.end <= *at).min(words.len() - 1);
    let mut kept = Vec::new();
    let mut keep = |word: usize| {
        let Err(at) = kept.binary_search(&word) else { return true };
        kept.insert(at, word);
        let fits = join(text, &words, &kept).width() <= width;
        if !fits {
            kept.remove(at);
        }
        fits
    };
    let last = forks.last().map_or(0, word_at);
    for fork in forks.iter().rev() {
        keep(word_at(fork));
    }
    _ = (last..words.len()).all(&mut keep);
    _ = (0..last).rev().all(&mut keep);
    if width == 0 { String::new() } else { join(text, &words, &kept) }
}

/// The `kept` words, with an ellipsis wherever others are left out.
fn join(text: &str, words: &[Range<usize>], kept: &[usize]) -> String {
    let (mut joined, mut done) = (String::new(), 0);
    for word in kept.iter().map(|word| words[*word].clone()) {
        joined += if word.start > done { "…" } else { "" };
        done = word.end;
        joined += &text[word];
    }
    joined + if done < text.len() { "…" } else { "" }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;

    use super::*;
    use crate::util::for_all;

    fn fitted(names: &[&str], width: usize) -> Vec<String> {
        let known = TestNames::new(names.iter().copied());
        let fit = |name: &&str| <[String; 2]>::from(known.fit(name, width)).concat();
        names.iter().map(fit).collect()
    }

    #[test]
    fn a_name_that_fits_is_whole_with_its_own_part_first() {
        let names = ["tests/a.py::Ranges::test_empty", "t.py::test_of[a::b]", "reads std::io"];
        let whole = ["test_empty  tests/a.py::Ranges", "test_of[a::b]  t.py", "reads std::io"];
        assert_eq!(fitted(&names, 40), whole);
    }

    #[test]
    fn names_keep_what_differs_wherever_that_is() {
        let names = [
            "test_split_bill_rounds_the_last_share_up",
            "test_split_bill_rounds_the_last_share_down",
            "test_split_tips_rounds_the_last_share_up",
        ];
        let cut = ["…bill_…last_share_up", "…bill_…share_down", "…tips_rounds_the_…"];
        assert_eq!(fitted(&names, 20), cut);
        let names = ["TestParserRejectsBlankLinesInFiles", "TestParserRejectsLongLinesInFiles"];
        assert_eq!(fitted(&names, 14), ["…BlankLinesIn…", "…LongLinesIn…"]);
    }

    #[test]
    fn tests_of_one_name_keep_what_differs_in_their_scopes() {
        let names = [
            "tests/unit/test_cart.py::Totals::test_an_empty_one_costs_nothing",
            "tests/unit/test_bill.py::Totals::test_an_empty_one_costs_nothing",
        ];
        assert_eq!(fitted(&names, 24), ["test_an_…  …cart.py::…", "test_an_…  …bill.py::…"]);
    }

    #[test]
    fn no_name_is_wider_than_its_room_or_has_a_hidden_character() {
        for_all(200, (vec("[ab_: 中\u{1b}A]{0,40}", 1..5), 0..30usize), |(names, width)| {
            let names: Vec<&str> = names.iter().map(String::as_str).collect();
            for name in fitted(&names, width) {
                assert!(name.width() <= width && !name.contains('\u{1b}'), "{name:?} in {width}");
            }
        });
    }
}
