//! Sorting a patch's changes into source, tests and harness. See `docs/findings.md`.

pub mod doctest;
mod hunks;
pub mod lex;
pub mod manifest;
mod modules;
pub mod names;
pub mod rust;
mod scan;
mod scripts;
mod support;
#[cfg(test)]
pub mod tests;
pub mod vitest;

use memchr::memmem;

pub use hunks::{SourceHunk, source_hunks};
pub use names::class_of_path;
pub use scripts::run_by;

use self::lex::{Code, Lang};
use self::manifest::Part;
use self::modules::Modules;
use self::names::listed;
use super::Files;
use crate::protocol::{Class, Content, Edit, FileMode};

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
        let is_script = Lang::of(&self.edit.path) == Some(Lang::Js);
        match text_of(&self.edit.old).filter(|text| is_script && text.contains(vitest::MARK)) {
            Some(text) => Some(Content::regular(vitest::File::new(text).with(&[]))),
            None => self.edit.old.clone(),
        }
    }

    pub fn changes_source(&self) -> bool {
        self.guard != self.edit.old
    }
}

enum Split {
    Whole(Class),
    Spliced { repro: Option<String>, guard: Option<String> },
}

/// Sorts `edits`, keeping their order. `overrides` is the user's config.
pub fn classify(
    edits: Vec<Edit>,
    base: &dyn Files,
    overrides: &dyn Fn(&str) -> Option<Class>,
) -> Vec<ClassifiedEdit> {
    let mut modules = Modules::new(&edits, base);
    let support = &support::only_for_tests(&edits, base) | &support::doctested(&edits, base);
    let mut halve = |edit: &Edit| match overrides(&edit.path) {
        Some(Class::Mixed) => split_source(edit),
        Some(class) => Split::Whole(class),
        None if support.contains(edit.path.as_str()) => Split::Whole(Class::Tests),
        None => halves(edit, base, &mut modules),
    };
    let halves: Vec<Split> = edits.iter().map(|edit| halve(&edit.clone())).collect();
    edits.into_iter().zip(halves).map(|(edit, halves)| sorted(edit, halves)).collect()
}

/// The text of a file that is there, is no symlink and is UTF-8.
pub fn text_of(content: &Option<Content>) -> Option<&str> {
    let content = content.as_ref().filter(|content| content.mode != FileMode::Symlink)?;
    std::str::from_utf8(&content.bytes).ok()
}

fn sorted(edit: Edit, halves: Split) -> ClassifiedEdit {
    let (old, new) = (edit.old.clone(), edit.new.clone());
    let rewrite = |content: Option<Content>, text: Option<String>| {
        Some(Content { bytes: text?.into_bytes().into(), mode: content?.mode })
    };
    let (class, repro, guard) = match halves {
        Split::Whole(Class::Source) => (Class::Source, old, new),
        Split::Whole(class) => (class, new, old),
        Split::Spliced { repro, guard } => (Class::Mixed, rewrite(old, repro), rewrite(new, guard)),
    };
    ClassifiedEdit { edit, class, repro, guard }
}

/// Whether the file's name says that it holds code, in a language that is known here.
pub fn is_program(path: &str) -> bool {
    Lang::of(path).is_some()
}

fn halves(edit: &Edit, base: &dyn Files, modules: &mut Modules<'_>) -> Split {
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

/// A package's module that only has a telling name: a `tests.py` that held no test before the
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
    let mentions = |word: &str| {
        old.iter().chain(&new).any(|text| memmem::find(text.as_bytes(), word.as_bytes()).is_some())
    };
    let halves = match Lang::of(&edit.path) {
        _ if !readable => None,
        Some(Lang::Rust) if mentions("test") || mentions("```") => split_rust(old, new),
        Some(Lang::Js) if mentions(vitest::MARK) => split_vitest(old, new),
        Some(Lang::Python) if mentions(">>>") => old.zip(new).and_then(split_python),
        None if names::is_prose(&edit.path) || edit.path.ends_with(".txt") => {
            let same = doctest::same_examples(old.unwrap_or_default(), new.unwrap_or_default());
            (!same).then_some(Split::Whole(Class::Tests))
        }
        _ => None,
    };
    halves.unwrap_or(Split::Whole(Class::Source))
}

/// This and the next two give `None` when no test changed.
fn split_rust(old: Option<&str>, new: Option<&str>) -> Option<Split> {
    let (old, new) = (old.map(rust::File::new), new.map(rust::File::new));
    if old.iter().chain(&new).all(rust::File::is_all_tests) {
        return Some(Split::Whole(Class::Tests));
    }
    let (Some(old), Some(new)) = (&old, &new) else {
        old.iter().chain(&new).find(|file| !file.test_spans().is_empty())?;
        let (repro, guard) = (old.map(|it| it.without_tests()), new.map(|it| it.without_tests()));
        return Some(Split::Spliced { repro, guard });
    };
    if old.tests() == new.tests() {
        return None;
    }
    let sources = [old.without_tests(), new.without_tests()];
    if Code::new(Lang::Rust, &sources[0]).same_code(&Code::new(Lang::Rust, &sources[1])) {
        return Some(Split::Whole(Class::Tests));
    }
    spliced([old.text(), new.text()], old.with_tests_of(new), new.with_tests_of(old))
}

fn split_vitest(old: Option<&str>, new: Option<&str>) -> Option<Split> {
    let [before, after] = [old, new].map(|text| vitest::File::new(text.unwrap_or_default()));
    if before.tests() == after.tests() {
        return None;
    }
    let sources = [before.with(&[]), after.with(&[])];
    if Code::new(Lang::Js, &sources[0]).same_code(&Code::new(Lang::Js, &sources[1])) {
        return Some(Split::Whole(Class::Tests));
    }
    let (repro, guard) = (before.with(&after.tests()), after.with(&before.tests()));
    Some(Split::Spliced { repro: Some(repro), guard: Some(guard) })
}

fn split_python((old, new): (&str, &str)) -> Option<Split> {
    let (old, new) = (Code::new(Lang::Python, old), Code::new(Lang::Python, new));
    if doctest::same_examples(&doctest::docstrings(&old), &doctest::docstrings(&new)) {
        return None;
    }
    if old.same_code(&new) {
        return Some(Split::Whole(Class::Tests));
    }
    spliced([old.text, new.text], doctest::splice(&old, &new), doctest::splice(&new, &old))
}

/// Splicing moves nothing when the only new doctests belong to new items.
fn spliced([old, new]: [&str; 2], repro: String, guard: String) -> Option<Split> {
    (repro != old || guard != new)
        .then_some(Split::Spliced { repro: Some(repro), guard: Some(guard) })
}
