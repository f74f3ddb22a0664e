//! Holds the files that a patch has looked at, and what it has made of them so far.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Outcome, fault, shown};
use crate::protocol::{Content, Edit, FileMode};

pub(super) struct Tree<'a> {
    read: &'a dyn Fn(&str) -> Option<Content>,
    base: HashMap<String, Option<Content>>,
    /// Each with the line of the patch that last wrote it.
    written: BTreeMap<String, (Option<Content>, usize)>,
}

fn folders(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(slash, _)| &path[..slash])
}

impl<'a> Tree<'a> {
    pub fn new(read: &'a dyn Fn(&str) -> Option<Content>) -> Self {
        Self { read, base: HashMap::new(), written: BTreeMap::new() }
    }

    fn read_once(&mut self, path: &str) -> Option<Content> {
        if let Some(known) = self.base.get(path) {
            return known.clone();
        }
        self.base.entry(path.to_owned()).or_insert((self.read)(path)).clone()
    }

    /// Never asks for a path below a symlink, since the reader might follow it.
    fn before(&mut self, path: &str) -> Option<Content> {
        let blocked = folders(path).any(|folder| self.read_once(folder).is_some());
        if blocked { None } else { self.read_once(path) }
    }

    pub fn get(&mut self, path: &str) -> Option<Content> {
        match self.written.get(path) {
            Some((content, _)) => content.clone(),
            None => self.before(path),
        }
    }

    pub fn has(&mut self, path: &str) -> bool {
        self.get(path).is_some()
    }

    pub fn set(&mut self, path: &str, content: Option<Content>, line: usize) {
        self.written.insert(path.to_owned(), (content, line));
    }

    /// Refuses a path with a symlink or a file where it needs a folder.
    pub fn check_folders(&mut self, path: &str, line: usize) -> Outcome<()> {
        let mut in_base = true;
        for folder in folders(path) {
            let before = if in_base { self.read_once(folder) } else { None };
            in_base &= before.is_none();
            if let Some(content) = self.written.get(folder).map_or(before, |(now, _)| now.clone()) {
                return blocked(path, folder, content.mode, line);
            }
        }
        Ok(())
    }

    /// Folders are checked only now, since a patch may clear the way after it uses it.
    pub fn into_edits(mut self) -> Outcome<Vec<Edit>> {
        let written = self.written.clone();
        // On macOS a link named `Out` also answers to `out`.
        let links: HashSet<String> = written
            .iter()
            .filter(|(_, (new, _))| new.as_ref().is_some_and(|file| file.mode == FileMode::Symlink))
            .map(|(path, _)| path.to_lowercase())
            .collect();
        let mut edits = Vec::new();
        for (path, (new, line)) in written {
            if new.is_some() {
                self.check_folders(&path, line)?;
                if let Some(link) =
                    folders(&path.to_lowercase()).find(|folder| links.contains(*folder))
                {
                    return blocked(&path, link, FileMode::Symlink, line);
                }
            }
            let old = self.before(&path);
            if old != new {
                edits.push(Edit { path, old, new });
            }
        }
        Ok(edits)
    }
}

fn blocked<T>(path: &str, folder: &str, mode: FileMode, line: usize) -> Outcome<T> {
    let (path, folder) = (shown(path), shown(folder));
    let cause = match mode {
        FileMode::Symlink => format!("passes through the symlink {folder}; name the real file"),
        _ => format!("needs a folder where the file {folder} is; delete that file in the patch"),
    };
    fault(line, format!("{path} {cause}"))
}
