//! Finds what a repository's tests use that a patch does not carry: another worktree's installed
//! packages, projects beside it that its manifests name, and uncommitted edits in its submodules.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::ignored::{self, NODE_MODULES};
use super::relocate::leads_to;
use super::{Entry, Replacements, Repo, Scan};
use crate::change::Files;
use crate::ecosystem;
use crate::protocol::Target;
use crate::util::pattern::{Pattern, pattern};
use crate::util::text;

const ENVIRONMENTS: [&str; 2] = [".venv", "venv"];
const MOST_SIBLINGS: usize = 64;
static WAY_UP: Pattern = pattern!(r"\.\./[A-Za-z0-9_.@/-]+");

impl Repo {
    /// The worktree whose installed folder at `path` this one uses: by a link, or for want of its own.
    fn lender_of(&self, path: &str, others: &[PathBuf]) -> Option<PathBuf> {
        let path = text::text_to_path(path);
        let (own, mut others) =
            (self.root.join(&path), others.iter().filter(|it| it.join(&path).is_dir()));
        if own.is_symlink() {
            let target = own.canonicalize().ok().filter(|_| path.ends_with(NODE_MODULES))?;
            return others.find(|other| other.join(&path) == target).cloned();
        }
        let mut entries = fs::read_dir(&own).into_iter().flatten().flatten();
        let only_caches =
            entries.all(|entry| entry.file_name().as_encoded_bytes().starts_with(b"."));
        let main = self.git.as_ref()?.common.parent()?;
        let lenders =
            others.filter(|other| only_caches && (self.root.starts_with(other) || *other == main));
        lenders
            .max_by_key(|other| (self.root.starts_with(other), other.components().count()))
            .cloned()
    }
}

impl Scan {
    /// The installed folders that this worktree takes from another, each with that worktree's root.
    pub fn borrowed(&self) -> Vec<(String, PathBuf)> {
        let others = self.repo.other_worktrees();
        if others.is_empty() {
            return Vec::new();
        }
        let (paths, markers) = (self.base.paths(), &ecosystem::all().files.markers);
        let projects = paths.iter().filter_map(|path| {
            let name = text::base_name(path);
            markers.contains(name).then(|| &path[..path.len() - name.len()])
        });
        let folders = BTreeSet::from_iter(projects.chain([""])).into_iter().flat_map(|project| {
            ENVIRONMENTS
                .into_iter()
                .chain([NODE_MODULES])
                .map(move |name| format!("{project}{name}"))
        });
        let borrow = |path: String| {
            let lender = self.repo.lender_of(&path, &others)?;
            let is_installed = path.ends_with(NODE_MODULES)
                || lender.join(&path).join("pyvenv.cfg").exists()
                    && !self.repo.root.join(&path).exists();
            let has_room = matches!(self.base.entry(&path), Entry::Ignored | Entry::Missing);
            (is_installed && has_room).then_some((path, lender))
        };
        folders.filter_map(borrow).collect()
    }

    /// Programs outside the repository that its installed dependencies need, and folders.
    pub fn needs_outside(&self) -> (Vec<PathBuf>, Vec<PathBuf>) {
        let (mut programs, mut folders) =
            ignored::outside(&self.repo.root, &self.base.disk.ignored);
        for (path, lender) in self.borrowed() {
            folders.retain(|link| *link != self.repo.root.join(&path));
            if !path.ends_with(NODE_MODULES) {
                folders.push(lender.join(&path));
                programs.extend(ignored::outside(&lender, &[path]).0);
            }
        }
        folders.extend(self.siblings());
        (programs, folders)
    }

    /// The projects outside the repository that the base's manifests name by a relative path, and
    /// those that they name in turn. A patch has no say in what a check can read.
    pub(super) fn siblings(&self) -> BTreeSet<PathBuf> {
        let (root, files) = (&self.repo.root, &ecosystem::all().files);
        let is_project =
            |folder: &&Path| files.markers.iter().any(|name| folder.join(name).is_file());
        let manifests =
            self.base.paths().into_iter().filter(|path| ecosystem::lists_requirements(path));
        let read = |path: &str| Some((root.join(text::text_to_path(path)), self.base.read(path)?));
        let (mut pending, mut found) =
            (Vec::from_iter(manifests.filter_map(read)), BTreeSet::new());
        while let Some((manifest, bytes)) = pending.pop() {
            for way in WAY_UP.find_iter(&String::from_utf8_lossy(&bytes)) {
                let named = leads_to(&manifest, Path::new(way.as_str()));
                let real = named.canonicalize().unwrap_or_default();
                if named.starts_with(root)
                    || root.starts_with(&real)
                    || !is_project(&named.as_path())
                {
                    continue;
                }
                // A member of a workspace needs the manifest at its top.
                let around = named.ancestors().take_while(|folder| !root.starts_with(folder));
                let top = around.filter(is_project).last().unwrap_or(&named).to_owned();
                if found.len() < MOST_SIBLINGS && found.insert(top) {
                    let own = files.requirements.iter().map(|name| named.join(name));
                    pending
                        .extend(own.filter_map(|file| Some((file.clone(), fs::read(file).ok()?))));
                }
            }
        }
        found
    }

    /// The committed version of each file that has uncommitted changes in a submodule.
    pub fn committed_in_submodules(&self) -> Replacements {
        let in_submodule = |folder: &String| {
            let place = self.repo.root.join(text::text_to_path(folder));
            let repo = Repo::open(&place).ok().filter(|repo| repo.root == place)?;
            let change = repo.resolve(&Target::WorkingTree { since: None }).ok()?;
            let scan = repo.scan(&change, &[], &[]).ok()?;
            let deeper = scan.committed_in_submodules();
            let files = scan.edits.into_iter().map(|edit| (edit.path, edit.old)).chain(deeper);
            Some(Vec::from_iter(files.map(|(path, old)| (format!("{folder}/{path}"), old))))
        };
        self.submodules.iter().filter_map(in_submodule).flatten().collect()
    }
}
