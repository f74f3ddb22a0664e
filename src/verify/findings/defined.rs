//! Matches the name that a runner gave a test with the code that defines it.
//!
//! [`Defined`] indexes the tests of a patch's own files by title. [`locate`] searches the whole
//! repository for one test. Runners join titles in many ways, so both take the definition whose
//! titles and path account for most of the name.

use std::cell::OnceCell;
use std::collections::HashMap;

use super::Version;
use crate::change::Files;
use crate::change::classify::{ClassifiedEdit, class_of_path, text_of};
use crate::language::{JAVASCRIPT, Language, Node, NodeId, RUST, Role, Tag};
use crate::protocol::{Class, Side, TestResult};
use crate::util::par_map;
use crate::util::text::sha256;

/// Bounds the search among tests of one title.
const NAMESAKES: usize = 256;

fn text(file: &ClassifiedEdit, side: Side) -> Option<&str> {
    Language::of(&file.edit.path)?;
    text_of(if side == Side::Old { &file.edit.old } else { &file.edit.new })
}

pub(super) fn version(file: &ClassifiedEdit, side: Side) -> Option<Version<'_>> {
    Version::new(&file.edit.path, text(file, side)?, file.class).ok()
}

/// One side of every changed file that holds tests.
pub struct Defined<'a> {
    pub(super) files: Vec<Version<'a>>,
    digests: HashMap<&'a str, String>,
    titles: HashMap<String, Vec<Definition>>,
}

struct Definition {
    file: usize,
    node: NodeId,
    digest: OnceCell<String>,
}

impl<'a> Defined<'a> {
    pub fn new(edits: &'a [ClassifiedEdit], side: Side) -> Self {
        let holds_tests = |version: Version<'_>| {
            version.has_tests() || version.document.tagged(Tag::Test).next().is_some()
        };
        // Each file is first read through a clone, so that only those with tests stay in memory.
        let read = par_map(edits, |file| {
            let copy = file.clone();
            let digest = (file.edit.path.as_str(), sha256(text(&copy, side)?));
            let is_kept =
                file.class == Class::Tests || version(&copy, side).is_some_and(holds_tests);
            Some((digest, is_kept.then(|| version(file, side)).flatten()))
        });
        let (digests, files): (_, Vec<_>) = read.into_iter().flatten().unzip();
        let files: Vec<Version<'a>> = files.into_iter().flatten().collect();
        let mut titles: HashMap<String, Vec<Definition>> = HashMap::new();
        for (file, version) in files.iter().enumerate() {
            for test in
                version.document.definitions().filter(|node| node.role() == Some(Role::Test))
            {
                let definition = Definition { file, node: test.id(), digest: OnceCell::new() };
                titles.entry(test.title().to_owned()).or_default().push(definition);
            }
        }
        Self { files, digests, titles }
    }

    /// The index of the file that defines `test`, and the definition.
    pub(super) fn find(&self, test: &TestResult) -> Option<(usize, Node<'_>)> {
        self.definition(test).map(|definition| (definition.file, self.node(definition)))
    }

    /// The path of the file that defines `test`, the definition's first line, and its code.
    pub fn code(&self, test: &TestResult) -> Option<(&str, u32, &str)> {
        self.find(test).map(|(file, node)| (self.files[file].path, node.line(), node.text()))
    }

    /// The first of `tests` that is defined in code that was classified as source.
    pub fn first_in_source<'t>(
        &self,
        mut tests: impl Iterator<Item = &'t TestResult>,
    ) -> Option<&'t TestResult> {
        if self.titles.is_empty() {
            return None;
        }
        tests.find(|test| {
            self.find(test).is_some_and(|(file, node)| !self.files[file].in_tests(node))
        })
    }

    /// What stays the same when a test is only renamed or moved: its code and its parameters.
    pub fn fingerprint<'t>(&self, test: &'t TestResult) -> Option<(&str, &'t str)> {
        let Some(definition) = self.definition(test) else {
            // An inherited or generated test is known by its whole file.
            let (file, name) = test.id.split_once("::")?;
            return Some((self.digests.get(file)?, name));
        };
        let node = self.node(definition);
        let digest =
            definition.digest.get_or_init(|| sha256(Node::spell(node.tokens_around_title())));
        let tail = test.id.rsplit_once(node.title()).map_or("", |(_, tail)| tail);
        Some((digest, tail.split(" #").next().unwrap_or(tail)))
    }

    fn node(&self, definition: &Definition) -> Node<'_> {
        self.files[definition.file].document.node(definition.node)
    }

    fn definition(&self, test: &TestResult) -> Option<&Definition> {
        let name = without_parameters(test.name());
        let whole = [name.rsplit(" > ").next(), name.rsplit('.').next(), name.split('/').next()];
        let mut titles = whole.into_iter().flatten().chain(name.rsplit("::").take(2));
        let namesakes = titles.find_map(|title| self.titles.get(title))?.iter().take(NAMESAKES);
        let path = |definition: &Definition| self.files[definition.file].path;
        let in_file = |definition: &&Definition| {
            test.file.as_deref().is_none_or(|file| file == path(definition))
        };
        namesakes.filter(in_file).max_by_key(|definition| {
            let parts = self
                .node(definition)
                .titles()
                .into_iter()
                .chain(path(definition).split(['/', '.']));
            parts.filter(|part| mentions(&test.id, part)).count()
        })
    }
}

/// The file and line where `test` is defined, before the patch or after it.
pub fn locate(
    test: &TestResult,
    side: Side,
    edits: &[ClassifiedEdit],
    base: &dyn Files,
) -> Option<(String, u32)> {
    if let Some(place) = rust_doctest(test) {
        return Some(place);
    }
    let changed: HashMap<&str, &ClassifiedEdit> =
        edits.iter().map(|file| (&*file.edit.path, file)).collect();
    let read = |path: &str| match changed.get(path) {
        Some(file) => {
            let content = if side == Side::Old { &file.edit.old } else { &file.edit.new };
            content.as_ref().map(|content| content.bytes.to_vec())
        }
        None => base.read(path),
    };
    let name = without_parameters(test.name());
    let search = |paths: &mut dyn Iterator<Item = &str>| {
        let found = paths.filter_map(|path| {
            let language = Language::of(path)?;
            let (score, line) = best_in(language, &String::from_utf8_lossy(&read(path)?), name)?;
            let folders = path.rsplit_once('.').map_or(path, |(stem, _)| stem).split('/');
            let score = (score, folders.filter(|folder| mentions(name, folder)).count());
            Some((score, changed.contains_key(path), path.to_owned(), line))
        });
        found.max().map(|(_, _, path, line)| (path, line))
    };
    let named = test.file.as_deref().into_iter().chain(name.split("::").next());
    let may_hold_tests = |path: &&str| {
        !changed.contains_key(path)
            && (path.ends_with(".rs") || class_of_path(path) == Class::Tests)
    };
    search(&mut named.clone())
        .or_else(|| search(&mut changed.keys().copied()))
        .or_else(|| search(&mut base.paths().into_iter().filter(may_hold_tests)))
        .or_else(|| {
            let path = named.into_iter().find(|path| read(path).is_some())?;
            Some((path.to_owned(), test.line.unwrap_or(1)))
        })
}

/// Reads the place from a name such as `src/lib.rs - parse (line 12)`.
fn rust_doctest(test: &TestResult) -> Option<(String, u32)> {
    let (start, rest) = test.name().split_once(".rs - ")?;
    let line = rest.split_once("(line ")?.1.split(')').next()?.parse().ok()?;
    let path =
        test.file.clone().or_else(|| Some(format!("{}.rs", start.rsplit([' ', ':']).next()?)))?;
    Some((path, line))
}

/// Drops pytest's `[parameters]`, which may hold any name.
fn without_parameters(name: &str) -> &str {
    let start = name.find(".py::").and_then(|at| Some(at + name[at..].find('[')?));
    &name[..start.unwrap_or(name.len())]
}

fn is_word(sign: char) -> bool {
    sign.is_alphanumeric() || sign == '_'
}

/// Where `part` last ends in `name`, as whole words.
fn end_of(name: &str, part: &str) -> Option<usize> {
    let mut ends = name.rmatch_indices(part).filter(|_| !part.is_empty()).filter(|(at, _)| {
        !name[..*at].ends_with(is_word) && !name[at + part.len()..].starts_with(is_word)
    });
    ends.next().map(|(at, _)| at + part.len())
}

fn mentions(name: &str, part: &str) -> bool {
    end_of(name, part).is_some()
}

/// The line of the test that accounts for most of `name`, and how much that is.
fn best_in(language: &Language, text: &str, name: &str) -> Option<(usize, u32)> {
    // After a title may come Go's subtests, rstest's cases, or unittest's class in brackets.
    let is_tail =
        |rest: &str| ["/", "::case", " (", "[", "("].iter().any(|tail| rest.starts_with(tail));
    // Parsing is slow, so a file must have a word that could end the title. In JavaScript, a
    // placeholder can end it anywhere.
    let may_end = |rest: &str| {
        language.is(&JAVASCRIPT) || is_tail(rest) || !rest.contains(char::is_alphabetic)
    };
    let mut words = name.split(|sign| !is_word(sign));
    words.find(|word| {
        end_of(name, word).is_some_and(|end| may_end(&name[end..])) && text.contains(word)
    })?;
    let document = language.parse(text).ok()?;
    let found = document.definitions().filter_map(|node| {
        // A title such as `adds %d` or `adds ${n}` is known up to its first placeholder.
        let title = node.title().split(['%', '$']).next().unwrap_or_default().trim_end();
        let (rest, is_test) = (&name[end_of(name, title)?..], node.role() == Some(Role::Test));
        let is_last = !rest.contains(char::is_alphabetic) || title.len() < node.title().len();
        let has_tail = is_test && is_tail(rest);
        // A Python doctest is named after its function.
        let is_test = is_test || !language.is(&RUST) && !rest.contains(is_word);
        let around = node.titles().into_iter().filter(|part| mentions(name, part));
        let score = title.len() + around.map(str::len).sum::<usize>();
        (is_test && (is_last || has_tail)).then(|| (score, node.title_line()))
    });
    found.max_by_key(|(score, line)| (*score, std::cmp::Reverse(*line)))
}
