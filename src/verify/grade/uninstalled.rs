//! Telling a package that is not installed from a name that a task's fix is to add.
//!
//! Both fail alike, so the task has to decide. An agent can add a top-level name only if the
//! report gives it, and can mend a bad import only if the source holds it.

use super::Task;
use crate::change::classify::names::split;
use crate::change::classify::{class_of_path, text_of};
use crate::ecosystem;
use crate::protocol::{self, Class, MissingKind as Kind};
use crate::util::pattern::{Pattern, matches, pattern};
use crate::util::text;

/// A line that brings in a package, or uses one by its path as Rust can.
static IMPORTS: Pattern = pattern!(
    r#"\b(?:import|from|require|use|import_module|extern crate)\b|::|^\s*(?:\S+ )?"\S+"$"#
);

/// Something that a test asked for by name, and that was not there.
pub(super) struct Missing<'a> {
    pub name: &'a str,
    kind: Kind,
}

/// Those of the `missing` things that could be installed.
pub(super) fn installable(missing: &[protocol::Missing]) -> impl Iterator<Item = Missing<'_>> {
    let things = missing.iter().filter(|missing| !missing.kind.is_identifier());
    things.map(|missing| Missing { name: &missing.name, kind: missing.kind })
}

/// A program that imports the packages that `source` imports, less those that are up to the fix.
pub(super) fn imports(source: &str, task: &Task<'_>) -> String {
    let probe = |line: &str| {
        let (name, probe) = ecosystem::import_probe(line)?;
        let import = Missing { name, kind: Kind::Package };
        (!is_in_repository(import.package(), task) && !import.is_for_the_fix(task))
            .then(|| probe + "\n")
    };
    source.lines().filter_map(probe).collect()
}

impl Missing<'_> {
    pub fn is_program(&self) -> bool {
        self.kind == Kind::Program
    }

    pub fn advice(&self) -> String {
        let name = text::one_line(self.name, 100);
        let what = match self.kind {
            Kind::Fixture => format!("No installed plugin has the fixture `{name}`."),
            _ => format!("`{name}` is not installed."),
        };
        format!("{what} Install it. If the fix is to add it, name it in the task's `report`.")
    }

    /// Whether a patch to the source could be what ends this error.
    pub fn is_for_the_fix(&self, task: &Task<'_>) -> bool {
        let name = self.package();
        let is_asked_for = has_word(task.report, name);
        let mut hidden = task.hidden.iter().filter_map(|file| text_of(&file.edit.new));
        match self.kind {
            Kind::Fixture => is_asked_for,
            Kind::Program if name == self.name && has_word(task.command, name) => false,
            Kind::Program => is_asked_for || in_source(task, |text| has_word(text, name)),
            _ if self.is_part_of_the_project(task) => true,
            _ if hidden.any(|text| imports_it(text, name)) => {
                is_asked_for && !is_declared(name, task) && !is_in_repository(name, task)
            }
            _ => {
                (is_asked_for || !is_declared(name, task))
                    && in_source(task, |text| imports_it(text, name))
            }
        }
    }

    /// The name under which it would be installed: `a` for `a.b` and `a/b`, and `@a/b` for `@a/b/c`.
    fn package(&self) -> &str {
        let name = self.name;
        let is_address = name.split_once('/').is_some_and(|(host, _)| host.contains('.'));
        match self.kind {
            Kind::Program => split(name).1,
            _ if is_address => name,
            _ if name.starts_with('@') => {
                name.match_indices('/').nth(1).map_or(name, |(end, _)| &name[..end])
            }
            _ => name.split(['.', '/']).next().unwrap_or(name),
        }
    }

    /// Whether it is a module inside one of the repository's own packages.
    fn is_part_of_the_project(&self, task: &Task<'_>) -> bool {
        let is_below = |own: &str| {
            self.name.strip_prefix(own).is_some_and(|rest| rest.starts_with(['.', '/']))
        };
        let names_it = |manifest: String| {
            let json: Option<serde_json::Value> = serde_json::from_str(&manifest).ok();
            json.is_some_and(|json| json["name"].as_str().is_some_and(is_below))
                || manifest.lines().filter_map(|line| line.strip_prefix("module ")).any(is_below)
        };
        is_below(self.package()) && is_in_repository(self.package(), task)
            || manifests(task).any(names_it)
    }
}

pub(super) fn has_word(text: &str, word: &str) -> bool {
    let joins = |c: char| c.is_alphanumeric() || c == '_';
    !word.is_empty()
        && text.match_indices(word).any(|(at, _)| {
            !text[..at].ends_with(joins) && !text[at + word.len()..].starts_with(joins)
        })
}

fn imports_it(source: &str, name: &str) -> bool {
    source.lines().any(|line| has_word(line, name) && matches(&IMPORTS, line))
}

fn in_source(task: &Task<'_>, holds: impl Fn(&str) -> bool) -> bool {
    let is_source = |path: &&str| {
        class_of_path(path) == Class::Source && !crate::change::classify::names::is_prose(path)
    };
    let mut files = task.base.paths().into_iter().filter(is_source);
    files.any(|path| {
        task.base.read(path).is_some_and(|bytes| holds(&String::from_utf8_lossy(&bytes)))
    })
}

/// Whether a folder or a Python module has this name. Rust and JavaScript reach their own files by
/// relative paths, so that a file of theirs may share its name with a package.
fn is_in_repository(name: &str, task: &Task<'_>) -> bool {
    let is_it = |part: &str| part.strip_suffix(".py").unwrap_or(part) == name;
    task.base.paths().iter().any(|path| path.split('/').any(is_it))
}

fn manifests<'a>(task: &'a Task<'_>) -> impl Iterator<Item = String> + 'a {
    let files = task.base.paths().into_iter().filter(|path| ecosystem::lists_requirements(path));
    files.filter_map(|path| Some(String::from_utf8_lossy(&task.base.read(path)?).into_owned()))
}

/// Whether a manifest lists a package of this name, as `PyYAML` is the package of `yaml`.
fn is_declared(name: &str, task: &Task<'_>) -> bool {
    let plain = |text: &str| text.to_lowercase().replace('_', "-");
    let spellings = ["", "py", "python-"].map(|start| format!("{start}{}", plain(name)));
    manifests(task).any(|manifest| {
        let manifest = plain(&manifest);
        let mut words = manifest.split(|c: char| !c.is_alphanumeric() && !"-.@/".contains(c));
        words.any(|word| spellings.iter().any(|name| name == word))
    })
}
