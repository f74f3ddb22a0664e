//! From the name that a runner gave a test to the line that defines it.

use std::collections::HashMap;

use super::outline::{Outline, Role};
use crate::change::Files;
use crate::change::classify::lex::{Code, Lang};
use crate::change::classify::{ClassifiedEdit, class_of_path};
use crate::protocol::{Class, Side, TestResult};

/// The file and line where `test` is defined, before the patch or after it.
pub fn locate(
    test: &TestResult,
    side: Side,
    sorted: &[ClassifiedEdit],
    base: &dyn Files,
) -> Option<(String, u32)> {
    if let Some(place) = rust_doctest(test) {
        return Some(place);
    }
    let changed: HashMap<&str, &ClassifiedEdit> =
        sorted.iter().map(|it| (&*it.edit.path, it)).collect();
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
            let lang = Lang::of(path)?;
            let (score, line) = best_in(lang, &String::from_utf8_lossy(&read(path)?), name)?;
            let folders = path.rsplit_once('.').map_or(path, |it| it.0).split('/');
            let score = (score, folders.filter(|it| mentions(name, it)).count());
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

/// `src/lib.rs - parse (line 12)`
fn rust_doctest(test: &TestResult) -> Option<(String, u32)> {
    let (start, rest) = test.name().split_once(".rs - ")?;
    let line = rest.split_once("(line ")?.1.split(')').next()?.parse().ok()?;
    let path =
        test.file.clone().or_else(|| Some(format!("{}.rs", start.rsplit([' ', ':']).next()?)))?;
    Some((path, line))
}

/// Drops pytest's `[parameters]`, which may hold any name.
pub(super) fn without_parameters(name: &str) -> &str {
    let start = name.find(".py::").and_then(|at| Some(at + name[at..].find('[')?));
    &name[..start.unwrap_or(name.len())]
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Where `part` last ends in `name`, as whole words.
fn end_of(name: &str, part: &str) -> Option<usize> {
    let mut ends = name.rmatch_indices(part).filter(|_| !part.is_empty()).filter(|(at, _)| {
        !name[..*at].ends_with(is_word) && !name[at + part.len()..].starts_with(is_word)
    });
    ends.next().map(|(at, _)| at + part.len())
}

pub(super) fn mentions(name: &str, part: &str) -> bool {
    end_of(name, part).is_some()
}

/// The line of the test that accounts for most of `name`, and how much that is.
fn best_in(lang: Lang, text: &str, name: &str) -> Option<(usize, u32)> {
    name.split(|c| !is_word(c)).find(|word| !word.is_empty() && text.contains(word))?;
    let code = Code::new(lang, text);
    let outline = Outline::new(&code);
    let found = outline.units.iter().filter_map(|unit| {
        // A title such as `adds %d` or `adds ${n}` is known up to its first placeholder.
        let title = unit.name.split(['%', '$']).next().unwrap_or_default().trim_end();
        let rest = &name[end_of(name, title)?..];
        let is_last = !rest.contains(char::is_alphabetic) || title.len() < unit.name.len();
        // After it may come Go's subtests, rstest's cases, or unittest's class in brackets.
        let has_tail = unit.role == Role::Test
            && ["/", "::case", " (", "[", "("].iter().any(|it| rest.starts_with(it));
        // A Python doctest is named after its function.
        let is_test = unit.role == Role::Test || lang != Lang::Rust && !rest.contains(is_word);
        let around = outline.key(unit).into_iter().filter(|part| mentions(name, part));
        let score = title.len() + around.map(str::len).sum::<usize>();
        (is_test && (is_last || has_tail)).then(|| (score, code.line(unit.named_at)))
    });
    found.max_by_key(|(score, line)| (*score, std::cmp::Reverse(*line)))
}
