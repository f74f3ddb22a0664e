//! Holds the files of the scroll. Each is read when first needed, and dropped when memory runs short.

use std::collections::{HashMap, VecDeque};
use std::ops::{Deref, DerefMut, Range};
use std::sync::Arc;

use super::super::Blobs;
use super::super::search::Hit;
use super::marks::lines_of;
use super::{Doc, Evidence, Layout, Marks, ViewOptions};
use crate::change::diff::is_binary;
use crate::protocol::{Blob, Class, FileChange, FileMode};
use crate::review::Reviewed;

/// Unchanged lines around each change and each note.
pub const CONTEXT: usize = 3;
/// Memory for files that are out of sight, in bytes.
const BUDGET: usize = 16 << 20;
/// A larger file starts folded, so that scrolling past it does not wait for it.
const LARGE: u64 = 16 << 20;

/// Why a file has no lines to show.
#[derive(Clone)]
pub enum NoText {
    Binary,
    Unreadable(String),
}

pub struct File {
    pub change: FileChange,
    /// It is here only for what is said about it, and has no changes to show.
    pub is_unchanged: bool,
    pub evidence: Evidence,
    pub marks: Marks,
    pub reviewed: Reviewed,
    pub folded: bool,
    pub whole: bool,
    /// Pairs that were asked for, beyond the hunks.
    pub revealed: Vec<Range<usize>>,
    /// The matches of the current search, once this file has been searched.
    pub hits: Option<Vec<Hit>>,
    text: Option<Result<Arc<Doc>, NoText>>,
    layout: Option<Arc<Layout>>,
}

impl File {
    fn new(change: FileChange, is_unchanged: bool) -> Self {
        let large = change.old.iter().chain(&change.new).any(|blob| blob.size > LARGE);
        Self {
            folded: large && !change.binary,
            change,
            is_unchanged,
            evidence: Evidence::default(),
            marks: Marks::default(),
            reviewed: Reviewed::default(),
            whole: false,
            revealed: Vec::new(),
            hits: None,
            text: None,
            layout: None,
        }
    }

    pub fn laid_out(&self) -> Option<&Layout> {
        self.layout.as_deref()
    }

    /// The text, if it is in memory.
    pub fn doc(&self) -> Option<&Arc<Doc>> {
        self.text.as_ref()?.as_ref().ok()
    }

    pub fn no_text(&self) -> Option<&NoText> {
        self.text.as_ref()?.as_ref().err()
    }

    /// Call after changing what the file shows.
    pub fn touch(&mut self) {
        (self.layout, self.hits) = (None, None);
    }

    /// Call after a change that leaves the matches of a search as they are.
    pub fn drop_rows(&mut self) {
        self.layout = None;
    }

    /// The ranges of pairs that get rows so that `changes` show, in order and apart.
    pub fn shown(&self, doc: &Doc, changes: &[Range<usize>], context: usize) -> Vec<Range<usize>> {
        let count = doc.pairs.len();
        let marked = self.marks.list.iter().filter(|mark| mark.covers_unchanged);
        let marked = marked.flat_map(|mark| lines_of(mark, doc)).map(|(pair, _)| pair..pair + 1);
        let wanted = changes.iter().cloned().chain(self.evidence.ranges(doc)).chain(marked);
        let mut wanted: Vec<_> = wanted
            .map(|range| range.start.saturating_sub(context)..range.end + context)
            .chain(self.revealed.iter().cloned())
            .chain(self.whole.then_some(0..count))
            .collect();
        wanted.sort_by_key(|range| range.start);
        let mut shown: Vec<Range<usize>> = Vec::new();
        // A row that hides one line saves nothing.
        for Range { start, end } in wanted.into_iter().filter(|range| range.start < count) {
            let end = if end + 1 >= count { count } else { end };
            match shown.last_mut() {
                Some(last) if start <= last.end + 1 => last.end = last.end.max(end),
                _ => shown.push(if start <= 1 { 0..end } else { start..end }),
            }
        }
        shown
    }
}

pub struct Files {
    list: Vec<File>,
    by_path: HashMap<String, usize>,
    pub blobs: Blobs,
    /// The files in memory with their weights, oldest first, and the sum of those.
    loaded: VecDeque<(usize, usize)>,
    weight: usize,
}

impl Deref for Files {
    type Target = [File];

    fn deref(&self) -> &[File] {
        &self.list
    }
}

impl DerefMut for Files {
    fn deref_mut(&mut self) -> &mut [File] {
        &mut self.list
    }
}

impl Files {
    pub fn new(changes: &[FileChange], blobs: Blobs) -> Self {
        let (list, by_path, loaded) = Default::default();
        let mut files = Self { list, by_path, blobs, loaded, weight: 0 };
        files.extend(changes);
        files
    }

    /// `all` starts with the files that are here.
    pub fn extend(&mut self, all: &[FileChange]) {
        self.list.iter_mut().zip(all).for_each(|(file, change)| file.change.class = change.class);
        let more = all.iter().skip(self.list.len());
        self.list.extend(more.map(|change| File::new(change.clone(), false)));
        // A path that one file left and another took means the second.
        let left = all.iter().map(|change| change.renamed_from.clone()).zip(0..);
        let taken = all.iter().map(|change| Some(change.path.clone())).zip(0..);
        self.by_path = left.chain(taken).filter_map(|(path, index)| Some((path?, index))).collect();
    }

    pub fn find(&self, path: &str) -> Option<usize> {
        self.by_path.get(path).copied()
    }

    /// Adds an unchanged file at the end, unless its path is here already.
    pub fn add_unchanged(&mut self, path: &str, sha256: &str) {
        if self.find(path).is_none() {
            let blob = Some(Blob { sha256: sha256.to_owned(), size: 0, mode: FileMode::Regular });
            let change = FileChange {
                path: path.to_owned(),
                renamed_from: None,
                old: blob.clone(),
                new: blob,
                class: Class::Source,
                binary: false,
                added: 0,
                removed: 0,
            };
            self.by_path.insert(path.to_owned(), self.list.len());
            self.list.push(File::new(change, true));
        }
    }

    /// The text of a file, which is empty if it is binary or unreadable.
    pub fn load(&mut self, index: usize) -> Arc<Doc> {
        if self.list[index].text.is_none() {
            let text = self.read(&self.list[index]);
            if let Ok(doc) = &text {
                self.loaded.push_back((index, doc.weight()));
                self.weight += doc.weight();
            }
            self.list[index].text = Some(text);
        }
        self.list[index].doc().cloned().unwrap_or_default()
    }

    fn read(&self, file: &File) -> Result<Arc<Doc>, NoText> {
        let read = |blob: &Option<Blob>| match blob {
            _ if file.change.binary => Err(NoText::Binary),
            Some(blob) => (self.blobs)(blob).map_err(|error| NoText::Unreadable(error.to_string())),
            None => Ok(Vec::new()),
        };
        let (old, new) = (read(&file.change.old)?, read(&file.change.new)?);
        if file.is_unchanged && is_binary(&new) {
            return Err(NoText::Binary);
        }
        Ok(Arc::new(Doc::new(&file.change, &old, &new)))
    }

    pub fn layout(&mut self, index: usize, options: ViewOptions) -> Arc<Layout> {
        if let Some(layout) =
            self.list[index].layout.as_ref().filter(|layout| layout.options == options)
        {
            return layout.clone();
        }
        let doc = if self.list[index].folded { Arc::default() } else { self.load(index) };
        let layout = Arc::new(Layout::new(&self.list[index], doc, options));
        self.list[index].layout.insert(layout).clone()
    }

    /// Frees the longest-held files until the budget holds, sparing those in `keep`.
    pub fn trim(&mut self, keep: Range<usize>) {
        for _ in 0..self.loaded.len() {
            let Some((index, weight)) = self.loaded.pop_front_if(|_| self.weight > BUDGET) else {
                return;
            };
            if keep.contains(&index) {
                self.loaded.push_back((index, weight));
            } else {
                self.weight -= weight;
                (self.list[index].text, self.list[index].layout) = (None, None);
            }
        }
    }
}
