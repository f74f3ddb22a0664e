//! Lists the files of a working tree, and tells the ignored ones from the rest. The base's ignore
//! rules decide what is part of the tree and of the patch.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use color_eyre::eyre::{Result, bail};
use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::folders_above;
use super::git::Git;
use crate::protocol::Content;
use crate::secret::{self, Reach, Sign};
use crate::util::text;

const IGNORE_FILE: &str = ".gitignore";
/// What a tool says in an ignore file that it writes.
const TOOL_MARKS: [&str; 2] = ["created by", "generated"];

#[derive(Debug, Default)]
pub(super) struct Listing {
    /// Tracked and untracked files, and whether each is a symlink.
    pub files: BTreeMap<String, bool>,
    /// Outer ones first.
    pub folders: Vec<String>,
    /// Ignored files, and ignored folders that hold nothing tracked. Secret files that git does
    /// not track count as ignored.
    pub ignored: Vec<String>,
    /// Folders with a `.git` of their own.
    pub repositories: Vec<String>,
}

pub(super) struct Walk<'a> {
    pub root: &'a Path,
    pub tracked: &'a HashSet<&'a str>,
    /// Whether git says what is tracked.
    pub has_git: bool,
    /// When the base is a commit, its versions of the files that changed since.
    pub committed: Option<&'a BTreeMap<String, Option<Content>>>,
    /// When the base is a commit, its repository and its id.
    pub commit: Option<(&'a Git, &'a str)>,
    /// The desk's own folders, should they be in the tree.
    pub skip: &'a [PathBuf],
}

impl Walk<'_> {
    pub fn list(&self, rules: &mut Rules) -> Result<Listing> {
        let holding: HashSet<&str> =
            self.tracked.iter().flat_map(|path| folders_above(path)).collect();
        let mut listing = Listing::default();
        let mut pending = vec![String::new()];
        while let Some(folder) = pending.pop() {
            let dir = self.root.join(text::text_to_path(&folder));
            let has_tracked = folder.is_empty() || holding.contains(folder.as_str());
            let entries: Vec<fs::DirEntry> = match fs::read_dir(&dir) {
                Ok(entries) => entries.flatten().collect(),
                // As git does. A database's data folder, say, belongs to another user.
                Err(_) if !has_tracked => continue,
                Err(error) => bail!("cannot read {}: {error}", dir.display()),
            };
            let names: Vec<String> = entries
                .iter()
                .map(|entry| text::path_to_text(entry.file_name().as_ref()))
                .collect();
            let has = |name: &str| names.iter().any(|other| other == name);
            let on_disk = has(IGNORE_FILE).then(|| fs::read(dir.join(IGNORE_FILE)).ok()).flatten();
            if !has_tracked && self.is_generated(&folder, has, on_disk.as_deref()) {
                listing.ignored.push(folder);
                continue;
            }
            if !folder.is_empty() {
                listing.folders.push(folder.clone());
                listing.repositories.extend(has(".git").then(|| folder.clone()));
            }
            let nested =
                listing.repositories.iter().any(|repo| Path::new(&folder).starts_with(repo));
            if let Some(ignore_file) =
                self.base_ignore_file(&join(&folder, IGNORE_FILE), on_disk, nested)
            {
                rules.add(&folder, &ignore_file);
            }
            for (entry, name) in entries.iter().zip(&names).filter(|(_, name)| *name != ".git") {
                let (Ok(kind), path) = (entry.file_type(), join(&folder, name)) else { continue };
                let known = if kind.is_dir() {
                    holding.contains(path.as_str())
                } else {
                    self.tracked.contains(path.as_str())
                };
                if kind.is_dir() && self.skip.contains(&entry.path()) {
                    continue;
                } else if !known
                    && (rules.ignores(&path, kind.is_dir())
                        || kind.is_symlink() && entry.path().join("pyvenv.cfg").exists()
                        || self.is_secret(&path, kind.is_dir(), nested))
                {
                    learn_credentials(&path, &entry.path(), false);
                    listing.ignored.push(path);
                } else if kind.is_dir() {
                    pending.push(path);
                } else if kind.is_file() || kind.is_symlink() {
                    if kind.is_file() {
                        learn_credentials(&path, &entry.path(), known || nested || !self.has_git);
                    }
                    listing.files.insert(path, kind.is_symlink());
                }
            }
        }
        listing.ignored.sort();
        Ok(listing)
    }

    /// An ignore file that the patch adds or edits has no say in what the patch is.
    fn base_ignore_file(
        &self,
        path: &str,
        on_disk: Option<Vec<u8>>,
        nested: bool,
    ) -> Option<Vec<u8>> {
        match self.committed.filter(|_| !nested).map(|committed| committed.get(path)) {
            None => on_disk,
            Some(Some(version)) => version.as_ref().map(|content| content.bytes.to_vec()),
            Some(None) => on_disk.filter(|_| self.tracked.contains(path)),
        }
    }

    /// Whether something that git neither tracks nor ignores in the base is to stay out of the patch
    /// as a secret. No check sees it, so no fix can hide there.
    fn is_secret(&self, path: &str, is_folder: bool, nested: bool) -> bool {
        match secret::sign_of(path, is_folder) {
            None => false,
            Some(Sign::Certain) => true,
            // With no word from git, it may well be one of the project's own files.
            Some(Sign::Doubtful) if nested || !self.has_git => false,
            Some(Sign::Doubtful) => {
                secret::is_secret_file(self.root, path, is_folder)
                    || self.commit.is_some_and(|(git, _)| git.ignores(path))
            }
        }
    }

    /// A virtual environment or a cache says what it is, or ignores all of itself. So could a
    /// folder that the patch adds, which is told apart by its age and by bearing no tool's mark.
    fn is_generated(&self, folder: &str, has: impl Fn(&str) -> bool, rules: Option<&[u8]>) -> bool {
        if has("pyvenv.cfg") || has("CACHEDIR.TAG") {
            return true;
        }
        let rules = String::from_utf8_lossy(rules.unwrap_or_default());
        let lines = rules.lines().map(str::trim).filter(|line| !line.is_empty());
        let (comments, rules): (Vec<&str>, Vec<&str>) =
            lines.partition(|line| line.starts_with('#'));
        let name = folder.rsplit('/').next().unwrap_or(folder);
        let is_a_tools = name.starts_with('.')
            || crate::ecosystem::all().workspace.generated.contains(name)
            || comments
                .iter()
                .map(|comment| comment.to_lowercase())
                .any(|comment| TOOL_MARKS.iter().any(|mark| comment.contains(mark)));
        rules == ["*"] && (is_a_tools || !self.is_since_base(&join(folder, IGNORE_FILE)))
    }

    fn is_since_base(&self, path: &str) -> bool {
        let Some((git, commit)) = self.commit else { return false };
        let listed = git.line(&["rev-list", "--timestamp", "-1", commit, "--"]).unwrap_or_default();
        let committed = listed.split(' ').next().and_then(|time| time.parse().ok()).unwrap_or(0);
        let file = self.root.join(text::text_to_path(path)).symlink_metadata();
        file.is_ok_and(|meta| meta.mtime() >= committed)
    }
}

/// Learns the credentials in a file, so that they are masked from the run's first event on. A
/// project's own files of settings are many and full of test data, so only few of them are read.
fn learn_credentials(path: &str, file: &Path, is_committed: bool) {
    if is_committed && path.ends_with("database.yml") || !is_committed && secret::is_config(path) {
        secret::learn_file(file, Reach::Named);
    }
    match secret::sign_of(path, false) {
        Some(Sign::Doubtful) if is_committed => secret::learn_file(file, Reach::Named),
        Some(_) => secret::learn_file(file, Reach::Likely),
        None => {}
    }
}

pub(super) fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

#[derive(Debug, Default)]
pub(super) struct Rules {
    /// By the folder that holds the ignore file; the root is `""`.
    files: HashMap<String, Gitignore>,
    fallback: Option<Gitignore>,
}

impl Rules {
    /// `excludes` are the user's own lists, weakest first; `None` for a folder without git.
    pub fn new(excludes: Option<&[Vec<u8>]>) -> Self {
        let folders = &crate::ecosystem::all().workspace;
        let unlisted = folders.ignored_without_git.iter().filter(|_| excludes.is_none());
        let built_in = folders.always_ignored.iter().chain(unlisted).map(str::as_bytes);
        let own = excludes.into_iter().flatten().map(Vec::as_slice);
        let lines = Vec::from_iter(built_in.chain(own)).join(&b'\n');
        Self { files: HashMap::new(), fallback: compile(&lines) }
    }

    pub fn add(&mut self, folder: &str, ignore_file: &[u8]) {
        self.files.extend(compile(ignore_file).map(|rules| (folder.to_owned(), rules)));
    }

    /// Whether the path or a folder above it is ignored.
    pub fn ignores(&self, path: &str, is_folder: bool) -> bool {
        folders_above(path).any(|folder| self.names(folder, true)) || self.names(path, is_folder)
    }

    fn names(&self, path: &str, is_folder: bool) -> bool {
        let nearest_first = folders_above(path).rev().map(|dir| (dir, &path[dir.len() + 1..]));
        let lists = nearest_first
            .chain([("", path)])
            .filter_map(|(folder, rest)| Some((self.files.get(folder)?, rest)))
            .chain(self.fallback.iter().map(|rules| (rules, path)));
        let mut answers = lists.map(|(rules, rest)| rules.matched(Path::new(rest), is_folder));
        matches!(answers.find(|answer| !answer.is_none()), Some(Match::Ignore(_)))
    }
}

fn compile(ignore_file: &[u8]) -> Option<Gitignore> {
    let mut builder = GitignoreBuilder::new(".");
    for line in crate::util::text::bytes_to_text(ignore_file).trim_start_matches('\u{feff}').lines()
    {
        // Git has no `{a,b}`, and passes over a pattern that it cannot read.
        _ = builder.add_line(None, &line.replace('{', "\\{").replace('}', "\\}"));
    }
    builder.build().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_file_wins_but_cannot_reopen_an_ignored_folder() {
        let mut rules = Rules::new(Some(&[b"*.bak".to_vec()]));
        rules.add("", b"*.log\r\n/build/\n");
        rules.add("a", b"!keep.log\n/local\n");
        rules.add("build", b"!x\n");
        let ignored =
            ["x.log", "a/keep.log", "a/local", "local", "build/x", "a/build/x", "a/x.bak"];
        assert_eq!(
            ignored.map(|path| rules.ignores(path, false)),
            [true, false, true, false, true, false, true]
        );
    }
}
