//! A changed file, read as code.

use std::borrow::Cow;
use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;

use super::outline::Outline;
use crate::change::classify::lex::{Code, Lang};
use crate::change::classify::{ClassifiedEdit, rust, vitest};
use crate::change::diff::is_binary;
use crate::protocol::{Class, Content, FileMode};

/// Both versions as text, empty for none. A NUL in code does not hide it from reading.
pub struct Texts<'a> {
    pub sorted: &'a ClassifiedEdit,
    pub old: Cow<'a, str>,
    pub new: Cow<'a, str>,
}

impl<'a> Texts<'a> {
    pub fn new(sorted: &'a ClassifiedEdit) -> Self {
        let is_code = Lang::of(&sorted.edit.path).is_some();
        let text = |content: &'a Option<Content>| match content {
            Some(it) if it.mode != FileMode::Symlink && (is_code || !is_binary(&it.bytes)) => {
                // The strict check is many times faster.
                str::from_utf8(&it.bytes)
                    .map_or_else(|_| String::from_utf8_lossy(&it.bytes), Cow::Borrowed)
            }
            _ => Cow::Borrowed(""),
        };
        Self { sorted, old: text(&sorted.edit.old), new: text(&sorted.edit.new) }
    }

    pub fn path(&self) -> &'a str {
        &self.sorted.edit.path
    }
}

pub struct Version<'a> {
    pub path: &'a str,
    pub code: Code<'a>,
    pub outline: Outline,
    /// The bytes that are tests, in order.
    tests: Vec<Range<usize>>,
}

impl<'a> Version<'a> {
    /// `None` if the language is not known.
    pub fn new(path: &'a str, text: &'a str, class: Class) -> Option<Self> {
        let lang = Lang::of(path)?;
        let code = Code::new(lang, text);
        let tests = match (class, lang) {
            (Class::Tests, _) => std::iter::once(0..text.len()).collect(),
            (_, Lang::Rust) => rust::File::new(text).test_spans(),
            (_, Lang::Js) => vitest::test_spans(&code),
            _ => Vec::new(),
        };
        Some(Self { path, outline: Outline::new(&code), code, tests })
    }

    pub fn has_tests(&self) -> bool {
        !self.tests.is_empty()
    }

    pub fn in_tests(&self, at: usize) -> bool {
        let offset = self.code.tokens.get(at).map_or(usize::MAX, |token| token.start);
        let next = self.tests.partition_point(|span| span.end <= offset);
        self.tests.get(next).is_some_and(|span| span.start <= offset)
    }

    /// The line that holds a token, trimmed; at most 200 bytes of it on either side.
    pub fn line_around(&self, at: usize) -> &'a str {
        let text = self.code.text;
        let offset = self.code.tokens.get(at).map_or(0, |token| token.start);
        let above = &text[text.ceil_char_boundary(offset.saturating_sub(200))..offset];
        let below = &text[offset..text.floor_char_boundary(offset + 200)];
        let start = offset - above.rsplit('\n').next().map_or(0, str::len);
        text[start..offset + below.find('\n').unwrap_or(below.len())].trim()
    }

    /// The indexes of the tokens in tests.
    pub fn test_tokens(&self) -> impl Iterator<Item = usize> {
        (0..self.code.tokens.len()).filter(|&at| self.in_tests(at))
    }
}

pub struct Changed<'a> {
    pub old: Version<'a>,
    pub new: Version<'a>,
}

impl<'a> Changed<'a> {
    /// `None` for harness, whose every change is a finding already.
    pub fn new(texts: &'a Texts<'_>) -> Option<Self> {
        let class = Some(texts.sorted.class).filter(|class| *class != Class::Harness)?;
        let version = |text| Version::new(texts.path(), text, class);
        Some(Self { old: version(&texts.old)?, new: version(&texts.new)? })
    }
}

/// A multiset. Taking the old version's things out of it shows what is new, without a diff
/// and wherever they moved.
pub struct Bag<T>(HashMap<T, usize>);

impl<T: Hash + Eq> Bag<T> {
    /// Takes one out, if there is one.
    pub fn take(&mut self, item: &T) -> bool {
        self.0.get_mut(item).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
    }
}

impl<T: Hash + Eq> FromIterator<T> for Bag<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut counts = HashMap::new();
        items.into_iter().for_each(|item| *counts.entry(item).or_default() += 1);
        Self(counts)
    }
}
