//! Classifies each change of a patch as source, tests or harness. See `docs/reference/findings.md`.
//!
//! A file's name decides first, and what the repository does with the file can correct that. A
//! file that holds both source and tests is spliced, so that a view can take either half alone.

pub mod doctest;
mod hunks;
pub mod manifest;
pub mod names;
mod rust;
mod scripts;
mod support;
#[cfg(test)]
pub mod tests;

use std::ops::Range;

pub use hunks::{SourceHunk, source_hunks};
pub use names::class_of_path;
pub use scripts::{Step, run_by, steps};

use self::manifest::Part;
use self::rust::Modules;
use super::Files;
use crate::language::{Document, JAVASCRIPT, Language, PYTHON, RUST, Tag};
use crate::protocol::{Class, Content, Edit, FileMode};
use crate::util::pattern::{Pattern, pattern};

/// Classifying comes before the first paint, so a file is parsed only if it could hold a test.
static RUST_TESTS: Pattern = pattern!(r"#!?[ \t]*\[[^\]]*(test|quickcheck)|mod tests|```|~~~");
const VITEST: &str = "import.meta.vitest";

/// One changed file, with what the two mixed views hold at its path. `None` is no file.
#[derive(Clone, Debug)]
pub struct ClassifiedEdit {
    pub edit: Edit,
    pub class: Class,
    /// Old source with new tests and harness.
    pub repro: Option<Content>,
    /// New source with old tests and harness.
    pub guard: Option<Content>,
}

impl ClassifiedEdit {
    /// The old version without its Vitest blocks, whose names the source around them cannot see.
    pub fn old_source(&self) -> Option<Content> {
        let path = &self.edit.path;
        let without_tests = |text: &str| {
            let language = Language::of(path).filter(|language| language.is(&JAVASCRIPT))?;
            let spans = test_spans(path, &language.parse_layout(text).ok()?);
            Some(Content::regular(replace_tests(text, &spans, &[])))
        };
        let text = text_of(&self.edit.old).filter(|text| text.contains(VITEST));
        text.and_then(without_tests).or_else(|| self.edit.old.clone())
    }

    pub fn changes_source(&self) -> bool {
        self.guard != self.edit.old
    }
}

/// Whether a change is of one class, or else what the two mixed views hold of it.
enum Split {
    Whole(Class),
    Spliced { repro: Option<String>, guard: Option<String> },
}

/// Classifies `edits`, keeping their order. `overrides` is the user's config.
pub fn classify(
    edits: Vec<Edit>,
    base: &dyn Files,
    overrides: &dyn Fn(&str) -> Option<Class>,
) -> Vec<ClassifiedEdit> {
    let mut modules = Modules::new(&edits, base);
    let support = &support::only_for_tests(&edits, base) | &support::doctested(&edits, base);
    let mut split = |edit: &Edit| match overrides(&edit.path) {
        Some(Class::Mixed) => split_source(edit),
        Some(class) => Split::Whole(class),
        None if support.contains(edit.path.as_str()) => Split::Whole(Class::Tests),
        None => split_by_use(edit, base, &mut modules),
    };
    let splits: Vec<Split> = edits.iter().map(|edit| split(&edit.clone())).collect();
    edits.into_iter().zip(splits).map(|(edit, split)| classified(edit, split)).collect()
}

/// The text of a file that is there, is no symlink and is UTF-8.
pub fn text_of(content: &Option<Content>) -> Option<&str> {
    let content = content.as_ref().filter(|content| content.mode != FileMode::Symlink)?;
    std::str::from_utf8(&content.bytes).ok()
}

fn classified(edit: Edit, split: Split) -> ClassifiedEdit {
    let (old, new) = (edit.old.clone(), edit.new.clone());
    let rewrite = |content: Option<Content>, text: Option<String>| {
        Some(Content { bytes: text?.into_bytes().into(), mode: content?.mode })
    };
    let (class, repro, guard) = match split {
        Split::Whole(Class::Source) => (Class::Source, old, new),
        Split::Whole(class) => (class, new, old),
        Split::Spliced { repro, guard } => (Class::Mixed, rewrite(old, repro), rewrite(new, guard)),
    };
    ClassifiedEdit { edit, class, repro, guard }
}

/// Whether the file's name says that it holds code, in a language that is known here.
pub fn is_program(path: &str) -> bool {
    Language::of(path).is_some()
}

fn split_by_use(edit: &Edit, base: &dyn Files, modules: &mut Modules<'_>) -> Split {
    let path = &edit.path;
    let is_own_package = |start: &str| base.paths().iter().any(|path| path.starts_with(start));
    match class_of_path(path) {
        _ if is_library_module(edit, base) => split_source(edit),
        Class::Harness if names::is_sample(path) => Split::Whole(Class::Tests),
        Class::Harness if names::runner_shadow(path).is_some_and(is_own_package) => {
            split_source(edit)
        }
        Class::Harness => split_manifest(edit).unwrap_or(Split::Whole(Class::Harness)),
        class => match modules.is_for_tests(path).unwrap_or(class == Class::Tests) {
            true => Split::Whole(Class::Tests),
            false => split_source(edit),
        },
    }
}

/// Whether a package's module only has a telling name: a `tests.py` that held no test before the
/// patch, as Jinja's does not, or a `setup.py` that builds no package.
fn is_library_module(edit: &Edit, base: &dyn Files) -> bool {
    let (folder, name) = names::split(&edit.path);
    let is_misnamed = |text: &str| match name {
        "test.py" | "tests.py" => {
            !(text.contains("TestCase") || text.contains("def test") && text.contains("assert"))
        }
        _ => !text.contains("setuptools") && !text.contains("distutils"),
    };
    let package = format!("{folder}/__init__.py");
    matches!(name, "test.py" | "tests.py" | "setup.py")
        && class_of_path(&package) == Class::Source
        && text_of(&edit.old).is_some_and(|text| text.contains("def ") && is_misnamed(text))
        && base.read(&package).is_some()
}

fn split_manifest(edit: &Edit) -> Option<Split> {
    let (old, new) = (text_of(&edit.old)?, text_of(&edit.new)?);
    let changes = manifest::changes(&edit.path, old, new)?;
    if !changes.iter().any(|(_, part)| part.is_harness()) {
        return Some(Split::Whole(Class::Source));
    }
    changes.iter().find(|(_, part)| *part == Part::Source)?;
    Some(Split::Spliced {
        repro: Some(manifest::splice(&edit.path, old, new)?),
        guard: Some(manifest::splice(&edit.path, new, old)?),
    })
}

fn split_source(edit: &Edit) -> Split {
    let (old, new) = (text_of(&edit.old), text_of(&edit.new));
    let readable = old.is_some() == edit.old.is_some() && new.is_some() == edit.new.is_some();
    let texts = [old, new].map(Option::unwrap_or_default);
    let mentions = |word: &str| texts.iter().any(|text| text.contains(word));
    let split = match Language::of(&edit.path) {
        _ if !readable => None,
        Some(language)
            if language.is(&RUST) && texts.iter().any(|text| RUST_TESTS.is_match(text)) =>
        {
            split_rust(old, new)
        }
        Some(language) if language.is(&JAVASCRIPT) && mentions(VITEST) => {
            split_vitest(&edit.path, texts)
        }
        Some(language) if language.is(&PYTHON) && mentions(">>>") => {
            old.zip(new).and_then(split_python)
        }
        None if names::is_prose(&edit.path) || edit.path.ends_with(".txt") => {
            let [old, new] = texts.map(doctest::python_examples);
            (!doctest::same(old, new)).then_some(Split::Whole(Class::Tests))
        }
        _ => None,
    };
    split.unwrap_or(Split::Whole(Class::Source))
}

/// The byte ranges of the tests within a source file, in order.
pub fn test_spans(path: &str, document: &Document<'_>) -> Vec<Range<usize>> {
    match RUST.owns(path) {
        true => rust::File::new(document).test_spans(),
        false => {
            document.tagged(Tag::InlineTests).map(|tests| tests.start()..tests.end()).collect()
        }
    }
}

/// Returns `text` with `tests` in the places of its `spans`, and with any more of them at its end.
fn replace_tests(text: &str, spans: &[Range<usize>], tests: &[&str]) -> String {
    let (mut out, mut done, mut tests) = (String::new(), 0, tests.iter().copied());
    for span in spans {
        out.extend([&text[done..span.start], tests.next().unwrap_or_default()]);
        done = span.end;
    }
    out += &text[done..];
    out.extend(tests.flat_map(|block| ["\n", block, "\n"]));
    out
}

/// This function and the next two give `None` when no test changed, or a version cannot be parsed.
fn split_rust(old: Option<&str>, new: Option<&str>) -> Option<Split> {
    let parse = |text: Option<_>| text.map(|text| RUST.parse_layout(text)).transpose().ok();
    let documents = [parse(old)?, parse(new)?];
    let [old, new] = documents.each_ref().map(|document| document.as_ref().map(rust::File::new));
    if old.iter().chain(&new).all(|file| file.is_all_tests) {
        return Some(Split::Whole(Class::Tests));
    }
    let source = |file: &rust::File<'_>| replace_tests(file.text, &file.test_spans(), &[]);
    let (Some(old), Some(new)) = (&old, &new) else {
        old.iter().chain(&new).find(|file| !file.test_spans().is_empty())?;
        return Some(Split::Spliced {
            repro: old.as_ref().map(source),
            guard: new.as_ref().map(source),
        });
    };
    if old.has_same_tests(new) {
        return None;
    }
    if RUST.same_code(&source(old), &source(new)) {
        return Some(Split::Whole(Class::Tests));
    }
    spliced([old.text, new.text], old.with_tests_of(new), new.with_tests_of(old))
}

fn split_vitest(path: &str, [old, new]: [&str; 2]) -> Option<Split> {
    let language = Language::of(path)?;
    let spans = |text| Some(test_spans(path, &language.parse_layout(text).ok()?));
    let (before, after) = (spans(old)?, spans(new)?);
    let [old_tests, new_tests] = [(old, &before), (new, &after)]
        .map(|(text, spans)| Vec::from_iter(spans.iter().map(|span| &text[span.clone()])));
    if old_tests == new_tests {
        return None;
    }
    if language.same_code(&replace_tests(old, &before, &[]), &replace_tests(new, &after, &[])) {
        return Some(Split::Whole(Class::Tests));
    }
    spliced(
        [old, new],
        replace_tests(old, &before, &new_tests),
        replace_tests(new, &after, &old_tests),
    )
}

fn split_python((old, new): (&str, &str)) -> Option<Split> {
    let documents = [PYTHON.parse(old).ok()?, PYTHON.parse(new).ok()?];
    let [before, after] = documents.each_ref().map(|module| {
        let docstrings = module.comments().filter(|comment| !comment.text().starts_with('#'));
        docstrings.flat_map(|docstring| doctest::in_docstring(docstring.text())).collect()
    });
    if doctest::same(before, after) {
        return None;
    }
    if PYTHON.same_code(old, new) {
        return Some(Split::Whole(Class::Tests));
    }
    let [before, after] = &documents;
    spliced([old, new], doctest::splice(before, after), doctest::splice(after, before))
}

/// Splicing moves nothing when the only new doctests belong to new items.
fn spliced([old, new]: [&str; 2], repro: String, guard: String) -> Option<Split> {
    (repro != old || guard != new)
        .then_some(Split::Spliced { repro: Some(repro), guard: Some(guard) })
}
