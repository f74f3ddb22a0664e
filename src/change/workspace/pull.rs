//! Fetches a pull request without writing to the repository.
//!
//! Git fetches with the repository's own remotes and credentials, but into a throwaway store of
//! objects, and moves no ref. Every later call of git can read that store.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use color_eyre::eyre::{OptionExt, Result, bail, eyre};
use itertools::Itertools;

use super::Repo;
use super::git::{Git, finish};
use super::sides::Tip;
use crate::sandbox::Scratch;
use crate::util::{self, text};

/// Where GitHub, Gitea and Forgejo keep a request, and where GitLab does.
const FOLDERS: [&str; 2] = ["refs/pull", "refs/merge-requests"];

#[derive(Clone, Debug)]
pub(super) struct PullRequest {
    /// Such as `origin#12`.
    pub name: String,
    pub head: String,
    /// The branch that it is meant for, as far as the remote tells.
    pub tip: Option<Tip>,
    store: Arc<Scratch>,
}

impl PullRequest {
    pub fn objects(&self) -> &Path {
        self.store.path()
    }
}

impl Repo {
    /// With no `remote`, it comes from the first that has it, and `origin` is asked first.
    pub(super) fn fetch_pull_request(
        &mut self,
        number: u32,
        remote: Option<&str>,
        scratch: &[PathBuf],
    ) -> Result<()> {
        let git = self.git.as_mut().ok_or_eyre("--pr needs a git repository")?;
        let known = git.line(&["remote"])?;
        let remotes = known.lines().filter(|name| remote.is_none_or(|remote| remote == *name));
        let remotes = Vec::from_iter(remotes.sorted_by_key(|name| *name != "origin"));
        match remote {
            _ if !remotes.is_empty() => {}
            Some(remote) => bail!("there is no remote `{remote}`; `git remote` lists them"),
            None => bail!("this repository has no remote to fetch from; run `git remote add`"),
        }
        let store = scratch.iter().find_map(|parent| Scratch::new(parent).ok());
        let store = Arc::new(store.ok_or_eyre("no folder can be made for the pull request")?);
        for folder in ["pack", "info"] {
            std::fs::create_dir(store.path().join(folder))?;
        }
        for remote in &remotes {
            let fetched = fetch(git, remote, number, &store).map_err(|error| {
                eyre!(
                    "cannot fetch from {remote} ({}). No password is asked for here; if it needs \
                     one, fetch the request into a branch yourself, and verify that",
                    text::one_line(&util::message(error), 300)
                )
            })?;
            if fetched {
                return Ok(());
            }
        }
        let [pull, merge] = FOLDERS.map(|folder| format!("{folder}/{number}/head"));
        bail!("found neither {pull} nor {merge} on {}; check the number", remotes.join(" or "))
    }
}

/// Returns whether the remote has the request.
fn fetch(git: &mut Git, remote: &str, number: u32, store: &Arc<Scratch>) -> Result<bool> {
    let names = |end: &str| FOLDERS.map(|folder| format!("{folder}/{number}/{end}"));
    let (heads, merges) = (names("head"), names("merge"));
    let asked = heads.iter().chain(&merges).map(String::as_str);
    let list = ["ls-remote", "--symref", "--", remote, "HEAD"].into_iter().chain(asked);
    let listed = talk(git, store, &Vec::from_iter(list))?;
    let (mut commits, mut default) = (HashMap::new(), "HEAD");
    for (value, name) in listed.lines().filter_map(|line| line.split_once('\t')) {
        match value.strip_prefix("ref: refs/heads/") {
            Some(branch) if name == "HEAD" => default = branch,
            _ if value.starts_with("ref: ") => {}
            _ => _ = commits.insert(name, value),
        }
    }
    let find = |names: &[String]| names.iter().find_map(|name| commits.get(name.as_str()).copied());
    let Some(head) = find(&heads) else { return Ok(false) };
    let (merge, newest) = (find(&merges), commits.get("HEAD").copied());
    let flags = "fetch --quiet --no-tags --no-write-fetch-head --no-recurse-submodules \
                 --no-auto-gc --no-prune --no-write-commit-graph --refmap= --";
    let wanted = [remote, head].into_iter().chain(merge).chain(newest);
    talk(git, store, &Vec::from_iter(flags.split_whitespace().chain(wanted)))?;

    let name = format!("{remote}#{number}");
    let tip = newest.map(|commit| Tip::new(&format!("{remote}/{default}"), commit.to_owned()));
    let mut pull = PullRequest { name, head: head.to_owned(), tip, store: store.clone() };
    git.pull = Some(pull.clone());
    // The remote's own trial merge shows where a request for another branch is to go.
    let target = merge.and_then(|merge| git.line(&["rev-parse", &format!("{merge}^1")]).ok());
    let is_on_default = |target: &String| {
        newest.is_some_and(|tip| git.succeeds(&["merge-base", "--is-ancestor", target, tip]))
    };
    if let Some(target) = target.filter(|target| !is_on_default(target)) {
        pull.tip = Some(Tip::new(&format!("the target of {}", pull.name), target));
        git.pull = Some(pull);
    }
    Ok(true)
}

/// Runs a command of git that reaches the remote, and keeps all that it gets in `store`.
fn talk(git: &Git, store: &Scratch, arguments: &[&str]) -> Result<String> {
    // Unpacking would touch each object that the repository has too.
    let mut command = git.command(&[&["-c", "fetch.unpackLimit=1"], arguments].concat());
    command.env("GIT_OBJECT_DIRECTORY", store.path());
    Git::lend(&mut command, &git.common.join("objects"));
    // A prompt would write over the console.
    command.envs([("GIT_TERMINAL_PROMPT", "0"), ("SSH_ASKPASS_REQUIRE", "force")]);
    Ok(text::bytes_to_text(&finish(crate::util::spawning::start(|| command.spawn())?, arguments)?))
}
