//! Builds the regular expressions and other constants of the source, and panics if one is not
//! valid.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Regex, Replacer};

pub type Pattern = LazyLock<Regex>;

macro_rules! pattern {
    ($($part:expr),+ $(,)?) => {
        std::sync::LazyLock::new(|| $crate::util::pattern::constant(concat!($($part),+)))
    };
}
pub(crate) use pattern;

/// Compiles a pattern that is written in the source.
pub fn constant(pattern: &str) -> Regex {
    valid(Regex::new(pattern))
}

/// Unwraps what was built from a constant of the source or from a bundled asset. A mistake in one
/// panics, so that the tests of its user fail, where an empty value would pass in silence.
#[expect(clippy::expect_used)]
#[track_caller]
pub fn valid<T>(built: Result<T, impl std::fmt::Debug>) -> T {
    built.expect("a built-in constant is valid")
}

/// The groups of the first match. A group that took no part in it is empty.
pub fn groups<'a, const N: usize>(pattern: &Pattern, text: &'a str) -> Option<[&'a str; N]> {
    let found = pattern.captures(text)?;
    Some(std::array::from_fn(|index| found.get(index + 1).map_or("", |group| group.as_str())))
}

pub fn matches(pattern: &Pattern, text: &str) -> bool {
    pattern.is_match(text)
}

/// Returns `text` with each match replaced, where `$1` stands for a group.
pub fn replace<'a>(pattern: &Pattern, text: &'a str, with: impl Replacer) -> Cow<'a, str> {
    pattern.replace_all(text, with)
}
