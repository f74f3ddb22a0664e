//! Compares two rounds of one line of work.
//!
//! The earlier patch is first moved to the later one's base, so that a rebase alone changes nothing.
//! Lines are followed through the difference between the two versions of their file.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::ops::Range;

use crate::change::diff::{self, Change};
use crate::dossier::Dossier;
use crate::protocol::{Blob, Content, Edit, FileChange, Patch, RunState, Side};
use crate::util::text;

/// A round's patch, and the dossier that has its files.
#[derive(Clone, Debug)]
pub struct Stored {
    pub dossier: Dossier,
    pub patch: Patch,
}

impl Stored {
    /// For a run whose journal has been read already.
    pub fn in_state(dossier: &Dossier, state: &RunState) -> Self {
        Self { dossier: dossier.clone(), patch: state.patch.clone().unwrap_or_default() }
    }

    pub fn of(dossier: &Dossier) -> io::Result<Self> {
        Ok(Self { dossier: dossier.clone(), patch: dossier.patch()? })
    }
}

pub(super) struct Comparison<'a> {
    earlier: &'a Stored,
    later: &'a Stored,
    /// The later files by the path that they had in the base, or by their hash if they are new.
    by_origin: HashMap<&'a str, &'a FileChange>,
}

/// Where some lines of an earlier round are in a later one. They count from 0.
pub(super) struct Followed {
    pub path: String,
    /// `None` if that side of the file is gone or empty.
    pub lines: Option<Range<usize>>,
    pub changed: bool,
}

/// What has changed from one round to a later one, as a patch of its own.
#[derive(Clone, Debug, Default)]
pub struct Since {
    pub files: Vec<FileChange>,
    /// The earlier versions that were moved to the later base, by their hashes.
    rebased: HashMap<String, Vec<u8>>,
    dossiers: Vec<Dossier>,
}

impl<'a> Comparison<'a> {
    pub fn new(earlier: &'a Stored, later: &'a Stored) -> Self {
        let unpaired = later.patch.files.iter().filter(|it| earlier.patch.file(&it.path).is_none());
        let by_origin = unpaired.map(|file| (origin(file), file)).collect();
        Self { earlier, later, by_origin }
    }

    /// The later patch's version of an earlier file, if it changes that too.
    pub fn counterpart(&self, file: &FileChange) -> Option<&'a FileChange> {
        let by_origin = |key: &str| self.by_origin.get(key).copied();
        self.later
            .patch
            .file(&file.path)
            .or_else(|| by_origin(origin(file)).or(by_origin(&file.path)))
    }

    /// As [`Self::counterpart`]. A file that the later patch leaves alone is the same on both sides.
    fn now(&self, file: &FileChange) -> FileChange {
        self.counterpart(file).cloned().unwrap_or_else(|| {
            let in_base = |path: &str| self.later.patch.left_alone.get(path);
            let has_moved = file.renamed_from.is_some() && in_base(file.old_path()) == Some(&None);
            let path = if has_moved { &file.path } else { file.old_path() };
            let blob = in_base(path).unwrap_or(&file.old).clone();
            let path = path.to_owned();
            FileChange { path, renamed_from: None, old: blob.clone(), new: blob, ..file.clone() }
        })
    }

    fn read(&self, blob: &Option<Blob>) -> io::Result<Vec<u8>> {
        let Some(Blob { sha256, .. }) = blob else { return Ok(Vec::new()) };
        self.later.dossier.blob(sha256).or_else(|_| self.earlier.dossier.blob(sha256))
    }

    fn changes(&self, from: &Option<Blob>, to: &Option<Blob>) -> io::Result<Vec<Change>> {
        if hash(from) == hash(to) {
            return Ok(Vec::new());
        }
        let (from, to) = (self.read(from)?, self.read(to)?);
        Ok(diff::changes(&diff::split_lines(&from), &diff::split_lines(&to)))
    }

    /// The earlier round's version of a file, as it would be on the later base.
    fn expected(
        &self,
        then: &FileChange,
        now: &FileChange,
        since: &mut Since,
    ) -> io::Result<Option<Blob>> {
        let (Some(old), Some(new), Some(base)) = (&then.old, &then.new, &now.old) else {
            return Ok(then.new.clone());
        };
        let mode = if old.mode == new.mode { base.mode } else { new.mode };
        if [&old.sha256, &new.sha256].contains(&&base.sha256) || then.binary || now.binary {
            return Ok(Some(Blob { mode, ..new.clone() }));
        }
        let [old, new, base, wanted] =
            [&then.old, &then.new, &now.old, &now.new].map(|it| self.read(it));
        let bytes = diff::rebased(&old?, &new?, &base?, &wanted?);
        let blob = Blob { sha256: text::sha256(&bytes), size: bytes.len() as u64, mode };
        since.rebased.insert(blob.sha256.clone(), bytes);
        Ok(Some(blob))
    }

    /// What has changed in one file of the earlier patch, if anything has.
    fn file_since(&self, then: &FileChange, since: &mut Since) -> io::Result<Option<FileChange>> {
        let now = self.now(then);
        let old = self.expected(then, &now, since)?;
        if old == now.new && (old.is_none() || then.path == now.path) {
            return Ok(None);
        }
        let binary = then.binary || now.binary;
        let rebased = old.as_ref().and_then(|old| since.rebased.get(&old.sha256).cloned());
        let (before, after) = (rebased.map_or_else(|| self.read(&old), Ok)?, self.read(&now.new)?);
        let changes = diff::changes(&diff::split_lines(&before), &diff::split_lines(&after));
        let count = |side: fn(&Change) -> usize| match binary {
            true => 0,
            false => changes.iter().map(side).sum::<usize>() as u32,
        };
        Ok(Some(FileChange {
            renamed_from: Some(then.path.clone()).filter(|path| *path != now.path && old.is_some()),
            added: count(|change| change.new.len()),
            removed: count(|change| change.old.len()),
            binary,
            old,
            ..now
        }))
    }

    pub fn since(&self) -> io::Result<Since> {
        let dossiers = vec![self.later.dossier.clone(), self.earlier.dossier.clone()];
        let (mut since, mut files) = (Since { dossiers, ..Since::default() }, BTreeMap::new());
        let mut paired = HashSet::new();
        for then in &self.earlier.patch.files {
            paired.extend(self.counterpart(then).map(|now| &now.path));
            files.extend(self.file_since(then, &mut since)?.map(|file| (file.path.clone(), file)));
        }
        let added = self.later.patch.files.iter().filter(|file| !paired.contains(&file.path));
        files.extend(added.map(|file| (file.path.clone(), file.clone())));
        Ok(Since { files: files.into_values().collect(), ..since })
    }

    /// Follows each of these ranges of lines in one file. `None` stands for the whole file.
    pub fn follow(
        &self,
        path: &str,
        side: Side,
        ranges: &[Option<Range<usize>>],
    ) -> io::Result<Vec<Followed>> {
        let Some(then) = self.earlier.patch.file(path).cloned().or_else(|| self.unchanged(path))
        else {
            let stays = |lines: &Option<Range<usize>>| Followed {
                path: path.to_owned(),
                lines: lines.clone(),
                changed: false,
            };
            return Ok(ranges.iter().map(stays).collect());
        };
        let now = self.now(&then);
        let [from, to] = [&then, &now].map(|it| if side == Side::Old { &it.old } else { &it.new });
        let (moves, length) = (self.changes(from, to)?, diff::split_lines(&self.read(to)?).len());
        let kept = if side == Side::Old { self.kept_changes(&then, &now)? } else { Vec::new() };
        let follow = |range: &Option<Range<usize>>| {
            let path = now.path.clone();
            let Some(range) = range.clone() else {
                let changed = self.file_since(&then, &mut Since::default())?.is_some();
                return Ok(Followed { path, lines: None, changed });
            };
            // What is said of a removed line is about the change that removes it.
            let is_redone = |(change, now): &(Change, Option<Change>)| {
                change.old.start < range.end && range.start < change.old.end && now.is_none()
            };
            let (lines, changed) = diff::follow(&moves, range.clone());
            let start = lines.start.min(length.saturating_sub(1));
            let lines = (length > 0).then(|| start..lines.end.clamp(start + 1, length));
            Ok(Followed { path, lines, changed: changed || kept.iter().any(is_redone) })
        };
        ranges.iter().map(follow).collect()
    }

    /// A file that the earlier patch left alone, if either round has a version of it.
    fn unchanged(&self, path: &str) -> Option<FileChange> {
        let now = self.later.patch.file(path);
        let blob = self.earlier.patch.left_alone.get(path).or(now.map(|file| &file.old))?;
        Some(FileChange {
            path: path.to_owned(),
            renamed_from: None,
            old: blob.clone(),
            new: blob.clone(),
            class: crate::protocol::Class::Source,
            binary: now.is_some_and(|file| file.binary),
            added: 0,
            removed: 0,
        })
    }

    /// Each change of the earlier file, with the later one that does the same at the same place.
    pub fn kept_changes(
        &self,
        then: &FileChange,
        now: &FileChange,
    ) -> io::Result<Vec<(Change, Option<Change>)>> {
        let [a, b, c, d] = [&then.old, &then.new, &now.old, &now.new].map(|it| self.read(it));
        let texts = [a?, b?, c?, d?];
        let [then_old, then_new, old, new] = texts.each_ref().map(|text| diff::split_lines(text));
        let (moves, later) = (diff::changes(&then_old, &old), diff::changes(&old, &new));
        let twin = |change: &Change| {
            // The base may have gained lines on either side of the change.
            let around = change.old.start.saturating_sub(1)..change.old.end + 1;
            let (room, _) = diff::follow(&moves, around);
            let room = if change.old.start == 0 { 0..room.end } else { room };
            let nearby = later[later.partition_point(|it| it.old.start < room.start)..].iter();
            let mut nearby = nearby.take_while(|it| it.old.end <= room.end);
            let is_same = |it: &&Change| {
                (it.old == change.old || !moves.is_empty())
                    && old[it.old.clone()] == then_old[change.old.clone()]
                    && new[it.new.clone()] == then_new[change.new.clone()]
            };
            nearby.find(is_same).cloned()
        };
        let earlier = diff::changes(&then_old, &then_new).into_iter();
        Ok(earlier.map(|change| (change.clone(), twin(&change))).collect())
    }
}

fn hash(blob: &Option<Blob>) -> Option<&str> {
    blob.as_ref().map(|blob| blob.sha256.as_str())
}

fn origin(file: &FileChange) -> &str {
    if file.old.is_some() { file.old_path() } else { hash(&file.new).unwrap_or_default() }
}

impl Since {
    pub fn read(&self, blob: &Blob) -> io::Result<Vec<u8>> {
        let rebased = self.rebased.get(&blob.sha256).cloned();
        let stored = || self.dossiers.iter().find_map(|dossier| dossier.blob(&blob.sha256).ok());
        rebased.or_else(stored).ok_or_else(|| io::Error::other("neither round has this version"))
    }

    /// The changes in git's format.
    pub fn patch(&self) -> io::Result<Vec<u8>> {
        edits_of(&self.files, |blob| self.read(blob)).map(|edits| diff::render(&edits))
    }
}

/// The edits that these files stand for, sorted by path.
pub(super) fn edits_of(
    files: &[FileChange],
    read: impl Fn(&Blob) -> io::Result<Vec<u8>>,
) -> io::Result<Vec<Edit>> {
    let content = |blob: &Blob| read(blob).map(|it| Content { bytes: it.into(), mode: blob.mode });
    let mut paths: BTreeMap<&str, [Option<Content>; 2]> = BTreeMap::new();
    for file in files {
        if let Some(old) = &file.old {
            paths.entry(file.old_path()).or_default()[0] = Some(content(old)?);
        }
        if let Some(new) = &file.new {
            paths.entry(&file.path).or_default()[1] = Some(content(new)?);
        }
    }
    Ok(paths.into_iter().map(|(path, [old, new])| Edit { path: path.into(), old, new }).collect())
}
