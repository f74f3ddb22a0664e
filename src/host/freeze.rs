//! Freezing a patch: from here on, what is checked, shown and applied is these bytes.

use super::recorder::Recorder;
use crate::config::Settings;
use crate::diff;
use crate::dossier::PATCH;
use crate::proof::sort::{Sorted, sort};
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
    let unwritten = |error: std::io::Error| {
        Halt::new(Status::Aborted, format!("The patch cannot be stored: {error}"))
    };
    let store = |content: &Content| {
        let sha256 = recorder.dossier.store_blob(&content.bytes)?;
        Ok((content.bytes.as_ptr().addr(), sha256))
    };
    let (rendered, sorted, hashes) = std::thread::scope(|scope| {
        let hashes = scope.spawn(|| {
            contents()
                .map(store)
                .collect::<std::io::Result<std::collections::HashMap<usize, String>>>()
        });
        let rendered = diff::render(&edits);
        (rendered, sort(edits.clone(), base, &|path| settings.classes.of(path)), hashes.join())
    });
    let hashes =
        hashes.unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map_err(unwritten)?;
    fits(rendered.bytes.len())?;
    recorder.dossier.write(PATCH, &rendered.bytes).map_err(unwritten)?;

    let blob = |content: &Content| Blob {
        sha256: hashes.get(&content.bytes.as_ptr().addr()).cloned().unwrap_or_default(),
        size: content.bytes.len() as u64,
        mode: content.mode,
    };
    let class = |path: &str| {
        let index = sorted.binary_search_by(|file| file.edit.path.as_str().cmp(path));
        index.map_or(Class::Source, |index| sorted[index].class)
    };
    let files = rendered.entries.iter().map(|entry| FileChange {
        path: entry.path.to_owned(),
        renamed_from: entry.renamed_from.map(str::to_owned),
        old: entry.old.map(blob),
        new: entry.new.map(blob),
        class: class(entry.path),
        binary: entry.binary,
        added: entry.added,
        removed: entry.removed,
    });
    recorder.emit(Event::PatchFrozen(Patch {
        digest: text::sha256(&rendered.bytes),
        files: files.collect(),
    }));
    Ok(sorted)
}
