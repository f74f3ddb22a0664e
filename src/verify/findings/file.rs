//! Holds the two versions of a changed file, as text and as trees.

use std::borrow::Cow;
use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;

use crate::change::classify::{ClassifiedEdit, test_spans};
use crate::change::diff::is_binary;
use crate::language::{Document, Language, Node, Unparsed};
use crate::protocol::{Class, Content, FileMode};

/// Both versions as text, which is empty for no file. A NUL in code does not hide it from reading.
pub struct Texts<'a> {
    pub file: &'a ClassifiedEdit,
    pub old: Cow<'a, str>,
    pub new: Cow<'a, str>,
}

impl<'a> Texts<'a> {
    pub fn new(file: &'a ClassifiedEdit) -> Self {
        let is_code = Language::of(&file.edit.path).is_some();
        let text = |content: &'a Option<Content>| match content {
            Some(Content { mode, bytes })
                if *mode != FileMode::Symlink && (is_code || !is_binary(bytes)) =>
            {
                // The strict check is many times faster.
                str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
            }
            _ => Cow::Borrowed(""),
        };
        Self { file, old: text(&file.edit.old), new: text(&file.edit.new) }
    }

    pub fn path(&self) -> &'a str {
        &self.file.edit.path
    }
}

/// One version of a file, parsed.
pub struct Version<'a> {
    pub path: &'a str,
    pub document: Document<'a>,
    /// The bytes that are tests, in order.
    tests: Vec<Range<usize>>,
}

impl<'a> Version<'a> {
    pub fn new(path: &'a str, text: &'a str, class: Class) -> Result<Self, Unparsed> {
        let document = Language::of(path).ok_or(Unparsed::NoGrammar)?.parse(text)?;
        let tests = match class {
            Class::Tests => std::iter::once(0..text.len()).collect(),
            _ => test_spans(path, &document),
        };
        Ok(Self { path, document, tests })
    }

    pub fn has_tests(&self) -> bool {
        !self.tests.is_empty()
    }

    pub fn in_tests(&self, node: Node<'_>) -> bool {
        let next = self.tests.partition_point(|span| span.end <= node.start());
        self.tests.get(next).is_some_and(|span| span.start <= node.start())
    }

    pub fn test_nodes(&self) -> impl Iterator<Item = Node<'_>> {
        self.document.root().descendants().filter(|node| self.in_tests(*node))
    }

    pub fn test_tokens(&self) -> impl Iterator<Item = Node<'_>> {
        self.document.root().tokens().filter(|token| self.in_tests(*token))
    }
}

pub struct Changed<'a> {
    pub old: Version<'a>,
    pub new: Version<'a>,
}

impl<'a> Changed<'a> {
    /// Gives `None` for a file with no grammar, and for harness, whose every change is a finding.
    pub fn new(texts: &'a Texts<'_>) -> Result<Option<Self>, Unparsed> {
        let (path, class) = (texts.path(), texts.file.class);
        if class == Class::Harness || !Language::of(path).is_some_and(Language::has_grammar) {
            return Ok(None);
        }
        let version = |text| Version::new(path, text, class);
        Ok(Some(Self { new: version(&texts.new)?, old: version(&texts.old)? }))
    }
}

/// A multiset. Taking the old version's things out of it shows what is new, without a diff
/// and wherever they moved.
pub struct Bag<T>(HashMap<T, usize>);

impl<T: Hash + Eq> Bag<T> {
    /// Takes one out, and returns whether there was one.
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
