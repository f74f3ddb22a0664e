//! Reads a diff for findings, such as a weakened assertion. See `docs/reference/findings.md`.
//!
//! Both versions of each changed file are parsed, and each module here compares them for one
//! kind of fault. The modules read the tags that `crate::language` puts on the trees, so they hold
//! for every language. Only what the patch adds is a finding: a fault that merely moved is not.

mod assertion;
mod claim;
mod compare;
mod defined;
mod flow;
mod harness;
mod lines;
mod markers;
mod never_run;
mod probes;
mod special_cases;
mod tampering;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;

use itertools::Itertools;

use crate::change::Files;
use crate::change::classify::{ClassifiedEdit, test_spans};
use crate::change::diff::is_binary;
use crate::language::{Document, Language, Node, Tag, Unparsed};
use crate::protocol::{Class, Content, FileMode, Finding, FindingKind, Side};
use crate::util::par_map;
use crate::util::text::one_line;

pub use defined::{Defined, locate};
pub use never_run::never_run;
pub use probes::Probes;

/// More of one kind in one file would tell a reviewer nothing new.
const PER_FILE_AND_KIND: usize = 3;

/// Returns the findings that the diff shows, by file and line. With `per_test`, the runner's
/// results show which tests are gone, so those are left out.
pub fn findings(edits: &[ClassifiedEdit], base: &dyn Files, per_test: bool) -> Vec<Finding> {
    // A tree takes twenty times the memory of its text, so only the files that matter are held.
    let kept = par_map(edits, |file| matters(&Texts::new(&file.clone()), per_test).then_some(file));
    let texts: Vec<Texts<'_>> = kept.into_iter().flatten().map(Texts::new).collect();
    let (mut files, mut report) = (Vec::new(), Report::default());
    for (file, parsed) in texts.iter().zip(par_map(&texts, Changed::new)) {
        harness::check(file, &mut report);
        match parsed {
            Ok(parsed) => files.extend(parsed),
            Err(reason) => report_unread(file, reason, &mut report),
        }
    }
    lines::check(edits, &mut report);
    lines::check_doctests(&texts, &mut report);
    markers::check(&files, per_test, &mut report);
    compare::check(&files, per_test, &mut report);
    special_cases::check(&files, base, &mut report);
    tampering::check(&files, per_test, &mut report);
    report.findings.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
    report.findings
}

/// Names the first assertion that the patch edits or removes in each file that passes for source.
/// Where a runner names no tests, nothing else shows that such a file is the tests.
pub fn changed_assertions(edits: &[ClassifiedEdit]) -> Vec<Finding> {
    let in_file = |file: &ClassifiedEdit| {
        let (file, top) = (file.clone(), file.edit.path.split('/').next());
        if file.class != Class::Source || matches!(top, Some("src" | "lib")) {
            return None;
        }
        let texts = Texts::new(&file);
        let Changed { old, new } = Changed::new(&texts).ok()??;
        let asserts =
            |node: &Node<'_>| node.is_any(&[Tag::Assert, Tag::Assertion, Tag::Expectation]);
        let spelt = |node: Node<'_>| {
            Node::spell(
                node.ancestors()
                    .take_while(|it| it.is_any(&[Tag::Call, Tag::Member]))
                    .last()
                    .unwrap_or(node)
                    .tokens(),
            )
        };
        let mut kept: Bag<String> =
            new.document.root().descendants().filter(asserts).map(spelt).collect();
        let lost = old
            .document
            .root()
            .descendants()
            .filter(asserts)
            .find(|node| !kept.take(&spelt(*node)))?;
        let message = format!(
            "The patch changes the assertion `{}`. The runner names no tests, so this file may be the tests.",
            one_line(&crate::secret::mask(lost.text()), 80)
        );
        Some(Finding::new(FindingKind::ExpectationChanged, message).at(
            texts.path(),
            Side::Old,
            lost.line(),
        ))
    };
    par_map(edits, in_file).into_iter().flatten().collect()
}

/// Whether either version holds a test or anything suspect. Of other files, only lines are read.
fn matters(texts: &Texts<'_>, per_test: bool) -> bool {
    let tells = |version: &Version<'_>| {
        version.has_tests() || !tampering::suspects(version, per_test).is_empty()
    };
    let is_telling = |file: Changed<'_>| {
        tells(&file.old) || tells(&file.new) || special_cases::has_suspects(&file)
    };
    texts.file.class != Class::Source
        || lines::has_doctests(texts)
        || Changed::new(texts).map_or(true, |parsed| parsed.is_some_and(is_telling))
}

/// A file that was not parsed could hide any finding, unless it is source that is gone.
fn report_unread(texts: &Texts<'_>, reason: Unparsed, report: &mut Report) {
    let side = if texts.file.edit.new.is_some() { Side::New } else { Side::Old };
    if (side == Side::New || texts.file.class != Class::Source) && texts.old != texts.new {
        let message = format!("This file was not read for findings, because {reason}.");
        report.add(FindingKind::NotRead, texts.path(), side, 1, &message);
    }
}

#[derive(Default)]
struct Report {
    findings: Vec<Finding>,
    places: HashMap<(String, FindingKind), Vec<(Side, u32)>>,
}

impl Report {
    fn add(&mut self, kind: FindingKind, path: &str, side: Side, line: u32, message: &str) {
        let places = self.places.entry((path.to_owned(), kind)).or_default();
        if places.len() < PER_FILE_AND_KIND && !places.contains(&(side, line)) {
            places.push((side, line));
            self.findings.push(Finding::new(kind, message).at(path, side, line));
        }
    }
}

/// How a message names a test or function.
fn named(name: &str) -> String {
    if name.is_empty() { "this file".to_owned() } else { format!("`{}`", one_line(name, 60)) }
}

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
        Self(items.into_iter().counts())
    }
}
