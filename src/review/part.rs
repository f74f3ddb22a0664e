//! Takes a run's patch without some of its files or hunks, so that the rest can be judged afresh.

use std::collections::{BTreeMap, HashMap};
use std::ops::{Range, RangeInclusive};

use color_eyre::eyre::{Result, bail, ensure, eyre};

use super::compare::edits_of;
use super::open_sealed;
use crate::change::diff::{self, Change, Hunk};
use crate::change::workspace::{FixedEdits, Selection};
use crate::dossier::Dossier;
use crate::protocol::{Blob, FileChange, PartOfRun, Patch, RunKind, Target, Work};
use crate::util::text::{self, words};

/// The unchanged lines that `patch.diff` has around each change. They decide what one hunk is.
pub(super) const CONTEXT: usize = 3;

/// What is left of a run's patch.
#[derive(Clone)]
pub struct Part {
    pub source: Dossier,
    pub selection: Selection,
    pub work: Work,
    pub title: String,
}

impl Part {
    /// Each of `drops` is `PATH`, `PATH:LINE` for the hunk at that line of the new file, or
    /// `PATH:LINE-END` for only the changes in those lines.
    pub fn of(dossier: &Dossier, drops: &[String]) -> Result<Self> {
        let state = open_sealed(dossier)?;
        let (setup, patch) = (state.setup, state.patch.unwrap_or_default());
        ensure!(
            setup.kind != RunKind::Trial,
            "run {} is a trial, which takes no decision",
            setup.run
        );
        let mut wanted: BTreeMap<&str, Vec<Option<Lines>>> = BTreeMap::new();
        let mut dropped = Vec::new();
        for drop in drops {
            let (file, lines) = place(&patch, drop, &setup.repo)?;
            let at = drop.rsplit_once(':').filter(|_| lines.is_some());
            dropped.push(format!(
                "{}{}",
                file.path,
                at.map(|it| format!(":{}", it.1)).unwrap_or_default()
            ));
            wanted.entry(&file.path).or_default().push(lines);
        }
        let (mut files, mut cut) = (Vec::new(), HashMap::new());
        for file in &patch.files {
            let places = wanted.remove(file.path.as_str()).unwrap_or_default();
            let Some(places) = places.into_iter().collect::<Option<Vec<Lines>>>() else { continue };
            match (&file.old, &file.new) {
                _ if places.is_empty() => files.push(file.clone()),
                (Some(old), Some(new)) if !file.binary => {
                    let [old_bytes, new_bytes] = [old, new].map(|blob| dossier.blob(&blob.sha256));
                    let bytes = without_hunks(&file.path, &old_bytes?, &new_bytes?, &places)?;
                    let new = Blob {
                        sha256: text::sha256(&bytes),
                        size: bytes.len() as u64,
                        mode: new.mode,
                    };
                    cut.insert(new.sha256.clone(), bytes);
                    files.push(FileChange { new: Some(new), ..file.clone() });
                }
                // Such a file is all one hunk.
                _ => {}
            }
        }
        let read = |blob: &Blob| {
            cut.get(&blob.sha256).cloned().map_or_else(|| dossier.blob(&blob.sha256), Ok)
        };
        let mut edits = edits_of(&files, read)?;
        edits.retain(|edit| edit.old != edit.new);
        ensure!(
            !edits.is_empty(),
            "nothing would be left of the patch; reject run {} instead",
            setup.run
        );

        let mut work = setup.work;
        work.target = work.target.or(setup.in_tree.then_some(Target::WorkingTree { since: None }));
        let part = work.part.get_or_insert(PartOfRun { sources: Vec::new(), dropped: Vec::new() });
        part.sources.push(dossier.folder().to_owned());
        part.dropped.extend(dropped);
        let whole = setup.title.split(", without ").next().unwrap_or_default();
        let title = match &part.dropped[..] {
            [] => setup.title.clone(),
            dropped => format!("{whole}, without {}", words::some_of(dropped, 2)),
        };
        // An agent's patch was made on top of the working tree, as a patch file is.
        let on_tree = Target::Patch { name: String::new(), bytes: Vec::new() };
        let fixed = FixedEdits { revision: state.base.and_then(|base| base.revision), edits };
        let target = work.target.clone().unwrap_or(on_tree);
        let selection = Selection { fixed: Some(fixed), ..target.into() };
        Ok(Self { source: dossier.clone(), selection, work, title })
    }
}

/// Lines of the new file, from 1.
enum Lines {
    HunkAt(usize),
    Only(RangeInclusive<usize>),
}

/// The file and the lines that `drop` names. A path starts at the root, or at the user's folder.
fn place<'a>(patch: &'a Patch, drop: &str, root: &str) -> Result<(&'a FileChange, Option<Lines>)> {
    let find = |path: &str| {
        let whole =
            std::path::absolute(path).map(|it| text::joined_path("", &text::path_to_text(&it)));
        let inside = whole.ok().and_then(|whole| {
            Some(whole.strip_prefix(root.trim_start_matches('/'))?.strip_prefix('/')?.to_owned())
        });
        let named = |path: &str| {
            patch.file(path).or_else(|| patch.files.iter().find(|file| file.old_path() == path))
        };
        named(path).or_else(|| named(&inside?))
    };
    if let Some(file) = find(drop) {
        return Ok((file, None));
    }
    let (path, at) = drop.rsplit_once(':').unwrap_or((drop, ""));
    let file = find(path).ok_or_else(|| {
        let paths = Vec::from_iter(patch.files.iter().map(|file| file.path.as_str()));
        eyre!("the patch does not change `{path}`; it changes {}", words::some_of(&paths, 8))
    })?;
    let number = |digits: &str| digits.parse::<usize>().ok().filter(|line| *line > 0);
    let lines = match at.split_once('-') {
        Some((first, last)) => number(first).zip(number(last)).map(|(a, b)| Lines::Only(a..=b)),
        None => number(at).map(Lines::HunkAt),
    };
    ensure!(lines.is_some(), "`{at}` is no line; write {path}:LINE, and count from 1");
    Ok((file, lines))
}

/// The hunk at a line of the new file, which has `length` lines.
fn find_hunk(hunks: &[Hunk], line: usize, length: usize) -> Option<&Hunk> {
    // Code that is removed at the end of a file is placed on the line after its last.
    let index = line.saturating_sub(if line == length + 1 { 2 } else { 1 });
    hunks.iter().find(|hunk| hunk.new.contains(&index) || length == 0)
}

/// The lines of the old file within which the changes of the hunk at this new `line` start.
pub fn hunk_at(dossier: &Dossier, file: &FileChange, line: u32) -> Option<Range<usize>> {
    let read =
        |blob: &Option<Blob>| blob.as_ref().map(|blob| dossier.blob(&blob.sha256)).transpose();
    let texts = [read(&file.old).ok()?, read(&file.new).ok()?].map(Option::unwrap_or_default);
    let [old, new] = texts.each_ref().map(|text| diff::split_lines(text));
    let hunks = diff::hunks(&diff::changes(&old, &new), old.len(), CONTEXT);
    let changes = &find_hunk(&hunks, line as usize, new.len())?.changes;
    Some(changes.first()?.old.start..changes.last()?.old.start + 1)
}

fn without_hunks(path: &str, old: &[u8], new: &[u8], places: &[Lines]) -> Result<Vec<u8>> {
    let (old, new) = (diff::split_lines(old), diff::split_lines(new));
    let changes = diff::changes(&old, &new);
    let hunks = diff::hunks(&changes, old.len(), CONTEXT);
    let mut dropped: Vec<&Change> = Vec::new();
    for place in places {
        let before = dropped.len();
        match place {
            Lines::HunkAt(line) => {
                dropped
                    .extend(find_hunk(&hunks, *line, new.len()).iter().flat_map(|it| &it.changes));
            }
            Lines::Only(lines) => dropped.extend(changes.iter().filter(|change| {
                change.new.start < *lines.end()
                    && *lines.start() <= change.new.end.max(change.new.start + 1)
            })),
        }
        if dropped.len() == before {
            let starts =
                Vec::from_iter(hunks.iter().map(|it| (it.changes[0].new.start + 1).to_string()));
            match starts.is_empty() {
                true => bail!("no line of `{path}` changes; drop it without a line"),
                false => bail!(
                    "`{path}` has no hunk at that line; its hunks start at line {}",
                    words::some_of(&starts, 10)
                ),
            }
        }
    }
    dropped.sort_by_key(|change| change.old.start);
    let is_dropped =
        |it: &Change| dropped.binary_search_by_key(&it.old.start, |it| it.old.start).is_ok();
    Ok(diff::without(&old, &new, &changes, is_dropped))
}
