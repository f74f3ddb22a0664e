//! Results on disk: a folder for an evaluation, and in it one append-only file for each share.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::entry::{Design, Entry, FORMAT, MOST_TRIALS};
use super::{Shard, Sheet};
use crate::text;

/// The writing end of one share's file. It holds a lock, so that a share runs only once at a time.
pub(super) struct Ledger {
    pub folder: PathBuf,
    file: File,
}

impl Ledger {
    pub fn open(folder: &Path, shard: Shard) -> Result<Self, String> {
        let path = folder.join(format!("trials{}.jsonl", suffix(shard)));
        let open = || {
            fs::create_dir_all(folder)?;
            let file = OpenOptions::new().append(true).create(true).open(&path)?;
            // A shared disk may have no locks at all.
            if let Err(TryLockError::WouldBlock) = file.try_lock() {
                return Err(io::Error::other("another `eval` is at work on these trials"));
            }
            // A line that a crash tore was never shown to anyone.
            file.set_len(
                memchr::memrchr(b'\n', &fs::read(&path)?).map_or(0, |end| end as u64 + 1),
            )?;
            Ok(Self { folder: std::path::absolute(folder)?, file })
        };
        open().map_err(|error| format!("cannot write {}: {error}", path.display()))
    }

    /// The entry is on disk when this returns.
    pub fn append(&mut self, entry: &Entry) -> Result<(), String> {
        let mut append = || {
            let mut line = serde_json::to_vec(entry)?;
            line.push(b'\n');
            let before = self.file.metadata()?.len();
            let written = self.file.write_all(&line).and_then(|()| self.file.sync_data());
            written.inspect_err(|_| _ = self.file.set_len(before))
        };
        append().map_err(|error| {
            format!("cannot write the results in {}: {error}", self.folder.display())
        })
    }
}

/// What tells a share's files from the others in their folder.
pub(super) fn suffix(shard: Shard) -> String {
    if shard == Shard::WHOLE {
        String::new()
    } else {
        format!("-{}-of-{}", shard.index, shard.count)
    }
}

/// The results files in a folder, or else the file itself.
fn files_at(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(path) else { return vec![path.to_owned()] };
    let is_results = |name: &str| name.starts_with("trials") && name.ends_with(".jsonl");
    let found = entries.flatten().filter(|it| it.file_name().to_str().is_some_and(is_results));
    let mut files: Vec<PathBuf> = found.map(|entry| entry.path()).collect();
    files.sort();
    files
}

/// Reads a results file, or a log that holds what `eval --json` printed among other lines.
fn read(file: &Path) -> Result<Vec<Entry>, String> {
    let mut bytes =
        fs::read(file).map_err(|error| format!("cannot read {}: {error}", file.display()))?;
    // A torn line may end inside a character.
    if let Err(error) = str::from_utf8(&bytes)
        && error.error_len().is_none()
    {
        bytes.truncate(error.valid_up_to());
    }
    let source = text::decode(&bytes).map_err(|cause| format!("{}: {cause}", file.display()))?;
    let mut entries = Vec::new();
    for (number, line) in
        (1..).zip(source.split_inclusive('\n')).filter(|(_, it)| it.starts_with('{'))
    {
        let fault = |cause: String| format!("{}:{number}: {cause}", file.display());
        let value = match serde_json::from_str::<serde_json::Value>(line) {
            Err(_) if !line.ends_with('\n') => break,
            value => {
                value.map_err(|error| fault(format!("the line is damaged ({error}); delete it")))?
            }
        };
        if value["format"].as_u64().is_some_and(|format| format > FORMAT.into()) {
            return Err(fault("it has a later format; upgrade Patch Desk".to_owned()));
        }
        match serde_json::from_value(value)
            .map_err(|error| fault(format!("this is no result ({error})")))?
        {
            Entry::EvalStarted(design) if !is_sound(&design) => {
                return Err(fault("its counts of trials are impossible".to_owned()));
            }
            entry => entries.push(entry),
        }
    }
    Ok(entries)
}

fn is_sound(design: &Design) -> bool {
    (1..=MOST_TRIALS).contains(&design.trials) && design.k > 0 && !design.tasks.is_empty()
}

/// Every entry of these folders and files, which must all belong to the evaluation with this key,
/// or else to the same one.
pub(super) fn entries(paths: &[PathBuf], key: Option<&str>) -> Result<Vec<Entry>, String> {
    let (mut all, mut first) = (Vec::new(), key.map(|key| (key.to_owned(), "this one".to_owned())));
    for file in paths.iter().flat_map(|path| files_at(path)) {
        let entries = read(&file)?;
        for entry in &entries {
            let Entry::EvalStarted(design) = entry else { continue };
            let (key, name) =
                first.get_or_insert_with(|| (design.key.clone(), file.display().to_string()));
            if design.key != *key {
                return Err(format!(
                    "{} is of another evaluation than {name}: the tasks, the agent or its limits differ; keep each in a folder of its own",
                    file.display()
                ));
            }
        }
        if !matches!(
            entries.iter().find(|it| **it != Entry::Other),
            None | Some(Entry::EvalStarted(_))
        ) {
            return Err(format!(
                "{} does not say which evaluation it is of; its first line is missing",
                file.display()
            ));
        }
        all.extend(entries);
    }
    Ok(all)
}

/// Joins the results of any shares into one sheet of the whole evaluation.
pub fn gather(paths: &[PathBuf], k: Option<u32>) -> Result<Sheet, String> {
    let has_results = |path: &PathBuf| {
        Ok::<bool, String>(
            entries(std::slice::from_ref(path), None)?.iter().any(|it| *it != Entry::Other),
        )
    };
    for path in paths {
        if !has_results(path)? {
            let wanted =
                "name an evaluation's folder, a trials.jsonl, or the output of `eval --json`";
            return Err(format!("{} holds no results; {wanted}", path.display()));
        }
    }
    let entries = entries(paths, None)?;
    let designs = entries
        .iter()
        .filter_map(|it| if let Entry::EvalStarted(design) = it { Some(design) } else { None });
    let design = designs.max_by_key(|design| design.trials).ok_or("no results were named")?;
    let k = k.unwrap_or(design.k);
    check_k(k, design.trials)?;
    let mut sheet = Sheet::new(Design { shard: Shard::WHOLE, k, ..design.clone() });
    entries.iter().for_each(|entry| _ = sheet.apply(entry));
    Ok(sheet)
}

pub(super) fn check_k(k: u32, trials: u32) -> Result<(), String> {
    if !(1..=trials).contains(&k) {
        return Err(format!(
            "-k must be from 1 to the number of trials, which is {trials}: pass@{k} has no unbiased estimate"
        ));
    }
    Ok(())
}

/// The folder in which this share has work left, or else a new one. Shares that start together
/// choose the same.
pub(super) fn own_folder(data: &Path, design: &Design, fresh: bool) -> Result<PathBuf, String> {
    let name = &text::sha256(format!("{} {}", design.key, design.trials))[..10];
    let folder = |number: u32| data.join("evals").join(format!("{name}-{number}"));
    let last = (1..).take_while(|number| folder(*number).exists()).last().unwrap_or(0);
    let mut sheet = Sheet::new(design.clone());
    if last > 0 && !fresh {
        entries(&[folder(last)], Some(&design.key))?
            .iter()
            .for_each(|entry| _ = sheet.apply(entry));
        if sheet.ungraded().next().is_some() || sheet.places().next().is_none() {
            return Ok(folder(last));
        }
    }
    Ok(folder(last + 1))
}

/// The folder of the evaluation that last had a result.
pub fn latest(data: &Path) -> Result<PathBuf, String> {
    let folders = fs::read_dir(data.join("evals")).into_iter().flatten().flatten();
    let files = folders.flat_map(|folder| files_at(&folder.path()));
    let newest = files.max_by_key(|file| file.metadata().and_then(|meta| meta.modified()).ok());
    newest.and_then(|file| file.parent().map(Path::to_owned)).ok_or_else(|| {
        "there is no evaluation yet; try `patch-desk eval bundled`, or name a folder".to_owned()
    })
}

/// Where the reports over these results go: beside them if they are in one folder.
pub fn merged_folder(data: &Path, paths: &[PathBuf]) -> PathBuf {
    match paths {
        [only] if only.is_dir() => only.clone(),
        _ => data
            .join("evals")
            .join(Timestamp::now().strftime("merged-%Y%m%dT%H%M%S%.3f").to_string()),
    }
}
