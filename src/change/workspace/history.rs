//! Asks git which files are tracked, and what a commit or the index holds for those that may differ
//! from the working tree. It also asks whether any commit holds given versions of files.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs;
use std::io::{self, Read};
use std::path::Path;

use color_eyre::eyre::{Result, bail, eyre};
use flate2::bufread::ZlibDecoder;
use itertools::Itertools;

use super::disk::read_raw;
use super::git::{Git, fields};
use super::scan::too_large;
use super::sides::{Change, Version};
use super::spill::SpillWriter;
use super::{Repo, folders_above, has_file};
use crate::change::diff::{self, blob_id};
use crate::protocol::{Bytes, Content, FileMode};
use crate::util::{par_map, text};

pub(super) const SUBMODULE: u32 = 0o160_000;
const LARGEST_LOOSE: u64 = 16 << 20;
/// Of Git LFS.
const LARGEST_POINTER: usize = 1024;

/// An entry of the base commit. Mode 0 means that there is none.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Committed {
    pub mode: u32,
    pub object: String,
}

#[derive(Debug, Default)]
pub(super) struct History {
    /// Paths in the index or in the base commit. Ignore rules do not apply to them.
    pub tracked: HashSet<String>,
    /// Paths that may differ from the base commit. Only their bytes can tell.
    pub suspects: BTreeMap<String, Committed>,
    /// The index's entries, less those that have a conflict.
    indexed: HashMap<String, Committed>,
    pub submodules: Vec<String>,
    /// Submodules that are at another commit than the base has.
    pub moved_submodules: Vec<String>,
}

impl History {
    /// Reads the base, and the head if git stores it. Of a base that git does not store, only the
    /// tracked paths are read.
    pub fn of_sides(git: &Git, Change { base, head, .. }: &Change) -> Result<(Self, Option<Self>)> {
        // The other commands would expand a sparse index, which writes to the object store.
        let is_sparse = git.flag("index.sparse") == Some(true);
        // The disk is looked at once: a second commit differs from it as the first does, or from the first.
        let are_commits = matches!((base, head), (Version::Commit(_), Version::Commit(_)));
        let follows_base = base.revision().filter(|_| are_commits && !is_sparse);
        let compare = |version: &Version, other: Option<&str>| {
            let Some(revision) = version.revision() else { return Ok(Vec::new()) };
            let diff: &[&str] = match version {
                _ if is_sparse => &["diff", "--no-abbrev"],
                _ if other.is_some() => &["diff-tree", "-r"],
                Version::Index => &["diff-files"],
                _ => &["diff-index"],
            };
            let flags =
                ["--raw", "-z", "--no-renames", "--no-ext-diff", "--ignore-submodules=dirty"];
            let commit: &[&str] = if *version == Version::Index { &[] } else { &[revision] };
            git.run(&[diff, &flags, commit, other.as_slice(), &["--"]].concat())
        };
        let list =
            ["ls-files", "-z", "--stage", "-v"].into_iter().chain(is_sparse.then_some("--sparse"));
        let (index, [of_base, of_head]) = std::thread::scope(|scope| {
            let compared = [(base, None), (head, follows_base)]
                .map(|(version, other)| scope.spawn(move || compare(version, other)));
            let index = git.run(&Vec::from_iter(list));
            (index, compared.map(|it| it.join().map_err(|_| eyre!("git diff-index failed"))?))
        });
        let (index, of_base) = (index?, of_base?);
        let of_head = [follows_base.map_or(&[][..], |_| &of_base), &of_head?].concat();
        let base = Self::read(git, base, &index, &of_base)?;
        let head = head.revision().map(|_| Self::read(git, head, &index, &of_head));
        Ok((base, head.transpose()?))
    }

    /// `index` lists the index's entries, and `differences` those between `version` and the disk.
    fn read(git: &Git, version: &Version, index: &[u8], differences: &[u8]) -> Result<Self> {
        let base = version.revision();
        let (mut history, mut left_out) = (Self::default(), HashSet::new());
        for entry in fields(index) {
            let Some((about, path)) = entry.split_once('\t') else { continue };
            let Some((tag, mode, object)) = about.split(' ').next_tuple() else { continue };
            if *version == Version::Index && tag.eq_ignore_ascii_case("M") {
                bail!("`{path}` has a merge conflict; resolve it, and `git add` it");
            }
            let committed = committed(mode, object);
            if committed.mode == SUBMODULE {
                history.submodules.push(path.to_owned());
                continue;
            }
            // `assume-unchanged` and `skip-worktree` make git look away from an edit.
            let absent = || git.root.join(text::text_to_path(path)).symlink_metadata().is_err();
            if path.ends_with('/') || tag.eq_ignore_ascii_case("S") && absent() {
                left_out.insert(path.trim_end_matches('/').to_owned());
                continue;
            }
            // An entry with a conflict is no version's, and the differences say what the base has.
            if base.is_some() && !tag.eq_ignore_ascii_case("M") {
                if tag != "H" {
                    history.suspects.insert(path.to_owned(), committed.clone());
                }
                history.indexed.insert(path.to_owned(), committed);
            }
            history.tracked.insert(path.to_owned());
        }
        for (path, [old, new]) in raw_changes(differences) {
            if [old.mode, new.mode].contains(&SUBMODULE) {
                history.moved_submodules.push(path);
            } else if folders_above(&path).chain([&*path]).any(|part| left_out.contains(part)) {
                bail!(
                    "`{path}` has changed but is not checked out; add its folder with `git sparse-checkout add`"
                );
            } else if *version == Version::Index && is_only_intended(git, &path, &old.object) {
                history.suspects.insert(path, Committed::default());
            } else {
                history.tracked.insert(path.clone());
                history.suspects.insert(path, old);
            }
        }
        Ok(history)
    }

    /// Returns the paths at which two stored versions differ, and makes each a suspect of both.
    pub fn differences(&mut self, other: &mut Self, root: &Path) -> BTreeSet<String> {
        let mut paths: BTreeSet<String> =
            self.suspects.keys().chain(other.suspects.keys()).cloned().collect();
        paths.retain(|path| self.suspect(path, root) != other.suspect(path, root));
        paths
    }

    fn suspect(&mut self, path: &str, root: &Path) -> &Committed {
        // What is no suspect is as the working tree has it, and that may lack a file of the index.
        let is_there = |_: &&Committed| has_file(root, path);
        let indexed = || self.indexed.get(path).filter(is_there).cloned().unwrap_or_default();
        self.suspects.entry(path.to_owned()).or_insert_with(indexed)
    }

    /// Each suspect as the base commit stores it; `None` if it is new.
    pub fn stored(
        &self,
        git: &Git,
        on_disk: &OnDisk,
        spill: &SpillWriter,
    ) -> Result<BTreeMap<String, Option<Content>>> {
        let known = |path: &String, committed: &Committed| {
            let (file, id) = on_disk.get(path)?.as_ref()?;
            (*id == committed.object).then(|| file.bytes.clone())
        };
        let unknown =
            self.suspects.iter().filter(|(path, it)| it.mode != 0 && known(path, it).is_none());
        let ids = Vec::from_iter(unknown.map(|(_, committed)| committed.object.as_str()));
        let mut blobs = objects(git, &ids, spill)?.into_iter();
        let mut stored = BTreeMap::new();
        for (path, committed) in &self.suspects {
            let missing = || match git.line(&["cat-file", "-s", &committed.object]) {
                Ok(size) => too_large(path, size.parse().unwrap_or(u64::MAX)),
                Err(_) => eyre!("git does not have the committed version of `{path}`"),
            };
            let content = (committed.mode != 0).then(|| {
                let mode = FileMode::from_bits(committed.mode).unwrap_or(FileMode::Regular);
                let bytes = known(path, committed).or_else(|| blobs.next().flatten());
                bytes.map(|bytes| Content { bytes, mode }).ok_or_else(missing)
            });
            stored.insert(path.clone(), content.transpose()?);
        }
        Ok(stored)
    }
}

/// The working tree's files at some paths, each with its id in git. `None` is a file that was not read.
pub(super) type OnDisk = BTreeMap<String, Option<(Content, String)>>;

/// Where two stored versions differ, the working tree mostly has one of them. To read and hash that
/// takes less time than to inflate it.
pub(super) fn read_on_disk(git: &Git, paths: BTreeSet<String>, spill: &SpillWriter) -> OnDisk {
    let read = |path: &String| {
        let meta = git.root.join(text::text_to_path(path)).symlink_metadata();
        meta.ok().filter(|meta| meta.is_file() && meta.len() < LARGEST_LOOSE)?;
        let (bytes, mode) = read_raw(&git.root, path).ok()??;
        Some((Content { bytes: spill.keep(&bytes), mode }, object_id(git, &bytes)))
    };
    let paths = Vec::from_iter(paths);
    let files = par_map(&paths, read);
    paths.into_iter().zip(files).collect()
}

/// Whether the index has this empty entry only because of `git add --intent-to-add`.
fn is_only_intended(git: &Git, path: &str, object: &str) -> bool {
    let entry = || git.line(&["ls-files", "--debug", "--", &format!(":(literal){path}")]);
    object == object_id(git, b"") && entry().is_ok_and(|entry| entry.contains("flags: 2"))
}

/// The blobs with these ids, in order. Inflating is most of the wait for a large change, so the
/// cores share it.
pub(super) fn objects(git: &Git, ids: &[&str], spill: &SpillWriter) -> Result<Vec<Option<Bytes>>> {
    let loose = par_map(ids, |id| loose_blob(git, id, spill));
    let packed: Vec<&str> =
        ids.iter().zip(&loose).filter(|(_, blob)| blob.is_none()).map(|(id, _)| *id).collect();
    let (first, second) = packed.split_at(if packed.len() > 200 { packed.len() / 2 } else { 0 });
    let (first, second) = std::thread::scope(|scope| {
        let first = scope.spawn(|| git.blobs(first, spill));
        (first.join(), git.blobs(second, spill))
    });
    let mut packed = first.map_err(|_| eyre!("git cat-file failed"))??.into_iter().chain(second?);
    Ok(loose.into_iter().map(|blob| blob.or_else(|| packed.next().flatten())).collect())
}

/// A blob that has a file to itself, which takes git twice as long to hand over as it takes to
/// read. Anything unusual is left to git.
fn loose_blob(git: &Git, id: &str, spill: &SpillWriter) -> Option<Bytes> {
    let (folder, name) = id.split_at_checked(2)?;
    let deflated = fs::read(git.common.join("objects").join(folder).join(name)).ok()?;
    let mut object = Vec::with_capacity(deflated.len() * 4);
    ZlibDecoder::new(deflated.as_slice()).take(LARGEST_LOOSE).read_to_end(&mut object).ok()?;
    let (header, bytes) = object.split_at(memchr::memchr(0, &object)? + 1);
    (header == format!("blob {}\0", bytes.len()).as_bytes()).then(|| spill.keep(bytes))
}

/// Each path in the output of a diff with `--raw -z --no-renames`, with its old and its new entry.
pub(super) fn raw_changes(output: &[u8]) -> impl Iterator<Item = (String, [Committed; 2])> {
    fields(output).tuples().filter_map(|(about, path)| {
        let (old_mode, new_mode, old, new) =
            about.trim_start_matches(':').split(' ').next_tuple()?;
        Some((path, [committed(old_mode, old), committed(new_mode, new)]))
    })
}

fn committed(mode: &str, object: &str) -> Committed {
    Committed { mode: u32::from_str_radix(mode, 8).unwrap_or(0), object: object.to_owned() }
}

/// A file of the commit `revision` as a checkout would have written it, as far as the file on disk
/// calls for it. `None` if Git LFS keeps its bytes, and this machine does not have them.
pub(super) fn checked_out(
    git: &Git,
    (revision, path): (&str, &str),
    mut stored: Content,
    on_disk: Option<(&[u8], FileMode)>,
) -> Option<Content> {
    let (now, mode) = on_disk.unwrap_or((&[], stored.mode));
    if [stored.mode, mode].contains(&FileMode::Symlink) {
        return Some(stored);
    }
    if git.flag("core.filemode") == Some(false) {
        stored.mode = mode;
    }
    let old = stored.bytes.clone();
    let has = |bytes: &[u8], part: &[u8]| memchr::memmem::find(bytes, part).is_some();
    if let Some(id) = lfs_id(&old) {
        let is_fetched = on_disk.map_or_else(
            || git.filters().any(|name| name == "lfs"),
            |(now, _)| lfs_id(now).is_none(),
        );
        if is_fetched {
            stored.bytes =
                if text::sha256(now) == id { now.into() } else { lfs_object(git, id)?.into() };
        }
    } else if has(&old, b"$Id$") || is_text(&old) && !is_text(now) {
        // Git expands `ident` and converts a `working-tree-encoding` itself, with no program.
        let converted = git.run(&["cat-file", "--filters", &format!("{revision}:{path}")]);
        stored.bytes = converted.map_or(stored.bytes, Bytes::from);
    } else if has(now, b"\r\n") && !has(&old, b"\r") && stores_without_cr(git, path) {
        stored.bytes = with_endings_of(&old, now).into();
    }
    Some(stored)
}

/// Gives each line of `old` that is still in `now` the ending that it has there, and the rest CRLF.
fn with_endings_of(old: &[u8], now: &[u8]) -> Vec<u8> {
    let normal = without_cr(now);
    let (old, normal, now) =
        (diff::split_lines(old), diff::split_lines(&normal), diff::split_lines(now));
    let (mut text, mut kept) = (Vec::new(), 0);
    for change in diff::changes(&old, &normal) {
        text.extend(now[kept..change.new.start].concat());
        for line in &old[change.old] {
            text.extend(
                line.strip_suffix(b"\n").map_or(line.to_vec(), |it| [it, b"\r\n"].concat()),
            );
        }
        kept = change.new.end;
    }
    text.extend(now[kept..].concat());
    text
}

pub(super) fn without_cr(text: &[u8]) -> Vec<u8> {
    let ends_line = |at: usize| text[at] == b'\r' && text.get(at + 1) == Some(&b'\n');
    (0..text.len()).filter(|at| !ends_line(*at)).map(|at| text[at]).collect()
}

fn is_text(bytes: &[u8]) -> bool {
    !diff::is_binary(bytes) && str::from_utf8(bytes).is_ok()
}

/// The SHA-256 that a pointer of Git LFS holds.
fn lfs_id(pointer: &[u8]) -> Option<&str> {
    let is_pointer =
        pointer.len() <= LARGEST_POINTER && pointer.starts_with(b"version https://git-lfs.");
    let mut lines = is_pointer.then(|| str::from_utf8(pointer).ok())??.lines();
    let id = lines.find_map(|line| line.strip_prefix("oid sha256:"))?;
    (id.len() == 64 && id.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(id)
}

fn lfs_object(git: &Git, id: &str) -> Option<Vec<u8>> {
    let store = git.common.join(git.config("lfs.storage").unwrap_or("lfs"));
    let bytes = fs::read(store.join("objects").join(&id[..2]).join(&id[2..4]).join(id)).ok()?;
    (text::sha256(&bytes) == id).then_some(bytes)
}

/// Whether git turns this file's CRLF into LF as it stores it.
pub(super) fn stores_without_cr(git: &Git, path: &str) -> bool {
    let output = git.run(&["check-attr", "-z", "text", "eol", "--", path]).unwrap_or_default();
    let fields: Vec<String> = fields(&output).collect();
    let [_, _, text, _, _, eol] = &fields[..] else { return false };
    let by_config =
        git.flag("core.autocrlf") == Some(true) || git.config("core.autocrlf") == Some("input");
    text != "unset" && (by_config || text != "unspecified" || eol != "unspecified")
}

/// With more paths than this, git is asked for every change, since a command line is limited.
const MOST_NAMED: usize = 200;

/// A path with its mode and bytes, or with `None` if the file is deleted.
type WantedFile<'a> = (&'a str, Option<(FileMode, Vec<u8>)>);

impl Repo {
    /// Whether each of `files` was committed after the commit `since`, on any branch or tag. A
    /// stash does not count, since it is dropped so easily.
    pub fn has_committed<'a>(
        &self,
        since: Option<&str>,
        files: impl Iterator<Item = io::Result<WantedFile<'a>>>,
    ) -> bool {
        let Some(git) = &self.git else { return false };
        let ids =
            |(path, version): WantedFile<'a>| (path, version.map(|file| object_ids(git, file)));
        let Ok(wanted) = files.map(|file| file.map(ids)).collect::<io::Result<Vec<_>>>() else {
            return false;
        };
        let since = since.filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit()));
        let since = since.map(|id| format!("^{id}"));
        let named = wanted.iter().filter(|_| wanted.len() <= MOST_NAMED);
        let named: Vec<String> = named.map(|(path, _)| format!(":(top,literal){path}")).collect();
        let log = "log --ignore-missing --exclude=refs/stash --all --full-history -m --root --raw -z \
                   --format= --no-abbrev --no-renames --no-follow --no-show-signature --no-color";
        let arguments = log.split_whitespace().chain(since.as_deref()).chain(["--"]);
        let arguments: Vec<&str> = arguments.chain(named.iter().map(String::as_str)).collect();
        let output = git.run(&arguments).unwrap_or_default();

        // Each change is `:OLD_MODE NEW_MODE OLD_ID NEW_ID STATUS`, and then its path.
        let mut committed = HashSet::new();
        for (change, path) in fields(&output).tuples() {
            if let [_, _, _, id, status] = change.split_whitespace().collect::<Vec<&str>>()[..] {
                committed.insert((path, (status != "D").then(|| id.to_owned())));
            }
        }
        wanted.into_iter().all(|(path, ids)| match ids {
            Some(ids) => ids.into_iter().any(|id| committed.contains(&(path.to_owned(), Some(id)))),
            None => committed.contains(&(path.to_owned(), None)),
        })
    }
}

/// The ids that git may give a file: as it is, and with the line endings that git stores for text.
fn object_ids(git: &Git, (mode, bytes): (FileMode, Vec<u8>)) -> Vec<String> {
    let has_cr = mode != FileMode::Symlink && is_text(&bytes) && bytes.contains(&b'\r');
    let with_lf = has_cr.then(|| object_id(git, &without_cr(&bytes)));
    [object_id(git, &bytes)].into_iter().chain(with_lf).collect()
}

/// The id under which this repository would store these bytes.
pub(super) fn object_id(git: &Git, bytes: &[u8]) -> String {
    let is_sha256 = git.config("extensions.objectformat") == Some("sha256");
    if is_sha256 { blob_id::<sha2::Sha256>(bytes) } else { blob_id::<sha1::Sha1>(bytes) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_switch_is_read_however_it_is_spelled() {
        let dir = tempfile::tempdir().unwrap();
        let init = std::process::Command::new("git").arg("init").arg(dir.path()).output().unwrap();
        assert!(init.status.success());
        let config = "[is]\na = True\nb = 1\nc\nd = no\ne = 0\nf = input\n";
        fs::write(dir.path().join(".git/config"), config).unwrap();
        let git = Git::discover(dir.path()).unwrap().unwrap();
        assert_eq!(
            ["a", "b", "c", "d", "e", "f"].map(|key| git.flag(&format!("is.{key}"))),
            [Some(true), Some(true), Some(true), Some(false), Some(false), None]
        );
    }

    #[test]
    fn loose_packed_and_missing_blobs_come_in_order() {
        let dir = tempfile::tempdir().unwrap();
        let init = std::process::Command::new("git").arg("init").arg(dir.path()).output().unwrap();
        assert!(init.status.success());
        let git = Git::discover(dir.path()).unwrap().unwrap();
        let add = |text: &str| {
            fs::write(dir.path().join("file"), text).unwrap();
            git.run(&["add", "file"]).unwrap();
            git.line(&["rev-parse", ":file"]).unwrap()
        };
        let packed = add("packed\n");
        git.run(&["repack", "-adq"]).unwrap();
        let (loose, empty) = (add("loose\0\n"), add(""));
        let spill = SpillWriter::default();
        assert!(
            loose_blob(&git, &loose, &spill).is_some()
                && loose_blob(&git, &packed, &spill).is_none()
        );
        let (tree, missing) = (git.line(&["write-tree"]).unwrap(), "1".repeat(packed.len()));

        let found = objects(&git, &[&missing, &loose, &tree, &packed, &empty], &spill).unwrap();
        let found: Vec<_> =
            found.iter().map(|blob| str::from_utf8(blob.as_deref()?).ok()).collect();
        assert_eq!(found, [None, Some("loose\0\n"), None, Some("packed\n"), Some("")]);
    }
}
