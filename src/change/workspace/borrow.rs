//! Makes the copy's `.git`. It has the repository's refs and index, borrows its objects, and has
//! none of its config or hooks. A trial gets a new history instead, since a later commit may hold
//! the fix.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use color_eyre::eyre::Result;
use tokio_util::sync::CancellationToken;

use super::copy::{copy_folder, copy_readable, make_folders};
use super::git::Git;
use super::{Repo, Workspace};
use crate::change::diff;
use crate::config::Globs;
use crate::sandbox::{Mount, remove_tree};
use crate::util::text;

/// Makes `.git` in `dir`, and returns the mounts through which it reads its objects.
pub(super) fn borrow_git(
    git: &Git,
    dir: &Path,
    scratch: &Path,
    cancel: &CancellationToken,
) -> io::Result<Vec<Mount>> {
    let own = dir.join(".git");
    // With reftable, a linked worktree's `HEAD` is in tables of its own, so it stays linked.
    let is_linked = git.dir != git.common && git.dir.join("reftable").is_dir();
    let common = if is_linked { own.join("common") } else { own.clone() };
    make_folders(&common, &["objects/info", "info"].map(String::from))?;
    if is_linked {
        fs::write(own.join("commondir"), "common\n")?;
        copy_folder(&git.dir.join("reftable"), &own.join("reftable"), cancel)?;
    }
    for folder in ["refs", "reftable"] {
        if git.common.join(folder).is_dir() {
            copy_folder(&git.common.join(folder), &common.join(folder), cancel)?;
        }
    }
    let names =
        fs::read_dir(&git.dir)?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
    let per_tree = names
        .filter(|name| ["HEAD", "index"].contains(&&**name) || name.starts_with("sharedindex."));
    copy_readable(&git.dir, &own, &per_tree.collect::<Vec<String>>(), cancel)?;
    let shared = ["packed-refs", "shallow", "info/exclude"].map(String::from);
    copy_readable(&git.common, &common, &shared, cancel)?;
    let mut config = "[core]\nrepositoryformatversion = 1\nbare = false\n[extensions]\n".to_owned();
    for key in ["objectformat", "refstorage"] {
        config.extend(
            git.config(&format!("extensions.{key}")).map(|value| format!("{key} = {value}\n")),
        );
    }
    fs::write(common.join("config"), config)?;

    // A view covers the store's own path, so it gets another.
    let (objects, link) = (git.common.join("objects").canonicalize()?, scratch.join("objects"));
    std::os::unix::fs::symlink(&objects, &link)?;
    let lenders = lenders(&objects).into_iter().map(|at| Mount::ReadOnly { from: at.clone(), at });
    let mounts: Vec<Mount> =
        [Mount::ReadOnly { from: objects, at: link }].into_iter().chain(lenders).collect();
    let list: String = mounts.iter().map(|mount| text::path_to_text(mount.at()) + "\n").collect();
    fs::write(common.join("objects/info/alternates"), text::text_to_bytes(&list))?;
    Ok(mounts)
}

/// The stores that this one borrows from in turn, as after `git clone --reference`.
pub(super) fn lenders(objects: &Path) -> Vec<PathBuf> {
    let (mut found, mut pending) = (Vec::new(), vec![objects.to_owned()]);
    while let Some(store) = pending.pop() {
        let list = fs::read(store.join("info/alternates")).unwrap_or_default();
        for line in text::bytes_to_text(&list).lines() {
            if let Ok(lender) = store.join(text::text_to_path(line)).canonicalize()
                && lender != objects
                && !found.contains(&lender)
                && is_store(&lender)
            {
                found.push(lender.clone());
                pending.push(lender);
            }
        }
    }
    found
}

/// Whatever the list names is shown to checks, and a mistake in it must not show them more.
fn is_store(folder: &Path) -> bool {
    folder.join("pack").is_dir() && folder.join("info").is_dir()
}

impl Repo {
    /// The folders that hold other versions of these files: git's stores of objects, and any
    /// worktree inside this one. Empty if the files are in no git repository.
    pub fn other_versions(&self) -> Result<Vec<PathBuf>> {
        // A folder of a larger repository is opened without that repository.
        let Some(git) = Git::discover(&self.root)? else { return Ok(Vec::new()) };
        let objects = git.common.join("objects");
        let objects = objects.canonicalize().unwrap_or(objects);
        let is_inside = |folder: &PathBuf| folder.starts_with(&self.root) && *folder != self.root;
        let inside = git.worktrees().into_iter().chain([git.common]).filter(is_inside);
        Ok(inside.chain(lenders(&objects)).chain([objects]).collect())
    }
}

impl Workspace {
    /// Takes those of `places` that lie among the ignored files out of every view.
    pub fn withhold(&mut self, places: &[PathBuf]) {
        let inside = places.iter().filter_map(|place| place.strip_prefix(&self.root).ok());
        for place in inside.filter(|place| !place.starts_with(".git")) {
            let path = text::path_to_text(place);
            self.ignored.mounted.retain(|mounted| !Path::new(&mounted.path).starts_with(&path));
            if !self.base.disk.files.contains_key(&path) {
                let copied = self.base.disk.dir.join(place);
                if std::fs::remove_file(&copied).is_err() {
                    remove_tree(&copied);
                }
                self.ignored.hidden.push(path);
            }
        }
    }

    /// Gives the copy a new git repository, whose only commit holds its files less the `hidden`.
    pub fn start_new_history(&mut self, hidden: &Globs) -> io::Result<()> {
        let dir = &self.base.disk.dir;
        remove_tree(&dir.join(".git"));
        self.objects.clear();
        finish(start_git(dir, &["init", "--quiet", "--template="])?)?;
        std::fs::write(dir.join(".git/HEAD"), "ref: refs/heads/main\n")?;
        let mut import = start_git(dir, &["fast-import", "--quiet"])?;
        let written = import.stdin.take().map(|input| self.write_commit(input, hidden));
        finish(import)?;
        written.transpose()?;
        finish(start_git(dir, &["read-tree", "HEAD"])?)
    }

    /// Writes the commit in the language of `git fast-import`. Its date is fixed, so that every
    /// trial of a task sees the same commit.
    fn write_commit(&self, input: impl Write, hidden: &Globs) -> io::Result<()> {
        let mut input = BufWriter::new(input);
        writeln!(input, "commit refs/heads/main")?;
        writeln!(input, "committer Patch Desk <patch-desk@localhost> 1700000000 +0000")?;
        writeln!(input, "data <<END\nAdd the files\nEND")?;
        for path in self.base.paths().into_iter().filter(|path| !hidden.matches(path)) {
            let Some(file) = self.base.get(path) else { continue };
            writeln!(input, "M {} inline {}", file.mode.octal(), diff::quote("", path))?;
            writeln!(input, "data {}", file.bytes.len())?;
            input.write_all(&file.bytes)?;
            writeln!(input)?;
        }
        input.flush()
    }
}

/// Starts git on the copy, with none of the user's settings.
fn start_git(dir: &Path, arguments: &[&str]) -> io::Result<Child> {
    Command::new("git")
        .current_dir(dir)
        .args(["-c", "core.compression=1"])
        .args(arguments)
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
}

fn finish(git: Child) -> io::Result<()> {
    let output = git.wait_with_output()?;
    if output.status.success() {
        return Ok(());
    }
    Err(io::Error::other(format!("git failed: {}", String::from_utf8_lossy(&output.stderr).trim())))
}
