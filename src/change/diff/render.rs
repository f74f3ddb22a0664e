//! Writes edits as a patch that `git apply` accepts. The same edits always give the same bytes. A
//! created file is paired with the deleted file that it came from by the lines that they share.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::convert::Infallible;
use std::ops::Range;

use itertools::Itertools;

use super::quote::quote;
use super::{binary, changes, hunks, is_binary, split_lines};
use crate::protocol::{Content, Edit, FileMode};
use crate::util::{par_map, text::base_name};

const CONTEXT: usize = 3;
/// The files whose sections are held at one time.
const BATCH: usize = 128;

/// One changed file. A rename is one entry, under its new path.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Entry<'a> {
    pub path: &'a str,
    pub renamed_from: Option<&'a str>,
    pub old: Option<&'a Content>,
    pub new: Option<&'a Content>,
    pub binary: bool,
    pub added: u32,
    pub removed: u32,
}

/// The patch for `edits`. The same edits give the same bytes.
pub fn render(edits: &[Edit]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let Ok(_) = render_to::<Infallible>(edits, |section| {
        bytes.extend_from_slice(section);
        Ok(())
    });
    bytes
}

/// Hands `write` the patch a file at a time, and returns its files, sorted by path.
pub fn render_to<E>(
    edits: &[Edit],
    mut write: impl FnMut(&[u8]) -> Result<(), E>,
) -> Result<Vec<Entry<'_>>, E> {
    let mut entries = Vec::new();
    for batch in plan(edits).chunks(BATCH) {
        for section in par_map(batch, |section| section.clone().written()) {
            write(&section.out)?;
            entries.push(section.entry);
        }
    }
    Ok(entries)
}

/// The part of the patch that is about one file.
#[derive(Clone)]
struct Section<'a> {
    entry: Entry<'a>,
    similarity: usize,
    out: Vec<u8>,
}

fn plan(edits: &[Edit]) -> Vec<Section<'_>> {
    let mut edits: Vec<&Edit> = edits.iter().filter(|edit| edit.old != edit.new).collect();
    edits.sort_by_key(|edit| &edit.path);
    let deleted = edits.iter().filter(|edit| edit.new.is_none());
    let deleted = deleted.filter_map(|edit| Some((edit.path.as_str(), edit.old.as_ref()?)));
    let created = edits.iter().filter(|edit| edit.old.is_none());
    let created = created.filter_map(|edit| Some((edit.path.as_str(), edit.new.as_ref()?)));
    let renames = pair_renames(&deleted.collect_vec(), &created.collect_vec());
    let moved: HashSet<&str> = renames.values().map(|rename| rename.from.0).collect();
    edits.retain(|edit| !moved.contains(edit.path.as_str()));
    let sections = edits.into_iter().map(|edit| {
        let rename = renames.get(edit.path.as_str());
        let (renamed_from, moved) = rename.map(|rename| rename.from).unzip();
        let (old, new) = (moved.or(edit.old.as_ref()), edit.new.as_ref());
        let entry = Entry { path: &edit.path, renamed_from, old, new, ..Entry::default() };
        Section { entry, similarity: rename.map_or(0, |rename| rename.similarity), out: Vec::new() }
    });
    sections.collect()
}

fn bytes_of(content: Option<&Content>) -> &[u8] {
    content.map_or(&[], |content| &content.bytes)
}

impl Section<'_> {
    fn written(mut self) -> Self {
        let [old, new] = [self.entry.old, self.entry.new].map(|content| content.cloned());
        let (old, new) = (old.as_ref(), new.as_ref());
        self.entry.binary = is_binary(bytes_of(old)) || is_binary(bytes_of(new));
        let is_link = |content: &Content| content.mode == FileMode::Symlink;
        if old.zip(new).is_some_and(|(old, new)| is_link(old) != is_link(new)) {
            // The format has no change of type, only a deletion and then a creation.
            self.file(old, None);
            self.file(None, new);
        } else {
            self.file(old, new);
        }
        self
    }

    fn line(&mut self, text: &str) {
        self.out.extend_from_slice(text.as_bytes());
        self.out.push(b'\n');
    }

    fn file(&mut self, old: Option<&Content>, new: Option<&Content>) {
        let Entry { path, renamed_from, .. } = self.entry;
        let (from, to) = (quote("a/", renamed_from.unwrap_or(path)), quote("b/", path));
        self.line(&format!("diff --git {from} {to}"));
        match (old.map(|file| file.mode.octal()), new.map(|file| file.mode.octal())) {
            (None, Some(mode)) => self.line(&format!("new file mode {mode}")),
            (Some(mode), None) => self.line(&format!("deleted file mode {mode}")),
            (Some(old), Some(new)) if old != new => {
                self.line(&format!("old mode {old}\nnew mode {new}"));
            }
            _ => {}
        }
        if let Some(source) = renamed_from {
            self.line(&format!("similarity index {}%", self.similarity));
            self.line(&format!("rename from {}\nrename to {}", quote("", source), quote("", path)));
        }
        // Text goes without an `index` line, since hashing would cost more than the diff.
        let ids =
            || [old, new].map(|side| binary::object_id(side.map(|file| &*file.bytes))).join("..");
        if old.is_some_and(|old| old.mode == FileMode::Symlink) && new.is_some() {
            // Without the mode, git does not see that renaming a link frees its name for a folder.
            self.line(&format!("index {} {}", ids(), FileMode::Symlink.octal()));
        }
        if bytes_of(old) == bytes_of(new) {
            return;
        }
        if is_binary(bytes_of(old)) || is_binary(bytes_of(new)) {
            self.line(&format!("index {}\nGIT binary patch", ids()));
            binary::write_literal(&mut self.out, bytes_of(new));
            binary::write_literal(&mut self.out, bytes_of(old));
            return;
        }
        for (mark, name, content) in [("---", &from, old), ("+++", &to, new)] {
            let name = if content.is_some() { name } else { "/dev/null" };
            // A tab shows where a name with spaces ends.
            self.line(&format!("{mark} {name}{}", if name.contains(' ') { "\t" } else { "" }));
        }
        self.text(&split_lines(bytes_of(old)), &split_lines(bytes_of(new)));
    }

    fn text(&mut self, old: &[&[u8]], new: &[&[u8]]) {
        let count = |lines: &Range<usize>| u32::try_from(lines.len()).unwrap_or(u32::MAX);
        for hunk in hunks(&changes(old, new), old.len(), CONTEXT) {
            self.line(&format!("@@ -{} +{} @@", span(&hunk.old), span(&hunk.new)));
            let mut at = hunk.old.start;
            for change in hunk.changes {
                self.entry.removed = self.entry.removed.saturating_add(count(&change.old));
                self.entry.added = self.entry.added.saturating_add(count(&change.new));
                self.marked(b' ', &old[at..change.old.start]);
                at = change.old.end;
                self.marked(b'-', &old[change.old]);
                self.marked(b'+', &new[change.new]);
            }
            self.marked(b' ', &old[at..hunk.old.end]);
        }
    }

    fn marked(&mut self, mark: u8, lines: &[&[u8]]) {
        for line in lines {
            self.out.push(mark);
            self.out.extend_from_slice(line);
            if !line.ends_with(b"\n") {
                self.line("\n\\ No newline at end of file");
            }
        }
    }
}

fn span(lines: &Range<usize>) -> String {
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => lines.end.to_string(),
        length => format!("{},{length}", lines.start + 1),
    }
}

/// The share of the larger file, in percent, that both must hold.
const SIMILAR: usize = 50;
/// A line in more deleted files than this says nothing about which one moved.
const COMMON: usize = 32;
/// How many sources are remembered for each created file.
const CHOICES: usize = 4;

pub(super) type File<'a> = (&'a str, &'a Content);

pub(super) struct Rename<'a> {
    pub from: File<'a>,
    pub similarity: usize,
}

/// The renames by their new path. Both lists must be sorted, for the result to be repeatable.
pub(super) fn pair_renames<'a>(
    deleted: &[File<'a>],
    created: &[File<'a>],
) -> HashMap<&'a str, Rename<'a>> {
    let mut pairs = Pairs::default();
    if !deleted.is_empty() && !created.is_empty() {
        pairs.identical(deleted, created, base_name);
        pairs.identical(deleted, created, |_| "");
        pairs.similar(deleted, created);
    }
    pairs.renames
}

#[derive(Default)]
struct Pairs<'a> {
    renames: HashMap<&'a str, Rename<'a>>,
    paired: HashSet<&'a str>,
}

impl<'a> Pairs<'a> {
    fn join(&mut self, from: File<'a>, to: &'a str, similarity: usize) {
        if !self.paired.contains(from.0) && self.paired.insert(to) {
            self.paired.insert(from.0);
            self.renames.insert(to, Rename { from, similarity });
        }
    }

    fn unpaired(&self, files: &[File<'a>]) -> Vec<File<'a>> {
        files.iter().copied().filter(|(path, _)| !self.paired.contains(path)).collect()
    }

    /// Pairs files of equal bytes whose paths have the same `label`.
    fn identical(&mut self, deleted: &[File<'a>], created: &[File<'a>], label: fn(&str) -> &str) {
        let key = |(path, content): File<'a>| {
            // Empty files are all alike, so only their names can relate them.
            let label = if content.bytes.is_empty() { base_name(path) } else { label(path) };
            (label, content.mode == FileMode::Symlink, &*content.bytes)
        };
        // Reversed, so that the first of each kind is the first to be taken.
        let mut sources =
            self.unpaired(deleted).into_iter().rev().into_group_map_by(|file| key(*file));
        for file in self.unpaired(created) {
            if let Some(from) = sources.get_mut(&key(file)).and_then(Vec::pop) {
                self.join(from, file.0, 100);
            }
        }
    }

    fn similar(&mut self, deleted: &[File<'a>], created: &[File<'a>]) {
        let (mut deleted, mut created) = (self.unpaired(deleted), self.unpaired(created));
        for files in [&mut deleted, &mut created] {
            files.retain(|(_, file)| file.mode != FileMode::Symlink && !is_binary(&file.bytes));
        }
        if deleted.is_empty() || created.is_empty() {
            return;
        }
        let mut holders: HashMap<&[u8], Vec<(usize, usize)>> = HashMap::new();
        for (from, (_, content)) in deleted.iter().enumerate() {
            for (line, bytes) in bytes_by_line(content) {
                holders.entry(line).or_default().push((from, bytes));
            }
        }
        holders.retain(|_, files| files.len() <= COMMON);
        let mut candidates = Vec::new();
        for (path, content) in created {
            let mut shared: BTreeMap<usize, usize> = BTreeMap::new();
            for (line, bytes) in bytes_by_line(content) {
                for (from, held) in holders.get(line).into_iter().flatten() {
                    *shared.entry(*from).or_default() += bytes.min(*held);
                }
            }
            let rank = |(from, bytes): (usize, usize)| {
                let (old_path, old) = deleted[from];
                let similarity = bytes * 100 / old.bytes.len().max(content.bytes.len());
                (Reverse(similarity), base_name(old_path) != base_name(path), from, path)
            };
            let ranked = shared.into_iter().map(rank);
            let similar = ranked.filter(|(Reverse(similarity), ..)| *similarity >= SIMILAR);
            candidates.extend(similar.k_smallest(CHOICES));
        }
        candidates.sort_unstable();
        for (Reverse(similarity), _, from, to) in candidates {
            // Reordered lines are all shared, but 100 would claim that nothing changed.
            self.join(deleted[from], to, similarity.min(99));
        }
    }
}

/// How many bytes of the file each distinct line makes up.
fn bytes_by_line(content: &Content) -> HashMap<&[u8], usize> {
    let lines = split_lines(&content.bytes);
    let mut totals = HashMap::with_capacity(lines.len());
    for line in lines {
        *totals.entry(line.trim_ascii_end()).or_default() += line.len();
    }
    totals
}
