//! Reads a patch that someone else made, and applies all of it or none in memory. `scan` finds the
//! files, and `content` makes each new version. Between the two, this file settles which file is
//! meant when a header has two names, as `diff -u old/x new/x` writes it.

mod content;
mod scan;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::LazyLock;

use regex::bytes::Regex;

use self::scan::{Action, Body, FilePatch};
use super::binary::{LIMIT, TOO_LARGE};
use crate::protocol::{Content, Edit, FileMode};
use crate::util::pattern::valid;
use crate::util::text::{visible, words};

/// The edits that `patch` makes, sorted by path. `read` gives a file as it is now, without
/// following a symlink. An error starts with `name` and a line, then gives the cause and the fix.
pub fn apply(
    name: &str,
    patch: &[u8],
    read: &dyn Fn(&str) -> Option<Content>,
) -> Result<Vec<Edit>, String> {
    if patch.len() > LIMIT {
        let limit = words::size(LIMIT as u64);
        return Err(format!("{} is larger than the limit of {limit}; split it", visible(name)));
    }
    let applied = scan::decode(patch).and_then(|text| {
        edits(&text, read).map_err(|fault| colour_fault(&text, read).unwrap_or(fault))
    });
    applied.map_err(|Fault { line, cause }| format!("{}:{line}: {cause}", visible(name)))
}

/// Names colour codes as the cause of a refusal, if the patch applies without them. They cannot be
/// refused on sight, since a file that the patch changes may hold them.
fn colour_fault(text: &[u8], read: &dyn Fn(&str) -> Option<Content>) -> Option<Fault> {
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| valid(Regex::new(r"\x1b\[[0-9;]*[mK]")));
    let first = COLOUR.find(text)?.start();
    edits(&COLOUR.replace_all(text, b""), read).ok()?;
    let line = memchr::memchr_iter(b'\n', &text[..first]).count() + 1;
    Some(Fault { line, cause: scan::COLOURED.to_owned() })
}

fn edits(text: &[u8], read: &dyn Fn(&str) -> Option<Content>) -> Outcome<Vec<Edit>> {
    let mut tree = Tree { read, base: HashMap::new(), written: BTreeMap::new() };
    let mut room = LIMIT;
    for mut files in scan::batches(text)? {
        resolve_targets(&mut files, &mut tree)?;
        Batch::apply(&files, &mut tree, &mut room)?;
    }
    tree.into_edits()
}

struct Fault {
    line: usize,
    cause: String,
}

type Outcome<T> = Result<T, Fault>;

fn fault<T>(line: usize, cause: impl Into<String>) -> Outcome<T> {
    Err(Fault { line, cause: cause.into() })
}

fn already_applied<T>(line: usize, path: &str) -> Outcome<T> {
    let cause = format!(
        "this change to {} is already applied; undo it in the tree, or leave it out of the patch",
        shown(path)
    );
    fault(line, cause)
}

/// Text from the patch or the tree, made short and safe for a message.
fn shown(text: &str) -> String {
    let end = text.floor_char_boundary(160);
    format!("`{}{}`", visible(&text[..end]), if end < text.len() { "…" } else { "" })
}

/// The files of one commit. Git lists them by name, but means them to change all at once.
struct Batch<'a, 'r> {
    tree: &'a mut Tree<'r>,
    room: &'a mut usize,
    /// The sources of copies, as they were before the commit.
    sources: HashMap<&'a str, Option<Content>>,
    /// Files that were written over while their own rename is still to come.
    displaced: HashMap<&'a str, Content>,
    /// How many renames away from each path are still to come.
    leaving: HashMap<&'a str, usize>,
}

impl<'a, 'r> Batch<'a, 'r> {
    fn apply(files: &'a [FilePatch], tree: &'a mut Tree<'r>, room: &'a mut usize) -> Outcome<()> {
        let (mut sources, mut leaving) = (HashMap::new(), HashMap::new());
        for file in files {
            let path = file.old.path.as_str();
            match file.action {
                Action::Copy => _ = sources.insert(path, tree.get(path)),
                Action::Rename => *leaving.entry(path).or_default() += 1,
                _ => {}
            }
        }
        let mut batch = Self { tree, room, sources, displaced: HashMap::new(), leaving };
        files.iter().try_for_each(|file| batch.file(file))
    }

    fn file(&mut self, file: &'a FilePatch) -> Outcome<()> {
        let path = file.new.path.as_str();
        let old = self.take_source(file)?;
        let new = content::patched(file, &old, self.room)?;
        if file.action == Action::Copy {
            let left = self.room.checked_sub(new.bytes.len());
            *self.room = left.map_or_else(|| fault(file.line, TOO_LARGE), Ok)?;
        }
        if matches!(file.action, Action::Create | Action::Rename | Action::Copy)
            && let Some(there) = self.tree.get(path)
        {
            let leaves = self.leaving.get(path).is_some_and(|renames| *renames > 0);
            if !leaves && there.bytes == new.bytes && file.action != Action::Rename {
                return already_applied(file.line, path);
            } else if !leaves || self.displaced.insert(path, there).is_some() {
                let cause = format!("{} already exists; move it away first", shown(path));
                return fault(file.line, cause);
            }
        }
        self.tree.set(path, (file.action != Action::Delete).then_some(new), file.line);
        Ok(())
    }

    /// What the changes start from. A rename also removes it.
    fn take_source(&mut self, file: &'a FilePatch) -> Outcome<Content> {
        let path = file.old.path.as_str();
        let nothing =
            Content { bytes: Vec::new().into(), mode: file.new.mode.unwrap_or(FileMode::Regular) };
        let found = match file.action {
            Action::Create => Some(nothing),
            Action::Delete => self.tree.get(path),
            // Some programs mark a new file only by its hunk, `@@ -0,0`.
            Action::Modify => self.tree.get(path).or(match &file.body {
                Body::Text(hunks) if hunks.iter().all(|hunk| hunk.old.is_nothing()) => {
                    Some(nothing)
                }
                _ => None,
            }),
            Action::Copy => {
                self.sources.get(path).cloned().flatten().or_else(|| self.tree.get(path))
            }
            Action::Rename => {
                self.leaving.entry(path).and_modify(|renames| *renames -= 1);
                self.displaced.remove(path).or_else(|| {
                    self.tree.get(path).inspect(|_| self.tree.set(path, None, file.line))
                })
            }
        };
        found.map_or_else(|| self.missing(file), Ok)
    }

    fn missing<T>(&mut self, file: &FilePatch) -> Outcome<T> {
        self.tree.check_folders(&file.old.path, file.line)?;
        if file.action == Action::Rename && self.tree.has(&file.new.path) {
            return already_applied(file.line, &file.new.path);
        }
        if file.old.path.ends_with(' ') && self.tree.has(file.old.path.trim_end_matches(' ')) {
            let cause = format!(
                "{} ends in a space, so the patch's lines were padded, as by copying from a \
                 terminal; save it with `git diff --output=FILE`",
                shown(&file.old.path)
            );
            return fault(file.line, cause);
        }
        let cause = match file.action {
            Action::Delete => "does not exist, so this deletion is already applied or misnamed",
            _ => "does not exist",
        };
        let path = shown(&file.old.path);
        fault(file.line, format!("{path} {cause}; name files from the root of the repository"))
    }
}

struct Tree<'a> {
    read: &'a dyn Fn(&str) -> Option<Content>,
    base: HashMap<String, Option<Content>>,
    /// Each with the line of the patch that last wrote it.
    written: BTreeMap<String, (Option<Content>, usize)>,
}

fn folders(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(slash, _)| &path[..slash])
}

impl Tree<'_> {
    fn read_once(&mut self, path: &str) -> Option<Content> {
        self.base.entry(path.to_owned()).or_insert_with(|| (self.read)(path)).clone()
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
        let is_link = |file: &Content| file.mode == FileMode::Symlink;
        let links = written.iter().filter(|(_, (new, _))| new.as_ref().is_some_and(is_link));
        let links: HashSet<String> = links.map(|(path, _)| path.to_lowercase()).collect();
        let mut edits = Vec::new();
        for (path, (new, line)) in written {
            if new.is_some() {
                self.check_folders(&path, line)?;
                let lower = path.to_lowercase();
                if let Some(link) = folders(&lower).find(|folder| links.contains(*folder)) {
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

const COPY_SUFFIXES: [&str; 7] = [".orig", ".old", ".bak", "~", ".new", ".fixed", ".patched"];

/// For each folder that was compared, the folder of the tree that it stands for.
type Roots = HashMap<String, String>;

/// Turns the names of each file into paths of the tree. Only a rename or a copy keeps two.
fn resolve_targets(batch: &mut [FilePatch], tree: &mut Tree<'_>) -> Outcome<()> {
    let mut roots = Roots::new();
    let mut rest = Vec::new();
    // Files that exist come first, since they show where the new ones belong.
    for file in batch {
        let (old, new) = (&file.old.path, &file.new.path);
        let two_names = old != new && !old.is_empty() && !new.is_empty();
        let must_exist = two_names && matches!(file.action, Action::Modify | Action::Delete);
        let Some(path) = must_exist.then(|| choose(file, tree)).transpose()?.flatten() else {
            rest.push(file);
            continue;
        };
        let tail = shared_tail(old, new);
        if let Some(kept) = path.strip_suffix(tail).filter(|_| !tail.is_empty()) {
            for root in [old, new].iter().filter_map(|name| name.strip_suffix(tail)) {
                roots.insert(root.to_owned(), kept.to_owned());
            }
        }
        (file.old.path, file.new.path) = (path.clone(), path);
    }
    for file in rest {
        if matches!(file.action, Action::Rename | Action::Copy) {
            let found = tree.has(&file.old.path);
            for path in [&mut file.old.path, &mut file.new.path].into_iter().filter(|_| !found) {
                *path = rerooted(path, &roots).unwrap_or_else(|| path.clone());
            }
        } else {
            let path = infer(file, &roots, tree);
            (file.old.path, file.new.path) = (path.clone(), path);
        }
    }
    Ok(())
}

/// The one existing file that two different names can mean, if there is any.
fn choose(file: &FilePatch, tree: &mut Tree<'_>) -> Outcome<Option<String>> {
    let (old, new) = (file.old.path.as_str(), file.new.path.as_str());
    if let Some(original) = original(old, new) {
        let below = original.split_once('/').map(|(_, below)| below);
        let found = [Some(original), below].into_iter().flatten().find(|name| tree.has(name));
        return Ok(found.map(str::to_owned));
    }
    let tail = shared_tail(old, new);
    let found = match (!tail.is_empty() && tree.has(tail), tree.has(old), tree.has(new)) {
        (false, false, false) => return Ok(None),
        (true, false, false) | (true, true, true) => tail,
        (true, true, false) if tail == old => tail,
        (true, false, true) if tail == new => tail,
        (false, false, true) => new,
        // Git would take this for a rename, and diff for an edit.
        (false, true, false) if !file.by_git => old,
        _ => {
            let (old, new) = (shown(old), shown(new));
            let cause = format!(
                "{old} and {new} do not say which file to change; name it as `a/PATH` and `b/PATH`"
            );
            return fault(file.line, cause);
        }
    };
    Ok(Some(found.to_owned()))
}

/// The path of a file that has one name, or that does not exist yet.
fn infer(file: &FilePatch, roots: &Roots, tree: &mut Tree<'_>) -> String {
    let (old, new) = (file.old.path.as_str(), file.new.path.as_str());
    let name = original(old, new).unwrap_or(if new.is_empty() { old } else { new });
    let tail = shared_tail(old, new);
    if file.action != Action::Create && tree.has(name) && (old == new || tail.is_empty()) {
        return name.to_owned();
    }
    rerooted(name, roots).unwrap_or_else(|| match name.split_once('/') {
        _ if old != new && !tail.is_empty() => tail.to_owned(),
        Some(("a" | "b", below)) if old == new && !file.by_git && tree.has(below) => {
            below.to_owned()
        }
        // A deletion must match every line, so it cannot hit the wrong file.
        Some((_, below)) if new.is_empty() && tree.has(below) => below.to_owned(),
        _ => name.to_owned(),
    })
}

fn rerooted(name: &str, roots: &Roots) -> Option<String> {
    name.rmatch_indices('/').find_map(|(slash, _)| {
        let (root, below) = name.split_at(slash + 1);
        roots.get(root).map(|kept| format!("{kept}{below}"))
    })
}

/// Of `x` and `x.orig`, in either order, `x`.
fn original<'a>(old: &'a str, new: &'a str) -> Option<&'a str> {
    let is_copy = |copy: &str, of: &str| {
        !of.is_empty() && copy.strip_prefix(of).is_some_and(|end| COPY_SUFFIXES.contains(&end))
    };
    is_copy(old, new).then_some(new).or(is_copy(new, old).then_some(old))
}

/// The whole components that both names end with.
fn shared_tail<'a>(old: &'a str, new: &str) -> &'a str {
    let shared = old.rsplit('/').zip(new.rsplit('/')).take_while(|(a, b)| a == b);
    let length: usize = shared.map(|(part, _)| part.len() + 1).sum();
    &old[old.len() - length.saturating_sub(1)..]
}
