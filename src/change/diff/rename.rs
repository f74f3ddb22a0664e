//! Pairs each created file with the deleted file that it came from, by the lines that they share.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use super::{is_binary, split_lines};
use crate::protocol::{Content, FileMode};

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
pub(super) fn pair<'a>(deleted: &[File<'a>], created: &[File<'a>]) -> HashMap<&'a str, Rename<'a>> {
    let mut pairs = Pairs::default();
    if !deleted.is_empty() && !created.is_empty() {
        pairs.identical(deleted, created, file_name);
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
            let label = if content.bytes.is_empty() { file_name(path) } else { label(path) };
            (label, content.mode == FileMode::Symlink, &*content.bytes)
        };
        let mut sources: HashMap<_, VecDeque<File<'a>>> = HashMap::new();
        for file in self.unpaired(deleted) {
            sources.entry(key(file)).or_default().push_back(file);
        }
        for file in self.unpaired(created) {
            if let Some(from) = sources.get_mut(&key(file)).and_then(VecDeque::pop_front) {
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
                (Reverse(similarity), file_name(old_path) != file_name(path), from, path)
            };
            let mut ranked: Vec<_> = shared.into_iter().map(rank).collect();
            ranked.retain(|(Reverse(similarity), ..)| *similarity >= SIMILAR);
            ranked.sort_unstable();
            candidates.extend(ranked.into_iter().take(CHOICES));
        }
        candidates.sort_unstable();
        for (Reverse(similarity), _, from, to) in candidates {
            // Reordered lines are all shared, but 100 would claim that nothing changed.
            self.join(deleted[from], to, similarity.min(99));
        }
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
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
