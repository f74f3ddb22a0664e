//! Finds the files outside the test folders that belong to the tests.
//!
//! These are helpers and data that tests name and no source does, and pages that rustdoc runs.

use std::cell::LazyCell;
use std::collections::HashSet;

use memchr::memmem;

use super::names::{class_of_path, listed, split};
use super::{doctest, text_of};
use crate::change::Files;
use crate::language::{JAVASCRIPT, Language, PYTHON, RUBY, SHELL};
use crate::protocol::{Class, Content, Edit};
use crate::util::pattern::{Pattern, groups, pattern};

const DATA: &str = "json jsonl yaml yml toml ini csv tsv txt xml html out dat bin";
const DATA_WORDS: &str = "expect golden case sample fixture snapshot vector baseline corpus test";
const HELPER_WORDS: &str =
    "helper support fixture factory factories mock fake stub assert expect golden cases";
/// Each suspect is searched for in every file of code.
const MOST_SUSPECTS: usize = 32;

/// The paths among `edits` that look like source, but that tests name and no source does.
pub fn only_for_tests<'a>(edits: &'a [Edit], base: &dyn Files) -> HashSet<&'a str> {
    let suspects = edits.iter().filter_map(|edit| Some((edit.path.as_str(), needle(edit, base)?)));
    let mut suspects: Vec<(&str, &str)> = suspects.take(MOST_SUSPECTS).collect();
    for class in [Class::Tests, Class::Source] {
        if suspects.is_empty() {
            break;
        }
        let is_user = |path: &str| Language::of(path).is_some() && class_of_path(path) == class;
        let old = base.paths().into_iter().filter(|path| is_user(path));
        let old = old.filter_map(|path| Some((path, base.read(path)?)));
        let new = edits.iter().filter(|edit| is_user(&edit.path));
        let new =
            new.filter_map(|edit| Some((edit.path.as_str(), edit.new.clone()?.bytes.to_vec())));
        let mut named = HashSet::new();
        for (user, text) in old.chain(new) {
            let uses = |(path, needle): &&(&str, &str)| {
                *path != user && memmem::find(&text, needle.as_bytes()).is_some()
            };
            named.extend(suspects.iter().filter(uses).map(|(path, _)| *path));
        }
        suspects.retain(|(path, _)| named.contains(path) == (class == Class::Tests));
    }
    suspects.into_iter().map(|(path, _)| path).collect()
}

/// The Markdown files among `edits` whose examples changed, and that rustdoc runs as doctests.
pub fn doctested<'a>(edits: &'a [Edit], base: &dyn Files) -> HashSet<&'a str> {
    static INCLUDED: Pattern = pattern!(r#"(?:#!?\[.*\bdoc *=|doctest!).*["/]([^"/\n]+\.md)""#);
    fn examples(content: &Option<Content>) -> impl Iterator<Item = &str> {
        let lines = (1..).zip(text_of(content).unwrap_or_default().lines());
        doctest::fenced_examples(lines).into_iter().map(|(_, line)| line)
    }
    let pages = edits.iter().filter(|edit| edit.path.ends_with(".md"));
    let pages = pages.filter(|edit| !examples(&edit.old.clone()).eq(examples(&edit.new.clone())));
    let included = LazyCell::new(|| {
        let sources = base.paths().into_iter().filter(|path| path.ends_with(".rs"));
        let mut names = HashSet::new();
        for source in sources.filter_map(|path| base.read(path)) {
            let source = String::from_utf8_lossy(&source);
            let found = source.lines().filter_map(|line| groups(&INCLUDED, line));
            names.extend(found.map(|[name]| name.to_owned()));
        }
        names
    });
    pages.map(|edit| edit.path.as_str()).filter(|path| included.contains(split(path).1)).collect()
}

/// The name by which other files would use this one, if it may be there for tests alone.
fn needle<'a>(edit: &'a Edit, base: &dyn Files) -> Option<&'a str> {
    let (folder, name) = split(&edit.path);
    let (stem, extension) = name.rsplit_once('.')?;
    if class_of_path(&edit.path) != Class::Source {
        return None;
    }
    let says = |words: &str, text: &str| {
        let text = text.to_ascii_lowercase();
        let mut parts = text.split(['/', '_', '-', '.']);
        parts.any(|part| words.split(' ').any(|word| part.starts_with(word)))
    };
    if listed(DATA, extension) {
        // New data beside a change of code, if it were source, would fail its test by its absence.
        return (says(DATA_WORDS, &edit.path) || edit.old.is_none() && !is_shipped(folder, base))
            .then_some(name);
    }
    // In Rust and Go, the compiler decides what belongs to tests.
    [PYTHON, JAVASCRIPT, RUBY, SHELL].iter().find(|language| language.owns(name))?;
    let is_named_so = says("test", stem) && stem != "testing";
    let may_help = is_named_so || says(HELPER_WORDS, &edit.path) && !is_shipped(folder, base);
    (may_help && !has_own_tests(stem, base)).then_some(stem)
}

/// Whether a test file is named after the module, which is then what is being tested.
fn has_own_tests(stem: &str, base: &dyn Files) -> bool {
    base.paths().into_iter().any(|path| {
        let around = split(path).1.rsplit_once('.').and_then(|(name, _)| name.split_once(stem));
        matches!(around, Some(("test_", "") | ("", "_test" | "_spec" | ".test" | ".spec")))
    })
}

/// Whether a folder is part of a package, whose public modules no other source need use.
fn is_shipped(folder: &str, base: &dyn Files) -> bool {
    folder.split('/').any(|part| listed("src lib", part))
        || base.read(&format!("{folder}/__init__.py")).is_some()
}
