//! Merges a run's settings. The repository's own file comes after the user's config, and before
//! the flags.

use std::path::{Path, PathBuf};

use color_eyre::eyre::{Result, bail, eyre};

use super::Machine;
use crate::change::Files;
use crate::change::workspace::{Repo, Scan};
use crate::config::{ConfigFile, Layer, REPO_FILE, Settings, Trust};
use crate::protocol::Level;
use crate::util::text;

/// The settings around a repository's own file.
#[derive(Clone, Default)]
pub struct Layers {
    /// Those that the repository's file wins over.
    pub under: Vec<Layer>,
    /// Those that win over it.
    pub over: Vec<Layer>,
    /// The files that they came from, which are protected if they lie in the repository.
    pub files: Vec<PathBuf>,
}

impl Layers {
    pub fn all(&self) -> impl DoubleEndedIterator<Item = &Layer> {
        self.under.iter().chain(&self.over)
    }
}

/// The settings for work that has no base: the repository's file is read as it is on disk.
pub fn settings_in(folder: &Path, layers: Layers, machine: &Machine) -> Result<Settings> {
    let root = Repo::open(folder).map_or_else(|_| folder.to_owned(), |repo| repo.root);
    settings(&layers, &root, std::fs::read(root.join(REPO_FILE)).ok(), machine, &mut Vec::new())
}

/// The repository's own file, as the branch that the change is meant for has it, or else the base.
pub(super) fn repo_file(scan: &Scan, given: &Layers) -> Result<Option<Vec<u8>>> {
    let root = &scan.repo.root;
    let is_given = patterns_for(&given.files, root).iter().any(|path| path == REPO_FILE);
    let file = scan.file_at_tip(REPO_FILE)?.or_else(|| scan.base.read(REPO_FILE));
    if file.is_none() && scan.base.is_installed(REPO_FILE) && !is_given {
        bail!(
            "git ignores {REPO_FILE}, so no base has it and its checks would not run; commit it \
             with `git add -f {REPO_FILE}`, or pass it with --config"
        );
    }
    Ok(file)
}

pub(super) fn settings(
    given: &Layers,
    root: &Path,
    repo_file: Option<Vec<u8>>,
    machine: &Machine,
    notices: &mut Vec<(Level, String)>,
) -> Result<Settings> {
    let mut layers = given.under.clone();
    if let Some(bytes) = repo_file {
        let source = text::decode(&bytes).map_err(|problem| eyre!("{REPO_FILE}: {problem}"))?;
        let trusted = Trust::of(root, &machine.data).covers(&bytes);
        layers.push(Layer {
            origin: REPO_FILE.to_owned(),
            file: ConfigFile::parse(REPO_FILE, &source)?,
            trusted,
        });
    } else if root.join(REPO_FILE).symlink_metadata().is_ok()
        && !patterns_for(&given.files, root).iter().any(|path| path == REPO_FILE)
    {
        let unread = format!(
            "{REPO_FILE} is not a file of the base, so it was not read. Commit it, or pass it with --config."
        );
        notices.push((Level::Warning, unread));
    }
    layers.extend(given.over.iter().cloned());
    let protected = patterns_for(&given.files, root);
    layers.push(Layer {
        origin: "--config".to_owned(),
        file: ConfigFile { protected, ..ConfigFile::default() },
        trusted: true,
    });
    let mut settings = Settings::merge(layers)?;
    settings.vault.anchor(root);
    if !settings.ignored.is_empty() {
        let ignored = settings.ignored.join(", ");
        let advice = "To accept the file as it is, run `patch-desk trust`.";
        notices.push((
            Level::Warning,
            format!("{REPO_FILE} is not trusted, so these were ignored: {ignored}. {advice}"),
        ));
    }
    Ok(settings)
}

/// A pattern for each of these files that lies in the repository.
pub(super) fn patterns_for(files: &[PathBuf], root: &Path) -> Vec<String> {
    let inside = |file: &PathBuf| {
        Some(text::path_to_text(file.canonicalize().ok()?.strip_prefix(root).ok()?))
    };
    files.iter().filter_map(inside).map(|path| globset::escape(&path)).collect()
}
