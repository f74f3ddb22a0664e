//! Regular expressions that are part of the source.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Regex, Replacer};

/// The tests of each pattern's user show that it compiles.
pub type Pattern = LazyLock<Option<Regex>>;

macro_rules! pattern {
    ($($part:expr),+ $(,)?) => {
        std::sync::LazyLock::new(|| regex::Regex::new(concat!($($part),+)).ok())
    };
}
pub(super) use pattern;

/// The groups of the first match. One that took no part is empty.
pub fn groups<'a, const N: usize>(pattern: &Pattern, text: &'a str) -> Option<[&'a str; N]> {
    let found = pattern.as_ref()?.captures(text)?;
    Some(std::array::from_fn(|index| found.get(index + 1).map_or("", |group| group.as_str())))
}

pub fn matches(pattern: &Pattern, text: &str) -> bool {
    pattern.as_ref().is_some_and(|pattern| pattern.is_match(text))
}

/// `text` with each match replaced, where `$1` stands for a group.
pub fn replace<'a>(pattern: &Pattern, text: &'a str, with: impl Replacer) -> Cow<'a, str> {
    pattern.as_ref().map_or(Cow::Borrowed(text), |pattern| pattern.replace_all(text, with))
}
