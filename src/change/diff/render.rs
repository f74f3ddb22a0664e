//! Writes edits as a patch that `git apply` accepts. The same edits always give the same bytes.

use std::collections::HashSet;
use std::convert::Infallible;
use std::ops::Range;

use super::quote::quote;
use super::{binary, changes, hunks, is_binary, rename, split_lines};
use crate::protocol::{Content, Edit, FileMode};
use crate::util::par_map;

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
    let (mut deleted, mut created) = (Vec::new(), Vec::new());
    for edit in &edits {
        match (&edit.old, &edit.new) {
            (Some(old), None) => deleted.push((edit.path.as_str(), old)),
            (None, Some(new)) => created.push((edit.path.as_str(), new)),
            _ => {}
        }
    }
    let renames = rename::pair(&deleted, &created);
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
