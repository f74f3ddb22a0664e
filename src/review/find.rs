//! Finds the run that a person means by `last`, by an id or by a path.
//!
//! The store holds the runs of every repository. Inside a repository, `last` is that repository's
//! newest run, so that a decision never lands on another project's patch.

use std::path::{Path, PathBuf};

use color_eyre::eyre::{Result, eyre};

use crate::change::workspace::Repo;
use crate::dossier::{Dossier, Lines, Origin, Stage, Store};
use crate::protocol::RunKind;
use crate::util::text;

const NO_RUNS: &str = "there are no runs yet; try `patch-desk demo` or `patch-desk verify`";

/// The run that `name` means in the current folder.
pub fn find(store: &Store, name: &str) -> Result<Dossier> {
    find_from(store, name, None)
}

/// As [`find`]. Outside any repository, `last` prefers the runs of `repo`.
pub fn find_from(store: &Store, name: &str, repo: Option<&Path>) -> Result<Dossier> {
    if name != "last" {
        return store.find(name);
    }
    let (runs, here) = (store.list()?, Place::current());
    let named = repo.filter(|_| !here.is_git).map(Place::of);
    let own = named.iter().chain([&here]).find_map(|place| place.runs(&runs).next());
    let mut all = runs.iter().filter(|run| !matches!(run.origin(), Origin::NotStarted));
    if !here.is_git {
        return own.or_else(|| all.next()).cloned().ok_or_else(|| eyre!(NO_RUNS));
    }
    // Demos and trials await no `apply` to anybody's files, so they are safe to mean from anywhere.
    let is_practice = |run: &&Dossier| {
        matches!(run.origin(), Origin::Known { kind: RunKind::Demo | RunKind::Trial, .. })
    };
    own.or_else(|| all.clone().find(is_practice)).cloned().ok_or_else(|| match all.next() {
        None => eyre!(NO_RUNS),
        Some(other) => eyre!(
            "this repository has no runs, and `last` means only its own; name another \
             repository's run by its id, such as {} (`patch-desk list` shows them)",
            other.id()
        ),
    })
}

/// The newest run that awaits a decision: this repository's, if it has any runs.
pub fn next_to_review(store: &Store) -> Result<Dossier> {
    let (runs, here) = (store.list()?, Place::current());
    let own = Vec::from_iter(here.runs(&runs).cloned());
    let waiting = awaiting(if own.is_empty() { runs } else { own }).next();
    waiting.map_or_else(|| find(store, "last"), Ok)
}

/// Those of `runs` that wait for a decision. They must be newest first.
pub fn awaiting(runs: Vec<Dossier>) -> impl Iterator<Item = Dossier> {
    let mut lines = Lines::default();
    let awaits = move |run: &Dossier| {
        run.summary().is_ok_and(|it| lines.meet(it).stage() == Stage::Awaiting)
    };
    runs.into_iter().filter(awaits)
}

/// A folder that the user works in, and the repository around it.
struct Place {
    folder: PathBuf,
    is_git: bool,
    project: String,
    worktrees: Vec<PathBuf>,
}

impl Place {
    fn current() -> Self {
        Self::of(Path::new("."))
    }

    fn of(folder: &Path) -> Self {
        let repo = Repo::open(folder).ok();
        let project = repo.as_ref().and_then(Repo::project);
        let worktrees = repo.into_iter().flat_map(|repo| [repo.other_worktrees(), vec![repo.root]]);
        Self {
            folder: folder.canonicalize().unwrap_or_default(),
            is_git: project.is_some(),
            project: project.unwrap_or_default(),
            worktrees: worktrees.flatten().collect(),
        }
    }

    /// Those of `runs` that belong here.
    fn runs<'a>(&'a self, runs: &'a [Dossier]) -> impl Iterator<Item = &'a Dossier> {
        runs.iter().filter(|run| match run.origin() {
            Origin::NotStarted => false,
            // It could be this repository's, and `last` must never mean an older patch by accident.
            Origin::Damaged => self.is_git,
            Origin::Known { repo, project, .. } if self.is_git => {
                project.as_ref() == Some(&self.project)
                    || self.worktrees.contains(&text::text_to_path(&repo))
            }
            Origin::Known { repo, .. } => self.folder.starts_with(text::text_to_path(&repo)),
        })
    }
}
