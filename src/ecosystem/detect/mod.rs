//! Finds a repository's test command, so that no configuration is needed. See `docs/runners.md`.

mod node;
mod python;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::Path;

use crate::change::Files;
use crate::change::classify::names::MAKEFILES;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Detected {
    /// For `sh -c`.
    pub command: String,
    /// Where to run it, relative to the repository root.
    pub dir: String,
    /// The files that it was read from, such as `package.json`.
    pub origin: String,
}

/// The test command of the root project, or else of the outermost project above `near`.
///
/// `files` is the base: a patch must not choose how it is tested. `root` is on disk, where ignored
/// things such as `.venv` are. `near` holds relative folders: where the user stands, then where
/// files changed. `on_path` says whether a program is installed.
pub fn tests(
    files: &dyn Files,
    root: &Path,
    near: &[&str],
    on_path: &dyn Fn(&str) -> bool,
) -> Option<Detected> {
    let paths = files.paths();
    let folder = |dir| Folder { files, paths: &paths, root, dir, on_path };
    let mut suites = folder("").suites();
    let mut seen = BTreeSet::new();
    let above = near.iter().flat_map(|near| folders_down_to(near));
    for dir in above.filter(|dir| seen.insert(*dir)) {
        for suite in folder(dir).suites() {
            let nested = suites.iter().any(|outer| outer.covers(&suite));
            // A project that is kept as test data or as an example is not the one to test.
            if !nested && (suites.is_empty() || !is_sample(dir)) {
                suites.push(suite);
            }
        }
    }
    if suites.is_empty() {
        suites.extend([""].into_iter().chain(seen).find_map(|dir| folder(dir).make()));
    }
    if suites.is_empty() {
        // The change names no project, but there may be only one.
        let tops: BTreeSet<_> = paths.iter().filter_map(|p| Some(p.split_once('/')?.0)).collect();
        suites.extend(
            tops.into_iter().filter(|dir| !is_sample(dir)).flat_map(|dir| folder(dir).suites()),
        );
        suites.truncate(usize::from(suites.len() == 1));
    }
    combine(relevant(suites, &paths, near))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Cargo,
    Go,
    Python,
    Node,
    Make,
}

impl Kind {
    fn of(path: &str) -> Option<Self> {
        match path.rsplit_once('.')?.1 {
            "rs" => Some(Self::Cargo),
            "go" => Some(Self::Go),
            "py" | "pyx" => Some(Self::Python),
            "js" | "jsx" | "cjs" | "mjs" | "ts" | "tsx" | "cts" | "mts" | "vue" | "svelte" => {
                Some(Self::Node)
            }
            _ => None,
        }
    }
}

/// One project's tests.
struct Suite<'a> {
    kind: Kind,
    dir: &'a str,
    command: String,
    origin: String,
    /// Whether the command also tests projects of its kind in the folders below.
    descends: bool,
    /// Whether what the command needs seems to be installed.
    ready: bool,
}

impl Suite<'_> {
    fn covers(&self, inner: &Self) -> bool {
        self.kind == inner.kind && self.descends && within(inner.dir, self.dir)
    }
}

/// A folder that may hold a project.
struct Folder<'a, 'b> {
    files: &'b dyn Files,
    paths: &'b [&'a str],
    root: &'b Path,
    dir: &'a str,
    on_path: &'b dyn Fn(&str) -> bool,
}

impl<'a> Folder<'a, '_> {
    fn has(&self, name: &str) -> bool {
        self.paths.binary_search(&join(self.dir, name).as_str()).is_ok()
    }

    fn text(&self, name: &str) -> Option<String> {
        crate::util::text::decode(&self.files.read(&join(self.dir, name))?).ok()
    }

    /// Every file below, relative to this folder.
    fn contents(&self) -> impl Iterator<Item = &'a str> {
        below(self.paths, self.dir)
    }

    /// This folder and each above it, nearest first, with the way up to it: ``, `../`, `../../`.
    fn upwards(&self) -> impl Iterator<Item = (Self, String)> {
        let dirs: Vec<_> = [""].into_iter().chain(folders_down_to(self.dir)).collect();
        let steps = dirs.into_iter().rev().enumerate();
        steps.map(|(steps, dir)| (Self { dir, ..*self }, "../".repeat(steps)))
    }

    fn on_disk(&self, name: &str) -> std::path::PathBuf {
        self.root.join(self.dir).join(name)
    }

    fn suite(&self, kind: Kind, origin: &str, command: String, ready: bool) -> Suite<'a> {
        let origin = join(self.dir, origin);
        Suite { kind, dir: self.dir, command, origin, descends: true, ready }
    }

    fn suites(&self) -> Vec<Suite<'a>> {
        [self.cargo(), self.go(), python::suite(self), node::suite(self)]
            .into_iter()
            .flatten()
            .collect()
    }

    fn cargo(&self) -> Option<Suite<'a>> {
        let manifest: toml::Table = self.text("Cargo.toml")?.parse().unwrap_or_default();
        // Without the flag, a root package or `default-members` leaves the other members out.
        let workspace = manifest.contains_key("workspace");
        let command = if workspace { "cargo test --workspace" } else { "cargo test" };
        let suite = self.suite(Kind::Cargo, "Cargo.toml", command.into(), (self.on_path)("cargo"));
        Some(Suite { descends: workspace, ..suite })
    }

    fn go(&self) -> Option<Suite<'a>> {
        let ready = (self.on_path)("go");
        if let Some(work) = self.text("go.work") {
            // `./...` stops at a module's edge, so each is named.
            let lines = work.lines().filter(|line| !line.contains("=>"));
            let words = lines.flat_map(|line| line.split("//").next()?.split_whitespace().last());
            let patterns: Vec<_> = (words.map(|word| word.trim_matches('"')))
                .filter(|module| self.has(&join(module.trim_start_matches("./"), "go.mod")))
                .map(|module| match module.trim_start_matches("./").trim_end_matches('/') {
                    "" | "." => "./...".to_owned(),
                    module => quote(&format!("./{module}/...")),
                })
                .collect();
            if !patterns.is_empty() {
                let command = format!("go test {}", patterns.join(" "));
                return Some(self.suite(Kind::Go, "go.work", command, ready));
            }
        }
        let suite = || self.suite(Kind::Go, "go.mod", "go test ./...".into(), ready);
        self.has("go.mod").then(|| Suite { descends: false, ..suite() })
    }

    fn make(&self) -> Option<Suite<'a>> {
        let (name, text) = MAKEFILES.into_iter().find_map(|name| Some((name, self.text(name)?)))?;
        let rules = text.lines().filter(|line| !line.starts_with(['\t', '#']));
        let targets: Vec<_> = (rules.filter_map(|line| line.split_once(':')))
            .filter(|(targets, rest)| !targets.contains('=') && !rest.starts_with('='))
            .flat_map(|(targets, _)| targets.split_whitespace())
            .collect();
        let target = ["test", "tests", "check"].into_iter().find(|name| targets.contains(name))?;
        Some(self.suite(Kind::Make, name, format!("make {target}"), (self.on_path)("make")))
    }
}

/// Of several suites, those whose language is in the folders that changed. When the folders do not
/// tell, all that can run.
fn relevant<'a>(mut suites: Vec<Suite<'a>>, paths: &[&str], near: &[&str]) -> Vec<Suite<'a>> {
    if suites.len() < 2 {
        return suites;
    }
    let mut touched = vec![false; suites.len()];
    let mut unexplained = near.len() < 2;
    for dir in near.iter().skip(usize::from(near.len() > 1)).collect::<BTreeSet<_>>() {
        let names = below(paths, dir).filter(|name| !name.contains('/'));
        let kinds: Vec<_> = names.filter_map(Kind::of).collect();
        let owns = |suite: &Suite<'_>| kinds.contains(&suite.kind) && within(dir, suite.dir);
        unexplained |= !suites.iter().any(owns);
        for (suite, touched) in suites.iter().zip(&mut touched) {
            let inner =
                |other: &Suite<'_>| other.kind == suite.kind && other.dir.len() > suite.dir.len();
            *touched |= owns(suite) && !suites.iter().any(|other| owns(other) && inner(other));
        }
    }
    let none_can_run = !touched.contains(&true) && suites.iter().all(|suite| !suite.ready);
    let mut touched = touched.into_iter();
    suites.retain(|suite| {
        touched.next().unwrap_or(false) || none_can_run || (unexplained && suite.ready)
    });
    suites
}

/// One command that runs every suite, even after one has failed.
fn combine(suites: Vec<Suite<'_>>) -> Option<Detected> {
    let origin = suites.iter().map(|suite| suite.origin.as_str()).collect::<Vec<_>>().join(", ");
    if let [only] = suites.as_slice() {
        return Some(Detected { command: only.command.clone(), dir: only.dir.to_owned(), origin });
    }
    suites.first()?;
    let steps = suites.iter().map(|suite| match suite.dir {
        "" => format!("{} || failed=$?; ", suite.command),
        dir => format!("(cd {} && {}) || failed=$?; ", quote(&format!("./{dir}")), suite.command),
    });
    let command = format!("{}exit ${{failed:-0}}", steps.collect::<String>());
    Some(Detected { command, dir: String::new(), origin })
}

/// `a`, `a/b` and `a/b/c` for `a/b/c`.
fn folders_down_to(dir: &str) -> impl Iterator<Item = &str> {
    let ends = dir.match_indices('/').map(|(at, _)| at).chain([dir.len()]);
    ends.map(|end| &dir[..end]).filter(|dir| !dir.is_empty() && *dir != ".")
}

fn below<'a>(paths: &[&'a str], dir: &str) -> impl Iterator<Item = &'a str> {
    let prefix = join(dir, "");
    let start = paths.partition_point(|path| *path < prefix.as_str());
    paths[start..].iter().map_while(move |path| path.strip_prefix(&prefix))
}

fn within(dir: &str, outer: &str) -> bool {
    Path::new(dir).starts_with(outer)
}

fn is_sample(dir: &str) -> bool {
    const NAMES: [&str; 12] = [
        "test",
        "tests",
        "testdata",
        "fixtures",
        "__fixtures__",
        "example",
        "examples",
        "docs",
        "vendor",
        "third_party",
        "node_modules",
        "fuzz",
    ];
    dir.split('/').any(|part| NAMES.contains(&part))
}

fn join(dir: &str, name: &str) -> String {
    match dir.trim_end_matches('/') {
        "" | "." => name.to_owned(),
        dir => format!("{dir}/{name}"),
    }
}

fn quote(word: &str) -> String {
    shlex::try_quote(word).map(Into::into).unwrap_or_default()
}
