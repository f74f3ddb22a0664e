//! Holds the base's ignore rules, which decide what is part of the tree and of the patch.

use std::collections::HashMap;
use std::path::Path;

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::folders_above;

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
