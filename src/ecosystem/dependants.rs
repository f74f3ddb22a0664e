//! Finds the projects of a repository that depend on those which a change touches.
//!
//! One project depends on another if its manifests or its imports name that one's package, or a
//! path that leads into its folder. A project that is tested needlessly costs only time.

use std::collections::HashSet;

use super::all;
use super::detect::{Folder, Project, join, within};
use crate::util::pattern::{Pattern, groups, pattern};
use crate::util::text::words::listed;
use crate::util::text::{self, base_name};

/// How many of a project's files of code are read for imports.
const SAMPLE: usize = 200;

static PACKAGE: Pattern =
    pattern!(r#"(?m)(?:^|[{,.])\s*"?name"?\s*[=:]\s*['"]?([\x21-\x7e&&[^'",]]+)|^module (\S+)"#);
static IMPORT: Pattern =
    pattern!(r"(?-u:\b)(?:import|from|require|require_relative|use|path)(?-u:\b)");

/// Those of `others` that depend on one of `changed`, directly or through each other.
pub(super) fn of<'a>(
    changed: &[Project<'a>],
    others: Vec<Project<'a>>,
    root: &Folder<'a, '_>,
) -> Vec<Project<'a>> {
    let mut untested: Vec<Project<'a>> = Vec::new();
    for project in others {
        let is_same =
            |it: &Project<'a>| it.dir == project.dir && it.ecosystem.name == project.ecosystem.name;
        if !changed
            .iter()
            .chain(&untested)
            .any(|it| is_same(it) || it.surely_covers(&project, root))
        {
            untested.push(project);
        }
    }
    let mut untested =
        Vec::from_iter(untested.into_iter().map(|it| (mentions(&it, changed, root), it)));
    let mut pending = Vec::from_iter(
        changed.iter().filter(|_| !untested.is_empty()).map(|it| Needed::new(it, root)),
    );
    let mut found = Vec::new();
    while let Some(needed) = pending.pop() {
        for (_, project) in
            untested.extract_if(.., |(words, project)| needed.is_among(words, project))
        {
            pending.push(Needed::new(&project, root));
            found.push(project);
        }
    }
    found
}

/// The ways in which another project can name this one.
struct Needed<'a> {
    dir: &'a str,
    ecosystem: &'static str,
    names: Vec<String>,
}

impl<'a> Needed<'a> {
    fn new(project: &Project<'a>, root: &Folder<'a, '_>) -> Self {
        let (folder, ecosystem) = (root.at(project.dir), project.ecosystem.name.as_str());
        let manifests = folder.markers(ecosystem).filter_map(|name| folder.text(name));
        let packages = manifests.filter_map(|text| Some(groups::<2>(&PACKAGE, &text)?.concat()));
        // Python imports a package by its folder or its file, whatever its manifest calls it.
        let modules = folder.contents().filter_map(|path| {
            let path = path.strip_prefix("src/").unwrap_or(path);
            let module = path.strip_suffix("/__init__.py").or(path.strip_suffix(".py"))?;
            (!module.contains('/') && !listed("setup conftest tests test noxfile", module))
                .then(|| module.to_owned())
        });
        Self {
            dir: project.dir,
            ecosystem,
            names: packages.chain(modules).map(|name| plain(&name)).collect(),
        }
    }

    fn is_among(&self, words: &HashSet<String>, project: &Project<'_>) -> bool {
        let leads_here =
            |word: &String| word.strip_prefix("../").is_some_and(|path| within(path, self.dir));
        project.ecosystem.name == self.ecosystem
            && self.names.iter().any(|name| words.contains(name))
            || words.iter().any(leads_here)
    }
}

/// The names in a project's manifests and imports. A path that leads out of the project is given
/// from the repository's root, behind `../`.
fn mentions<'a>(
    project: &Project<'a>,
    changed: &[Project<'_>],
    root: &Folder<'a, '_>,
) -> HashSet<String> {
    let folder = root.at(project.dir);
    let is_own = |path: &&str| {
        !changed
            .iter()
            .any(|it| !within(project.dir, it.dir) && within(&join(project.dir, path), it.dir))
    };
    let is_manifest = |path: &str| {
        all().files.markers.contains(base_name(path)) || super::lists_requirements(path)
    };
    let files = || folder.contents().filter(is_own);
    let code = files().filter(|path| folder.is_source(&project.ecosystem.name, path)).take(SAMPLE);
    let mut found = HashSet::new();
    for path in files().filter(|path| is_manifest(path)).chain(code) {
        let text = folder.text(path).unwrap_or_default();
        let lines = text.lines().filter(|line| is_manifest(path) || IMPORT.is_match(line));
        for word in lines
            .flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !"@_-./".contains(c)))
        {
            if word.starts_with("..") && !word.starts_with("...") {
                let leads_to = text::joined_path(&join(project.dir, path), &format!("../{word}"));
                found.extend((!within(&leads_to, project.dir)).then(|| format!("../{leads_to}")));
            } else {
                found.extend([plain(word), plain(word.split(['.', '/']).next().unwrap_or(word))]);
            }
        }
    }
    found
}

fn plain(name: &str) -> String {
    name.to_lowercase().replace('-', "_")
}
