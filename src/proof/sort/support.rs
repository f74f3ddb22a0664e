//! Helpers and data that lie outside the test folders, and that only tests use.

use std::collections::HashSet;

use memchr::memmem;

use super::lex::Lang;
use super::names::{class_of_path, listed, split};
use crate::proof::Files;
use crate::protocol::{Class, Edit};

const DATA: &str = "json jsonl yaml yml toml ini csv tsv txt xml html out dat bin";
const DATA_WORDS: &str = "expect golden case sample fixture snapshot vector baseline corpus test";
const HELPER_WORDS: &str = "helper support fixture factor mock fake stub assert expect golden case";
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
        let is_user = |path: &str| Lang::of(path).is_some() && class_of_path(path) == class;
        let old = base.paths().into_iter().filter(|path| is_user(path));
        let old = old.filter_map(|path| Some((path, base.read(path)?)));
        let new = edits.iter().filter(|edit| is_user(&edit.path));
        let new = new.filter_map(|it| Some((it.path.as_str(), it.new.clone()?.bytes.to_vec())));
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
    Lang::of(name).filter(|lang| matches!(lang, Lang::Python | Lang::Js | Lang::Script))?;
    let is_named_so = says("test", stem) && stem != "testing";
    (is_named_so || says(HELPER_WORDS, &edit.path) && !is_shipped(folder, base)).then_some(stem)
}

/// Whether a folder is part of a package, whose public modules no other source need use.
fn is_shipped(folder: &str, base: &dyn Files) -> bool {
    folder.split('/').any(|part| listed("src lib", part))
        || base.read(&format!("{folder}/__init__.py")).is_some()
}
