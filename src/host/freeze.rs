//! Freezing a patch: from here on, what is checked, shown and applied is these bytes.

use std::collections::{HashMap, HashSet};
use std::io;

use super::recorder::Recorder;
use crate::config::{CheckCommand, Settings};
use crate::diff::{self, Rendered};
use crate::dossier::{Dossier, PATCH};
use crate::proof::sort::{Sorted, class_of_path, run_by, sort};
use crate::protocol::{Blob, Class, Content, Edit, Event, FileChange, Halt, Patch, Status};
use crate::text::{self, words};
use crate::workspace::Tree;

/// Stores the patch in the dossier, announces it, and returns it sorted.
pub(super) fn freeze(
    edits: Vec<Edit>,
    base: &Tree,
    settings: &Settings,
    recorder: &Recorder,
) -> Result<Vec<Sorted>, Halt> {
    let budget = settings.budgets.dossier_bytes;
    let contents = || edits.iter().flat_map(|edit| edit.old.iter().chain(&edit.new));
    let blob_bytes: u64 = contents().map(|content| content.bytes.len() as u64).sum();
    let fits = |patch_bytes: usize| match blob_bytes + patch_bytes as u64 + recorder.journal_bytes()
    {
        size if size > budget => {
            Err(recorder.spent(&format!("{} for the dossier", words::size(budget)), "dossier"))
        }
        _ => Ok(()),
    };
    fits(0)?;
    let unwritten = |error: io::Error| {
        Halt::new(Status::Aborted, format!("The patch cannot be stored: {error}"))
    };
    let (hashes, sorted, rendered) = std::thread::scope(|scope| {
        let hashes = scope.spawn(|| store_blobs(contents().collect(), &recorder.dossier));
        let sorted = sort(edits.clone(), base, &classes(base, settings));
        let Rendered { bytes, entries } = diff::render(&edits);
        let rendered = fits(bytes.len()).and_then(|()| {
            recorder.dossier.write(PATCH, &bytes).map_err(unwritten)?;
            Ok((text::sha256(bytes), entries))
        });
        (hashes.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), sorted, rendered)
    });
    let (hashes, (digest, entries)) = (hashes.map_err(unwritten)?, rendered?);

    let blob = |content: &Content| Blob {
        sha256: hashes.get(&address(content)).cloned().unwrap_or_default(),
        size: content.bytes.len() as u64,
        mode: content.mode,
    };
    let class = |path: &str| {
        let index = sorted.binary_search_by(|file| file.edit.path.as_str().cmp(path));
        index.map_or(Class::Source, |index| sorted[index].class)
    };
    let files = entries.iter().map(|entry| FileChange {
        path: entry.path.to_owned(),
        renamed_from: entry.renamed_from.map(str::to_owned),
        old: entry.old.map(blob),
        new: entry.new.map(blob),
        class: class(entry.path),
        binary: entry.binary,
        added: entry.added,
        removed: entry.removed,
    });
    recorder.emit(Event::PatchFrozen(Patch { digest, files: files.collect() }));
    Ok(sorted)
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

/// The hash of each content, by its address.
fn store_blobs(contents: Vec<&Content>, dossier: &Dossier) -> io::Result<HashMap<usize, String>> {
    let store = |content: &&Content| Ok((address(content), dossier.store_blob(&content.bytes)?));
    diff::spread(&contents, store).into_iter().collect()
}

fn address(content: &Content) -> usize {
    content.bytes.as_ptr().addr()
}
