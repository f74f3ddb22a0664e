//! Makes the private copy of the base, from which every view is made.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU32;
use std::sync::mpsc;
use std::thread::JoinHandle;
use std::time::{Duration, SystemTime};

use color_eyre::eyre::Result;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;

use super::borrow::borrow_git;
use super::copy::{Copied, copy_files, copy_readable, make_folders};
use super::history::checked_out;
use super::ignored::{self, Ignored, NODE_MODULES};
use super::spill::SpillWriter;
use super::stage::put;
use super::tree::{Disk, Entry, Tree};
use super::{Scan, folders_above, read_file};
use crate::config::Globs;
use crate::protocol::{BaseInfo, Bytes, Content, FileMode};
use crate::sandbox::{Mount, Scratch, remove_tree};
use crate::util::{par_map, text};

/// File times come from a clock that may be this far behind the one that times the scan.
const TICK: Duration = Duration::from_millis(20);

/// One run's copy. Dropping it removes the copy and every view.
pub struct Workspace {
    /// The repository's own path.
    pub root: PathBuf,
    pub base: Tree,
    pub info: BaseInfo,
    pub(super) ignored: Ignored,
    /// The projects beside the repository that it depends on.
    pub(super) siblings: BTreeSet<PathBuf>,
    /// The object stores that the copy's `.git` borrows.
    pub(super) objects: Vec<Mount>,
    pub(super) stages: AtomicU32,
    /// When the working tree's build output last changed, and when that was noticed.
    built: Mutex<(Option<SystemTime>, SystemTime)>,
    /// Takes folders to delete, so that no verdict waits for that.
    pub(super) discard: mpsc::Sender<Option<PathBuf>>,
    cleaner: Option<JoinHandle<()>>,
    pub(super) scratch: Scratch,
}

impl Scan {
    /// Also learns the credentials in ignored folders. `secrets` are the files that checks may see.
    pub(super) fn survey_ignored(&self, secrets: &Globs) -> Ignored {
        let entries = self.base.disk.ignored.iter().filter(|path| !self.as_is.contains(*path));
        let mut ignored = Ignored::survey(&self.repo.root, entries, secrets);
        ignored.files.extend(self.as_is.iter().cloned());
        ignored
    }
}

impl Workspace {
    /// `secrets` are the secret files that checks may see.
    pub fn snapshot(
        scan: &Scan,
        parent: &Path,
        secrets: &Globs,
        cancel: &CancellationToken,
    ) -> io::Result<Self> {
        let (root, live) = (&scan.repo.root, &scan.base.disk);
        let scratch = Scratch::new(parent)?;
        let dir = scratch.path().join("base");
        let mut ignored = scan.survey_ignored(secrets);
        let (modules, environments): (Vec<_>, Vec<_>) =
            scan.borrowed().into_iter().partition(|(path, _)| path.ends_with(NODE_MODULES));
        modules.iter().for_each(|(path, lender)| ignored.borrow_modules(path, lender));
        // Where the base has a file or a link, nothing may be put: a link could lead out of the copy.
        let has_room = |path: &String| {
            !matches!(scan.base.entry(path), Entry::File | Entry::Symlink | Entry::BelowFile)
        };
        ignored.folders.retain(has_room);
        ignored.files.retain(has_room);
        ignored.mounted.retain(|mounted| has_room(&mounted.path));
        let built = last_built(&ignored);
        make_folders(&dir, &scan.folders)?;
        let files = copy_base(scan, &dir, cancel)?;
        make_folders(&dir, &ignored.folders)?;
        copy_readable(root, &dir, &ignored.files, cancel)?;
        for mounted in &ignored.mounted {
            let place = dir.join(text::text_to_path(&mounted.path));
            if mounted.is_folder { fs::create_dir_all(place)? } else { fs::write(place, "")? }
        }
        for (path, lender) in &environments {
            std::os::unix::fs::symlink(lender.join(path), dir.join(text::text_to_path(path)))?;
        }
        let borrowed = modules.into_iter().chain(environments).map(|(path, _)| path);
        let installed = BTreeSet::from_iter(live.ignored.iter().cloned().chain(borrowed));
        let git = scan.repo.git.as_ref();
        let objects = git.map(|git| borrow_git(git, &dir, scratch.path(), cancel)).transpose()?;

        let mut digest = Sha256::new();
        for (path, file) in &files {
            digest.update(format!("{} {} {path}\0", file.mode.octal(), text::hex(&file.sha256)));
        }
        let info = BaseInfo {
            revision: scan.revision.clone(),
            digest: text::hex(&digest.finalize()),
            files: files.len() as u64,
            bytes: files.values().map(|file| file.size).sum(),
            hidden: ignored.hidden.clone(),
        };
        let is_link = |file: &Copied| file.mode == FileMode::Symlink;
        let files =
            files.into_iter().map(|(path, file)| (path.to_owned(), is_link(&file))).collect();
        let (discard, discarded) = mpsc::channel::<Option<PathBuf>>();
        let cleaner =
            move || discarded.iter().map_while(|dir| dir).for_each(|dir| remove_tree(&dir));
        Ok(Self {
            root: root.clone(),
            base: Tree::new(Disk {
                dir,
                files,
                rules: live.rules.clone(),
                ignored: installed.into_iter().collect(),
            }),
            info,
            ignored,
            siblings: scan.siblings(),
            objects: objects.unwrap_or_default(),
            stages: AtomicU32::new(0),
            built: Mutex::new((built, SystemTime::now())),
            discard,
            cleaner: Some(std::thread::Builder::new().spawn(cleaner)?),
            scratch,
        })
    }

    /// Where the ignored files that checks see are in the working tree.
    pub fn ignored_places(&self) -> Vec<PathBuf> {
        let own = self.base.disk.ignored.iter().chain(&self.ignored.files);
        let tops =
            own.filter(|path| !folders_above(path).any(|folder| self.base.is_installed(folder)));
        let tops = tops.map(|path| self.root.join(text::text_to_path(path)));
        let all: BTreeSet<PathBuf> =
            tops.chain(self.ignored.mounted.iter().map(|it| it.from.clone())).collect();
        all.into_iter().collect()
    }

    /// The ignored files that were copied with the snapshot.
    pub fn ignored_files(&self) -> &[String] {
        &self.ignored.files
    }

    /// The start of one of the [`Self::ignored_files`].
    pub fn start_of_ignored(&self, path: &str) -> Vec<u8> {
        let (mut start, place) = (Vec::new(), self.base.disk.dir.join(text::text_to_path(path)));
        let file = File::open(&place).ok().filter(|_| !place.is_symlink());
        _ = file.map(|file| file.take(1024).read_to_end(&mut start));
        start
    }

    /// The ignored folders of build output that are too large to be part of the snapshot.
    pub fn large_outputs(&self) -> Vec<&str> {
        self.ignored.mounted.iter().filter(|it| it.is_output).map(|it| it.path.as_str()).collect()
    }

    /// A place for files that last as long as the run.
    pub fn own_folder(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// A SHA-256 that names the files of `tree`, which is the base with edits.
    pub fn digest_of(&self, tree: &Tree) -> String {
        let entry = |&(path, file): &(&String, &Option<Content>)| match file.clone() {
            Some(file) => format!("{} {} {path}\0", file.mode.octal(), text::sha256(&file.bytes)),
            None => format!("deleted {path}\0"),
        };
        let edits = par_map(&Vec::from_iter(&tree.edits), entry).concat();
        text::sha256(format!("{}\0{edits}", self.info.digest))
    }

    /// The modification time for edited files: later than any build output that a view can see.
    ///
    /// Large output folders are mounted from the working tree, so a build there would pass its
    /// newer binaries off as a view's. When one is noticed, every file is made newer still.
    pub fn edit_time(&self) -> SystemTime {
        let mut known = self.built.lock();
        let built = last_built(&self.ignored);
        if built != known.0 {
            *known = (built, SystemTime::now());
            for (path, _) in self.base.disk.files.iter().filter(|(_, is_link)| !**is_link) {
                let file = File::open(self.base.disk.dir.join(text::text_to_path(path)));
                _ = file.and_then(|file| file.set_modified(known.1));
            }
        }
        known.1
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        _ = self.discard.send(None);
        _ = self.cleaner.take().map(JoinHandle::join);
    }
}

fn last_built(ignored: &Ignored) -> Option<SystemTime> {
    let output = ignored.mounted.iter().filter(|mounted| mounted.is_output);
    output.map(|mounted| ignored::last_built(&mounted.from, 2)).max().flatten()
}

/// Copies the working tree, then puts back the base's version of each file that differs.
fn copy_base<'a>(
    scan: &'a Scan,
    dir: &Path,
    cancel: &CancellationToken,
) -> io::Result<BTreeMap<&'a str, Copied>> {
    let paths: Vec<&str> = scan.base.disk.files.keys().map(String::as_str).collect();
    let (mut files, mut touched) = (BTreeMap::new(), Vec::new());
    for (&path, copied) in paths.iter().zip(copy_files(&scan.repo.root, dir, &paths, cancel)) {
        let copied =
            copied.map_err(|error| io::Error::new(error.kind(), format!("{path}: {error}")))?;
        let since = |at: SystemTime| copied.as_ref().is_none_or(|file| file.changed + TICK >= at);
        if scan.compared.as_ref().is_some_and(|(_, at)| since(*at))
            && !scan.base.edits.contains_key(path)
        {
            touched.push(path);
        }
        files.extend(copied.map(|copied| (path, copied)));
    }
    let mut held: Vec<(&str, Option<Content>)> =
        scan.base.edits.iter().map(|(path, content)| (path.as_str(), content.clone())).collect();
    held.extend(committed(scan, dir, &touched).map_err(io::Error::other)?);
    // Deletions first, since a file may take a deleted folder's place.
    held.sort_by_key(|(_, content)| content.is_some());
    for (path, content) in held {
        let wanted = content.as_ref().map(Copied::of);
        let identity = |file: &Copied| (file.mode, file.sha256);
        if wanted.as_ref().map(identity) != files.get(path).map(identity) {
            put(dir, path, content.as_ref(), None, SystemTime::now())?;
            files.remove(path);
            files.extend(wanted.map(|wanted| (path, wanted)));
        }
    }
    Ok(files)
}

/// The base commit's version of files that the user saved between the scan and the copy.
fn committed<'a>(
    scan: &Scan,
    dir: &Path,
    paths: &[&'a str],
) -> Result<Vec<(&'a str, Option<Content>)>> {
    let Some((git, (revision, _))) = scan.repo.git.as_ref().zip(scan.compared.as_ref()) else {
        return Ok(Vec::new());
    };
    let paths: Vec<&str> = paths.iter().copied().filter(|path| !path.contains('\n')).collect();
    let names: Vec<String> = paths.iter().map(|path| format!("{revision}:{path}")).collect();
    let blobs = git
        .blobs(&names.iter().map(String::as_str).collect::<Vec<&str>>(), &SpillWriter::default())?;
    let restore = |(path, bytes): (&'a str, Option<Bytes>)| {
        let stored = Content::regular(bytes?);
        let Some(copy) = read_file(dir, path).ok()? else { return Some((path, Some(stored))) };
        let stored = Content { mode: copy.mode, ..stored };
        Some((
            path,
            Some(checked_out(git, (revision, path), stored, Some((&copy.bytes, copy.mode)))?),
        ))
    };
    Ok(paths.into_iter().zip(blobs).filter_map(restore).collect())
}
