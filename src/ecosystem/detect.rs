//! Finds a repository's test command with no configuration. See `docs/reference/runners.md`.
//!
//! Each ecosystem is asked for a suite in the root, and in the folders above the changed files. Of
//! several suites, those that the change touches are joined into one command. Their lint, format
//! and type checks, and the tests of the projects that depend on them, become other checks.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::data::Data;
use super::{REGISTRY, all, dependants, ecosystems};
use crate::protocol::Files;
use crate::util::text::{base_name, words::listed};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Detected {
    /// For `sh -c`.
    pub command: String,
    /// Where to run it, relative to the repository root.
    pub dir: String,
    /// The files that it was read from, such as `package.json`.
    pub origin: String,
}

/// A project's tests, and the other checks that a change to it must pass, by name.
#[derive(Debug, Default)]
pub struct Gate {
    pub tests: Detected,
    pub checks: BTreeMap<String, Detected>,
}

/// The test command of the root project, or else of the outermost project above `near`.
///
/// `files` is the base: a patch must not choose how it is tested. `on_disk` says where an ignored
/// path such as `.venv` is. `near` holds relative folders: where the user stands, then where
/// files changed. `on_path` says whether a program is installed.
pub fn tests(
    files: &dyn Files,
    on_disk: &dyn Fn(&str) -> PathBuf,
    near: &[&str],
    on_path: &dyn Fn(&str) -> bool,
) -> Option<Gate> {
    let paths = files.paths();
    let folder = |dir| Folder { files, paths: &paths, on_disk, dir, on_path };
    let mut projects = folder("").projects(false);
    let mut seen = BTreeSet::new();
    let above = near.iter().flat_map(|near| folders_down_to(near));
    for dir in above.filter(|dir| seen.insert(*dir)) {
        for project in folder(dir).projects(false) {
            let nested = projects.iter().any(|outer| outer.covers(&project));
            // A project that is kept as test data or as an example is not the one to test.
            if !nested && (projects.is_empty() || !is_sample(dir)) {
                projects.push(project);
            }
        }
    }
    if projects.is_empty() {
        projects
            .extend([""].into_iter().chain(seen).find_map(|dir| folder(dir).projects(true).pop()));
    }
    if projects.is_empty() {
        // The change names no project, but there may be only one.
        let tops = paths.iter().filter_map(|path| Some(path.split_once('/')?.0));
        let tops: BTreeSet<_> = tops.filter(|dir| !is_sample(dir)).collect();
        projects.extend(tops.into_iter().flat_map(|dir| folder(dir).projects(false)));
        projects.truncate(usize::from(projects.len() == 1));
    }
    let projects = relevant(projects, &paths, near);
    let mut gate = Gate { tests: combine(&projects)?, checks: BTreeMap::new() };
    for dir in BTreeSet::from_iter(projects.iter().map(|project| project.dir).chain([""])) {
        let own = projects.iter().filter(|project| project.dir == dir);
        let tests =
            own.map(|project| project.suite.command.as_str()).next_back().unwrap_or_default();
        for (name, command) in REGISTRY.iter().flat_map(|it| it.gate(&folder(dir), tests)) {
            gate.add(
                &name,
                Detected {
                    command,
                    dir: dir.to_owned(),
                    origin: "the project's scripts".to_owned(),
                },
            );
        }
    }
    let markers = paths.iter().filter(|path| all().files.markers.contains(base_name(path)));
    let tops = BTreeSet::from_iter(markers.map(|path| path.rsplit_once('/').map_or("", |it| it.0)));
    let others =
        tops.into_iter().filter(|dir| !is_sample(dir)).flat_map(|dir| folder(dir).projects(false));
    for project in dependants::of(&projects, others.collect(), &folder("")) {
        gate.add(&format!("{}-tests", project.ecosystem.name), combine(&[project])?);
    }
    Some(gate)
}

impl Gate {
    /// Adds a check under a name that holds its folder, and that no other has.
    pub fn add(&mut self, name: &str, check: Detected) {
        let name =
            if check.dir.is_empty() { name.to_owned() } else { format!("{}:{name}", check.dir) };
        let name = name.replace(|c: char| !c.is_alphanumeric() && !"-_:.".contains(c), ".");
        let mut names =
            [name.clone()].into_iter().chain((2..).map(|number| format!("{name}.{number}")));
        let is_free =
            |name: &String| !self.checks.contains_key(name) && !listed("tests acceptance", name);
        self.checks.extend(names.find(is_free).map(|name| (name, check)));
    }
}

/// The tests that an ecosystem found in a folder.
pub(super) struct Suite {
    /// The file that shows the project to be there.
    pub origin: String,
    pub command: String,
    /// Whether what the command needs seems to be installed.
    pub ready: bool,
    /// Whether the command also tests this ecosystem's projects in the folders below.
    pub descends: bool,
}

impl Suite {
    pub fn new(origin: &str, command: impl Into<String>, ready: bool) -> Self {
        Self { origin: origin.to_owned(), command: command.into(), ready, descends: true }
    }
}

pub(super) struct Project<'a> {
    pub ecosystem: &'static Data,
    pub dir: &'a str,
    suite: Suite,
}

impl<'a> Project<'a> {
    fn is_above(&self, inner: &Self) -> bool {
        self.ecosystem.name == inner.ecosystem.name && within(inner.dir, self.dir)
    }

    fn covers(&self, inner: &Self) -> bool {
        self.suite.descends && self.is_above(inner)
    }

    /// Whether it is certain that this project's tests include those of `inner`.
    pub fn surely_covers(&self, inner: &Self, root: &Folder<'a, '_>) -> bool {
        let below = inner.dir.get(self.dir.len()..).unwrap_or_default().trim_start_matches('/');
        let mut own = ecosystems().filter(|(_, data)| data.name == self.ecosystem.name);
        self.covers(inner) && !own.any(|(it, _)| it.may_miss(&root.at(self.dir), below))
    }
}

/// A folder that may hold a project.
pub(super) struct Folder<'a, 'b> {
    files: &'b dyn Files,
    paths: &'b [&'a str],
    on_disk: &'b dyn Fn(&str) -> PathBuf,
    pub dir: &'a str,
    on_path: &'b dyn Fn(&str) -> bool,
}

impl<'a> Folder<'a, '_> {
    pub fn has(&self, name: &str) -> bool {
        self.paths.binary_search(&join(self.dir, name).as_str()).is_ok()
    }

    pub fn text(&self, name: &str) -> Option<String> {
        crate::util::text::decode(&self.files.read(&join(self.dir, name))?).ok()
    }

    /// Every file below, relative to this folder.
    pub fn contents(&self) -> impl Iterator<Item = &'a str> {
        below(self.paths, self.dir)
    }

    pub fn at(&self, dir: &'a str) -> Self {
        Self { dir, ..*self }
    }

    /// This folder and each above it, nearest first, with the way up to it: ``, `../`, `../../`.
    pub fn upwards(&self) -> impl Iterator<Item = (Self, String)> {
        let dirs: Vec<_> = [""].into_iter().chain(folders_down_to(self.dir)).collect();
        let steps = dirs.into_iter().rev().enumerate();
        steps.map(|(steps, dir)| (self.at(dir), "../".repeat(steps)))
    }

    pub fn on_disk(&self, name: &str) -> PathBuf {
        (self.on_disk)(&join(self.dir, name))
    }

    pub fn is_installed(&self, program: &str) -> bool {
        (self.on_path)(program)
    }

    /// The files here that mark a project of this ecosystem, in the order of its data.
    pub fn markers(&self, ecosystem: &str) -> impl Iterator<Item = &'a str> {
        let own = ecosystems().filter(move |(_, data)| data.name == ecosystem);
        own.flat_map(|(_, data)| data.files.markers.iter()).filter(|marker| self.has(marker))
    }

    /// Whether `path` has an extension of this ecosystem.
    pub fn is_source(&self, ecosystem: &str, path: &str) -> bool {
        let extension = path.rsplit_once('.').map_or("", |(_, extension)| extension);
        ecosystems()
            .any(|(_, data)| data.name == ecosystem && data.files.extensions.contains(extension))
    }

    fn projects(&self, last_resort: bool) -> Vec<Project<'a>> {
        let asked = ecosystems().filter(|(_, data)| data.last_resort == last_resort);
        let found = asked.filter_map(|(ecosystem, data)| {
            Some(Project { ecosystem: data, dir: self.dir, suite: ecosystem.suite(self)? })
        });
        found.collect()
    }
}

/// Of several projects, keeps those whose language is in the folders that changed. When the folders
/// do not tell, it keeps all that can run.
fn relevant<'a>(mut projects: Vec<Project<'a>>, paths: &[&str], near: &[&str]) -> Vec<Project<'a>> {
    if projects.len() < 2 {
        return projects;
    }
    let mut touched = vec![false; projects.len()];
    let mut unexplained = near.len() < 2;
    for dir in near.iter().skip(usize::from(near.len() > 1)).collect::<BTreeSet<_>>() {
        let names = below(paths, dir).filter(|name| !name.contains('/'));
        let extensions: BTreeSet<_> =
            names.filter_map(|name| Some(name.rsplit_once('.')?.1)).collect();
        let owns = |project: &Project<'_>| {
            let mut own = project.ecosystem.files.extensions.iter();
            within(dir, project.dir) && own.any(|extension| extensions.contains(extension))
        };
        unexplained |= !projects.iter().any(owns);
        for (project, touched) in projects.iter().zip(&mut touched) {
            let is_inner =
                |other: &Project<'_>| other.dir != project.dir && project.is_above(other);
            *touched |=
                owns(project) && !projects.iter().any(|other| owns(other) && is_inner(other));
        }
    }
    let none_can_run =
        !touched.contains(&true) && projects.iter().all(|project| !project.suite.ready);
    let mut touched = touched.into_iter();
    projects.retain(|project| {
        touched.next().unwrap_or(false) || none_can_run || (unexplained && project.suite.ready)
    });
    projects
}

fn combine(projects: &[Project<'_>]) -> Option<Detected> {
    let origins = projects.iter().map(|project| join(project.dir, &project.suite.origin));
    let origin = origins.collect::<Vec<_>>().join(", ");
    let from_root = |Project { dir, suite, .. }: &Project<'_>| match *dir {
        "" => suite.command.clone(),
        dir => format!("(cd {} && {})", quote(&format!("./{dir}")), suite.command),
    };
    let (command, dir) = match projects {
        [] => return None,
        [only] => (only.suite.command.clone(), only.dir),
        several => (run_each(several.iter().map(from_root)), ""),
    };
    Some(Detected { command, dir: dir.to_owned(), origin })
}

/// Makes one command that runs all of `commands`, even after one has failed.
pub(super) fn run_each(commands: impl IntoIterator<Item = String>) -> String {
    let steps = commands.into_iter().map(|command| command + " || failed=$?; ");
    steps.collect::<String>() + "exit ${failed:-0}"
}

/// Gives `a`, `a/b` and `a/b/c` for `a/b/c`.
pub(super) fn folders_down_to(dir: &str) -> impl Iterator<Item = &str> {
    let ends = dir.match_indices('/').map(|(at, _)| at).chain([dir.len()]);
    ends.map(|end| &dir[..end]).filter(|dir| !dir.is_empty() && *dir != ".")
}

fn below<'a>(paths: &[&'a str], dir: &str) -> impl Iterator<Item = &'a str> {
    let prefix = join(dir, "");
    let start = paths.partition_point(|path| *path < prefix.as_str());
    paths[start..].iter().map_while(move |path| path.strip_prefix(&prefix))
}

pub(super) fn within(dir: &str, outer: &str) -> bool {
    Path::new(dir).starts_with(outer)
}

fn is_sample(dir: &str) -> bool {
    const NAMES: &str = "test tests testdata fixtures __fixtures__ example examples docs vendor \
        third_party fuzz";
    let is_listed = |part| NAMES.split(' ').any(|name| name == part);
    dir.split('/').any(|part| is_listed(part) || all().files.dependency_folders.contains(part))
}

pub(super) fn join(dir: &str, name: &str) -> String {
    match dir.trim_end_matches('/') {
        "" | "." => name.to_owned(),
        dir => format!("{dir}/{name}"),
    }
}

pub(super) fn quote(word: &str) -> String {
    shlex::try_quote(word).map(Into::into).unwrap_or_default()
}
