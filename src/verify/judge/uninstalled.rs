//! Telling a package that is not installed from a name that a task's fix is to add.
//!
//! Both fail alike, so the task has to decide. An agent can add a top-level name only if the
//! report gives it, and can mend a bad import only if the source holds it.

use super::grade::Task;
use crate::change::classify::names::{listed, split};
use crate::change::classify::{class_of_path, text_of};
use crate::protocol::Class;
use crate::util::pattern::{Pattern, groups, matches, pattern};
use crate::util::text;

/// How Python, Node, Vite, Rust, Go, Ruby and Perl say that they cannot find a package.
static NO_PACKAGE: Pattern = pattern!(
    r"ModuleNotFoundError: No module named '([\w.]+)'",
    r"|Cannot find (?:module|package) '(@?\w[^'\s:]*)'",
    r#"|Failed to (?:resolve import "|load url )(@?\w[^"\s:]*)"#,
    r"|(?:undeclared crate or module|unlinked crate|can't find crate for|missing crate) `(\w+)`",
    r#"|(?:no required module provides|cannot find module providing|cannot find) package "?([\w./-]*\w)"#,
    r"|cannot load such file -- (\w\S*)|Can't locate (\w\S*)\.pm in @INC",
);
static NO_FIXTURE: Pattern = pattern!(r"fixture '(\w+)' not found");
static NO_PROGRAM: Pattern =
    pattern!(r"(?m)^\S+: (?:line )?(?:\d+: )?(?:exec: )?([^\s:]+): (?:command )?not found$");
/// A line that brings in a package, or uses one by its path as Rust can.
static IMPORTS: Pattern = pattern!(
    r#"\b(?:import|from|require|use|import_module|extern crate)\b|::|^\s*(?:\S+ )?"\S+"$"#
);
static PYTHON_IMPORT: Pattern =
    pattern!(r"^(?:import (\w+)[\w.]*(?: as \w+)?\s*$|from (\w+)\S* import )");
static SCRIPT_IMPORT: Pattern = pattern!(r#"^(?:import|\}) (?:.*from )?['"](@?\w[^'"]*)['"]"#);
static SCRIPT_REQUIRE: Pattern = pattern!(r#"^(?:\S.*\b)?require\(['"](@?\w[^'"]*)['"]\)"#);

const MANIFESTS: &str = "package.json pyproject.toml setup.cfg setup.py Pipfile tox.ini \
    environment.yml Cargo.toml go.mod Gemfile cpanfile";
/// Bounds the work on an output that names missing things without end.
const MOST_NAMES: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Package,
    Fixture,
    Program,
}

/// Something that a test asked for by name, and that was not there.
pub(super) struct Missing<'a> {
    pub name: &'a str,
    kind: Kind,
}

pub(super) fn missing(output: &str) -> Vec<Missing<'_>> {
    let patterns =
        [(&NO_PACKAGE, Kind::Package), (&NO_FIXTURE, Kind::Fixture), (&NO_PROGRAM, Kind::Program)];
    let found = patterns.into_iter().flat_map(|(pattern, kind)| {
        let matched = pattern.captures_iter(output);
        let names = matched.filter_map(|found| found.iter().skip(1).flatten().next());
        names.map(move |name| Missing { name: name.as_str(), kind })
    });
    found.take(MOST_NAMES).collect()
}

/// A program that imports the packages that `source` imports, less those that are up to the fix.
pub(super) fn imports(source: &str, task: &Task<'_>) -> String {
    let probe = |line: &str| {
        let (name, probe) = if let Some(names) = groups::<2>(&PYTHON_IMPORT, line) {
            let name = names.concat();
            (name.clone(), format!("import {name}\n"))
        } else if let Some([name]) = groups(&SCRIPT_REQUIRE, line) {
            (name.to_owned(), format!("require('{name}');\n"))
        } else {
            let [name] = groups(&SCRIPT_IMPORT, line).filter(|_| !line.contains("import type "))?;
            (name.to_owned(), format!("import '{name}';\n"))
        };
        let import = Missing { name: &name, kind: Kind::Package };
        (!is_in_repository(import.package(), task) && !import.is_for_the_fix(task)).then_some(probe)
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
            Kind::Package | Kind::Program => format!("`{name}` is not installed."),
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
            Kind::Package if self.is_part_of_the_project(task) => true,
            Kind::Package if hidden.any(|text| imports_it(text, name)) => {
                is_asked_for && !is_declared(name, task) && !is_in_repository(name, task)
            }
            Kind::Package => {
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
                || manifest.lines().filter_map(|it| it.strip_prefix("module ")).any(is_below)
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
    files.any(|path| task.base.read(path).is_some_and(|it| holds(&String::from_utf8_lossy(&it))))
}

/// Whether a folder or a Python module has this name. Rust and JavaScript reach their own files by
/// relative paths, so that a file of theirs may share its name with a package.
fn is_in_repository(name: &str, task: &Task<'_>) -> bool {
    let is_it = |part: &str| part.strip_suffix(".py").unwrap_or(part) == name;
    task.base.paths().iter().any(|path| path.split('/').any(is_it))
}

fn manifests<'a>(task: &'a Task<'_>) -> impl Iterator<Item = String> + 'a {
    let is_manifest = |path: &&str| {
        listed(MANIFESTS, split(path).1) || path.contains("requirements") && path.ends_with(".txt")
    };
    let files = task.base.paths().into_iter().filter(is_manifest);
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
