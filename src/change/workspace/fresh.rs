//! Keeps a repository's history from a trial, since a later commit may hold the fix.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use color_eyre::eyre::Result;

use super::borrow::lenders;
use super::git::Git;
use super::{Repo, Workspace};
use crate::change::diff;
use crate::config::Globs;
use crate::sandbox::remove_tree;
use crate::util::text;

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
        finish(git(dir, &["init", "--quiet", "--template="])?)?;
        std::fs::write(dir.join(".git/HEAD"), "ref: refs/heads/main\n")?;
        let mut import = git(dir, &["fast-import", "--quiet"])?;
        let written = import.stdin.take().map(|input| self.write_commit(input, hidden));
        finish(import)?;
        written.transpose()?;
        finish(git(dir, &["read-tree", "HEAD"])?)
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
fn git(dir: &Path, arguments: &[&str]) -> io::Result<Child> {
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
