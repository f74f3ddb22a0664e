//! Freezes a patch: stores its bytes in the dossier, and classifies its files. From then on, what
//! is checked, shown and applied is exactly those bytes.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::convert::Infallible;
use std::io;

use sha2::{Digest, Sha256};

use crate::change::classify::{ClassifiedEdit, class_of_path, classify, run_by};
use crate::change::diff::{self, Entry};
use crate::change::workspace::{Tree, quick_to_show};
use crate::config::{CheckCommand, Settings};
use crate::dossier::Recorder;
use crate::dossier::{Dossier, PATCH};
use crate::protocol::{Blob, Bytes, Class, Content, Edit, Event, FileChange, Halt, Patch, Side};
use crate::util::par_map;
use crate::util::text::{self, words};

/// A patch of more files than this takes long enough to freeze that a preview is worth it.
const MANY_FILES: usize = 200;

/// The old and the new version at each path.
type Blobs<'a> = HashMap<&'a str, [Option<Blob>; 2]>;

/// Stores the patch in the dossier, announces it, and returns it classified. `earlier_paths` are
/// those that earlier rounds changed.
pub fn freeze(
    edits: Vec<Edit>,
    earlier_paths: &BTreeSet<String>,
    base: &Tree,
    settings: &Settings,
    recorder: &Recorder,
) -> Result<Vec<ClassifiedEdit>, Halt> {
    let budget = settings.budgets.dossier_bytes;
    let contents = edits.iter().flat_map(|edit| edit.old.iter().chain(&edit.new));
    let mut size =
        recorder.journal_bytes() + contents.map(|file| file.bytes.len() as u64).sum::<u64>();
    let spent = || recorder.spent(&format!("{} for the dossier", words::size(budget)), "dossier");
    if size > budget {
        return Err(spent());
    }
    let mut digest = Sha256::new();
    let (blobs, changes, entries) = std::thread::scope(|scope| {
        let blobs = scope.spawn(|| store_blobs(&edits, &recorder.dossier));
        let changes = classify(edits.clone(), base, &classes(base, settings));
        let entries = recorder.dossier.write_with(PATCH, |file| {
            diff::render_to(&edits, |section| {
                size += section.len() as u64;
                digest.update(section);
                if size > budget {
                    Err(io::ErrorKind::QuotaExceeded.into())
                } else {
                    file.write_all(section)
                }
            })
        });
        (blobs.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), changes, entries)
    });
    let (blobs, entries) =
        blobs.and_then(|blobs| Ok((blobs, entries?))).map_err(|error| match size > budget {
            true => spent(),
            false => Halt::setup(format!("The patch cannot be stored: {error}")),
        })?;
    let (digest, files) = (text::hex(&digest.finalize()), described(&entries, &blobs, &changes));
    // These only help to compare rounds, so one that cannot be stored is left out.
    let left_alone = earlier_paths.iter().filter(|path| !blobs.contains_key(path.as_str()));
    let left_alone = left_alone.filter_map(|path| {
        size += base.size(path).unwrap_or(0);
        let stored = (size <= budget).then(|| store(&base.get(path), &recorder.dossier));
        Some((path.clone(), stored?.ok()?))
    });
    recorder.emit(Event::PatchFrozen(Patch { digest, files, left_alone: left_alone.collect() }));
    Ok(changes)
}

/// Announces the first files of a large patch, which can be read while the rest is frozen.
pub fn preview(edits: &[Edit], base: &Tree, settings: &Settings, recorder: &Recorder) {
    if edits.len() <= MANY_FILES {
        return;
    }
    let size = |file: &Option<Content>| file.as_ref().map(|file| file.bytes.len());
    let sizes = Vec::from_iter(edits.iter().map(|edit| [size(&edit.old), size(&edit.new)]));
    let first = edits[..quick_to_show(&sizes, usize::MAX)].to_vec();
    if !first.is_empty()
        && let Ok(blobs) = store_blobs(&first, &recorder.dossier)
    {
        let Ok(entries) = diff::render_to::<Infallible>(&first, |_| Ok(()));
        let changes = classify(first.clone(), base, &classes(base, settings));
        recorder.emit(Event::PatchPreviewed { files: described(&entries, &blobs, &changes) });
    }
}

/// Describes edits for which there is no dossier yet, and gives each version's bytes by their hash.
pub fn describe_unstored(edits: &[Edit]) -> (Vec<FileChange>, HashMap<String, Bytes>) {
    let mut held = HashMap::new();
    let mut hold = |content: &Option<Content>| {
        let Content { bytes, mode } = content.clone()?;
        let blob = Blob { sha256: text::sha256(&bytes), size: bytes.len() as u64, mode };
        held.insert(blob.sha256.clone(), bytes);
        Some(blob)
    };
    let blobs = edits.iter().map(|edit| (edit.path.as_str(), [hold(&edit.old), hold(&edit.new)]));
    let Ok(entries) = diff::render_to::<Infallible>(edits, |_| Ok(()));
    (described(&entries, &blobs.collect(), &[]), held)
}

/// A file that is not among the `changes` is classified by its name.
fn described(
    entries: &[Entry<'_>],
    blobs: &Blobs<'_>,
    changes: &[ClassifiedEdit],
) -> Vec<FileChange> {
    let blob =
        |path: &str, side: Side| blobs.get(path).and_then(|both| both[side as usize].clone());
    let class = |path: &str| {
        let index = changes.binary_search_by(|file| file.edit.path.as_str().cmp(path));
        index.map_or_else(|_| class_of_path(path), |index| changes[index].class)
    };
    let files = entries.iter().map(|entry| FileChange {
        path: entry.path.to_owned(),
        renamed_from: entry.renamed_from.map(str::to_owned),
        old: blob(entry.renamed_from.unwrap_or(entry.path), Side::Old),
        new: blob(entry.path, Side::New),
        class: class(entry.path),
        binary: entry.binary,
        added: entry.added,
        removed: entry.removed,
    });
    files.collect()
}

/// The user's overrides, and then as harness each script that a check runs.
fn classes(base: &Tree, settings: &Settings) -> impl Fn(&str) -> Option<Class> {
    let run_by = |check: &CheckCommand| run_by(&check.line.display(), &check.dir, base);
    let scripts: HashSet<String> = settings.all_checks().flat_map(run_by).collect();
    move |path| {
        let is_script = scripts.contains(path) && class_of_path(path) == Class::Source;
        settings.classes.of(path).or(is_script.then_some(Class::Harness))
    }
}

fn store_blobs<'a>(edits: &'a [Edit], dossier: &Dossier) -> io::Result<Blobs<'a>> {
    let both = |edit: &'a Edit| {
        Ok((edit.path.as_str(), [store(&edit.old, dossier)?, store(&edit.new, dossier)?]))
    };
    par_map(edits, both).into_iter().collect()
}

fn store(content: &Option<Content>, dossier: &Dossier) -> io::Result<Option<Blob>> {
    let stored = content.clone().map(|Content { bytes, mode }| {
        Ok(Blob { sha256: dossier.store_blob(&bytes)?, size: bytes.len() as u64, mode })
    });
    stored.transpose()
}
