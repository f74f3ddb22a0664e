//! Stores an evaluation's results, with one append-only file for each share, and joins them again
//! from folders, files and logs. It also chooses the folder when the user names none.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use color_eyre::eyre::{OptionExt, Result, WrapErr, bail, eyre};
use jiff::Timestamp;

use super::entry::{Design, Entry, FORMAT, MOST_TRIALS};
use super::{Shard, Sheet};
use crate::util::append_log::{AppendLog, whole_lines};
use crate::util::{durable, text};

/// A copy of the results that were merged from elsewhere.
const MERGED: &str = "merged.jsonl";

/// Appends one share's results. It holds a lock, so that a share runs only once at a time.
pub(super) struct ResultsWriter {
    pub folder: PathBuf,
    file: File,
    log: AppendLog,
}

impl ResultsWriter {
    pub fn open(folder: &Path, shard: Shard) -> Result<Self> {
        let path = folder.join(format!("trials{}.jsonl", shard.suffix()));
        let open = || {
            durable::private_folder(folder)?;
            let mut log = AppendLog::at(&path);
            let file = log.open()?;
            // A shared disk may have no locks at all.
            if let Err(TryLockError::WouldBlock) = file.try_lock() {
                return Err(io::Error::other("another `eval` is at work on these trials"));
            }
            log.read_new(&file)?;
            Ok(Self { folder: std::path::absolute(folder)?, file, log })
        };
        open().wrap_err_with(|| format!("cannot write {}", path.display()))
    }

    /// The entry is on disk when this returns.
    pub fn append(&mut self, entry: &Entry) -> Result<()> {
        let line = serde_json::to_vec(entry).map_err(io::Error::from);
        line.and_then(|line| self.log.append(&self.file, &line))
            .wrap_err_with(|| format!("cannot write the results in {}", self.folder.display()))
    }
}

/// The results files in a folder, or else the file itself.
pub(super) fn files_at(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(path) else { return vec![path.to_owned()] };
    let is_results = |name: &str| name.starts_with("trials") && name.ends_with(".jsonl");
    let found =
        entries.flatten().filter(|entry| entry.file_name().to_str().is_some_and(is_results));
    let mut files: Vec<PathBuf> = found.map(|entry| entry.path()).collect();
    files.sort();
    files.extend(Some(path.join(MERGED)).filter(|merged| files.is_empty() && merged.is_file()));
    files
}

/// Reads a results file, or a log that holds what `eval --json` printed among other lines.
fn read(file: &Path) -> Result<Vec<Entry>> {
    let bytes = fs::read(file).wrap_err_with(|| format!("cannot read {}", file.display()))?;
    let saved = encoding_rs::UTF_8.decode(&bytes).0;
    let source = String::from_utf8_lossy(whole_lines(saved.as_bytes()));
    let mut entries = Vec::new();
    for (number, line) in (1..).zip(source.lines()).filter(|(_, line)| line.starts_with("{\"")) {
        let fault = |cause: String| eyre!("{}:{number}: {cause}", file.display());
        let value: serde_json::Value = serde_json::from_str(line)
            .map_err(|error| fault(format!("the line is damaged ({error}); delete it")))?;
        if value["format"].as_u64().is_some_and(|format| format > FORMAT.into()) {
            return Err(fault("it has a later format; upgrade Patch Desk".to_owned()));
        }
        match serde_json::from_value(value)
            .map_err(|error| fault(format!("this is no result ({error})")))?
        {
            Entry::EvalStarted(design) if !is_sound(&design) => {
                return Err(fault("its counts of trials are impossible".to_owned()));
            }
            Entry::Other => {}
            entry => entries.push(entry),
        }
    }
    Ok(entries)
}

fn is_sound(design: &Design) -> bool {
    (1..=MOST_TRIALS).contains(&design.trials) && design.k > 0 && !design.tasks.is_empty()
}

/// The results in a folder, which must all belong to the evaluation with this key.
pub(super) fn earlier(folder: &Path, key: &str) -> Result<Vec<Entry>> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    entries_of(folder, &mut Some((key.to_owned(), "this one".to_owned())))
}

/// `first` is the key that all results must have, and what to call its evaluation.
fn entries_of(path: &Path, first: &mut Option<(String, String)>) -> Result<Vec<Entry>> {
    let mut all = Vec::new();
    for file in files_at(path) {
        let entries = read(&file)?;
        for entry in &entries {
            let Entry::EvalStarted(design) = entry else { continue };
            let (key, name) =
                first.get_or_insert_with(|| (design.key.clone(), file.display().to_string()));
            if design.key != *key {
                bail!(
                    "{} is of another evaluation than {name}: the tasks, the agent or its limits differ; keep each in a folder of its own",
                    file.display()
                );
            }
        }
        if !matches!(entries.first(), None | Some(Entry::EvalStarted(_))) {
            bail!(
                "{} does not say which evaluation it is of; its first line is missing",
                file.display()
            );
        }
        all.extend(entries);
    }
    Ok(all)
}

/// The results of any shares of one evaluation.
pub struct Gathered(Vec<Entry>);

impl Gathered {
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let (mut all, mut first) = (Vec::new(), None);
        for path in paths {
            let entries = entries_of(path, &mut first)?;
            if entries.is_empty() {
                let wanted =
                    "name an evaluation's folder, a trials.jsonl, or the output of `eval --json`";
                bail!("{} holds no results; {wanted}", path.display());
            }
            all.extend(entries);
        }
        Ok(Self(all))
    }

    /// One sheet of the whole evaluation.
    pub fn sheet(&self, k: Option<u32>) -> Result<Sheet> {
        let designs = self.0.iter().filter_map(|entry| {
            if let Entry::EvalStarted(design) = entry { Some(design) } else { None }
        });
        let design =
            designs.max_by_key(|design| design.trials).ok_or_eyre("no results were named")?;
        let k = k.unwrap_or(design.k);
        check_k(k, design.trials)?;
        Ok(Sheet::new(Design { shard: Shard::WHOLE, k, ..design.clone() }, &self.0))
    }

    /// Keeps them beside their reports, so that the folder can be opened by itself.
    pub fn keep_in(&self, folder: &Path) -> Result<()> {
        if files_at(folder).iter().any(|file| !file.ends_with(MERGED)) {
            return Ok(());
        }
        let lines = self.0.iter().map(|entry| format!("{}\n", serde_json::json!(entry)));
        let written =
            durable::replace_private(&folder.join(MERGED), lines.collect::<String>().as_bytes());
        written.wrap_err_with(|| format!("cannot write the results in {}", folder.display()))
    }
}

pub(super) fn check_k(k: u32, trials: u32) -> Result<()> {
    if !(1..=trials).contains(&k) {
        bail!(
            "-k must be from 1 to the number of trials, which is {trials}: pass@{k} has no unbiased estimate"
        );
    }
    Ok(())
}

/// The folder in which any share has work left, or else a new one. So all shares choose the same.
pub(super) fn own_folder(data: &Path, design: &Design, fresh: bool) -> Result<PathBuf> {
    // An earlier version left this folder open to others.
    _ = durable::make_private(&data.join("evals"), true);
    let name = &text::sha256(format!("{} {}", design.key, design.trials))[..10];
    let folder = |number: u32| data.join("evals").join(format!("{name}-{number}"));
    let last = (1..).take_while(|number| folder(*number).exists()).last().unwrap_or(0);
    if last > 0 && !fresh {
        let whole = Design { shard: Shard::WHOLE, ..design.clone() };
        let sheet = Sheet::new(whole, &earlier(&folder(last), &design.key)?);
        if sheet.ungraded().next().is_some() {
            return Ok(folder(last));
        }
    }
    Ok(folder(last + 1))
}

/// The folder of the evaluation that last had a result.
pub fn latest(data: &Path) -> Result<PathBuf> {
    let folders = fs::read_dir(data.join("evals")).into_iter().flatten().flatten();
    let files = folders.flat_map(|folder| files_at(&folder.path()));
    let newest = files.max_by_key(|file| file.metadata().and_then(|meta| meta.modified()).ok());
    newest.and_then(|file| file.parent().map(Path::to_owned)).ok_or_else(|| {
        eyre!("there is no evaluation yet; try `patch-desk eval bundled`, or name a folder")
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
