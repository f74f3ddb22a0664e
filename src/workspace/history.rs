//! What git knows about the files: which are tracked, and what they were in the base commit.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::io::Read;

use flate2::bufread::ZlibDecoder;

use super::folders_above;
use super::git::{Git, fields};
use super::shelf::Keeper;
use crate::protocol::{Bytes, Content, FileMode};
use crate::{diff, text};

const SUBMODULE: u32 = 0o160_000;
const LARGEST_LOOSE: u64 = 16 << 20;
/// Of Git LFS.
const LARGEST_POINTER: usize = 1024;

/// An entry of the base commit. Mode 0 means that there is none.
#[derive(Clone, Debug)]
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
    pub submodules: Vec<String>,
    /// Submodules that are at another commit than the base has.
    pub moved_submodules: Vec<String>,
}

impl History {
    /// With no `base`, only the index is read.
    pub fn read(git: &Git, base: Option<&str>) -> Result<Self, String> {
        // The other two commands would expand a sparse index, which writes to the object store.
        let (diff, list): (&[&str], &[&str]) = match git.flag("index.sparse") {
            Some(true) => (&["diff", "--no-abbrev"], &["ls-files", "--sparse"]),
            _ => (&["diff-index"], &["ls-files"]),
        };
        let compare = |base: &str| {
            let flags =
                ["--raw", "-z", "--no-renames", "--no-ext-diff", "--ignore-submodules=dirty"];
            git.run(&[diff, &flags, &[base, "--"]].concat())
        };
        let (index, differences) = std::thread::scope(|scope| {
            let differences = scope.spawn(|| base.map(compare).transpose());
            (git.run(&[list, &["-z", "--stage", "-v"]].concat()), differences.join())
        });
        let (mut history, mut left_out) = (Self::default(), HashSet::new());
        for entry in fields(&index?) {
            let Some((about, path)) = entry.split_once('\t') else { continue };
            let [tag, mode, object, ..] = about.split(' ').collect::<Vec<&str>>()[..] else {
                continue;
            };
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
            if base.is_some() && tag != "H" {
                history.suspects.insert(path.to_owned(), committed);
            }
            history.tracked.insert(path.to_owned());
        }
        let differences = differences.map_err(|_| "git diff-index failed")??.unwrap_or_default();
        let mut entries = fields(&differences);
        while let Some((about, path)) = entries.next().zip(entries.next()) {
            let about: Vec<&str> = about.trim_start_matches(':').split(' ').collect();
            let [old_mode, new_mode, object, ..] = about[..] else { continue };
            if [old_mode, new_mode].iter().any(|mode| committed(mode, "").mode == SUBMODULE) {
                history.moved_submodules.push(path);
            } else if folders_above(&path).chain([&*path]).any(|it| left_out.contains(it)) {
                return Err(format!(
                    "`{path}` has changed but is not checked out; add its folder with `git sparse-checkout add`"
                ));
            } else {
                history.tracked.insert(path.clone());
                history.suspects.insert(path, committed(old_mode, object));
            }
        }
        Ok(history)
    }

    /// Each suspect as the base commit stores it; `None` if it is new.
    pub fn stored(
        &self,
        git: &Git,
        keeper: &Keeper,
    ) -> Result<BTreeMap<String, Option<Content>>, String> {
        let present = self.suspects.values().filter(|committed| committed.mode != 0);
        let ids: Vec<&str> = present.map(|committed| committed.object.as_str()).collect();
        let mut blobs = objects(git, &ids, keeper)?.into_iter();
        let mut stored = BTreeMap::new();
        for (path, committed) in &self.suspects {
            let missing = || format!("git does not have the base's `{path}`; fetch it first");
            let content = (committed.mode != 0).then(|| {
                let mode = FileMode::from_bits(committed.mode).unwrap_or(FileMode::Regular);
                blobs.next().flatten().map(|bytes| Content { bytes, mode }).ok_or_else(missing)
            });
            stored.insert(path.clone(), content.transpose()?);
        }
        Ok(stored)
    }
}

/// The blobs with these ids, in order. Inflating is most of the wait for a large change, so the
/// cores share it.
fn objects(git: &Git, ids: &[&str], keeper: &Keeper) -> Result<Vec<Option<Bytes>>, String> {
    let loose = diff::spread(ids, |id| loose_blob(git, id, keeper));
    let packed: Vec<&str> =
        ids.iter().zip(&loose).filter(|(_, blob)| blob.is_none()).map(|(id, _)| *id).collect();
    let (first, second) = packed.split_at(if packed.len() > 200 { packed.len() / 2 } else { 0 });
    let (first, second) = std::thread::scope(|scope| {
        let first = scope.spawn(|| git.blobs(first, keeper));
        (first.join(), git.blobs(second, keeper))
    });
    let mut packed = first.map_err(|_| "git cat-file failed")??.into_iter().chain(second?);
    Ok(loose.into_iter().map(|blob| blob.or_else(|| packed.next().flatten())).collect())
}

/// A blob that has a file to itself, which takes git twice as long to hand over as it takes to
/// read. Anything unusual is left to git.
fn loose_blob(git: &Git, id: &str, keeper: &Keeper) -> Option<Bytes> {
    let (folder, name) = id.split_at_checked(2)?;
    let deflated = fs::read(git.common.join("objects").join(folder).join(name)).ok()?;
    let mut object = Vec::with_capacity(deflated.len() * 4);
    ZlibDecoder::new(deflated.as_slice()).take(LARGEST_LOOSE).read_to_end(&mut object).ok()?;
    let (header, bytes) = object.split_at(memchr::memchr(0, &object)? + 1);
    (header == format!("blob {}\0", bytes.len()).as_bytes()).then(|| keeper.keep(bytes))
}

fn committed(mode: &str, object: &str) -> Committed {
    Committed { mode: u32::from_str_radix(mode, 8).unwrap_or(0), object: object.to_owned() }
}

/// A stored file as a checkout would have written it, as far as the file on disk calls for it.
pub(super) fn checked_out(
    git: &Git,
    path: &str,
    mut stored: Content,
    (on_disk, mode): (&[u8], FileMode),
) -> Content {
    let linked = [stored.mode, mode].contains(&FileMode::Symlink);
    if git.flag("core.filemode") == Some(false) && !linked {
        stored.mode = mode;
    }
    if stored.bytes.len() <= LARGEST_POINTER
        && stored.bytes.starts_with(b"version https://git-lfs.")
    {
        if memchr::memmem::find(&stored.bytes, text::sha256(on_disk).as_bytes()).is_some() {
            stored.bytes = on_disk.into();
        }
    } else if memchr::memmem::find(on_disk, b"\r\n").is_some()
        && memchr::memchr(b'\r', &stored.bytes.clone()).is_none()
        && checks_out_crlf(git, path)
    {
        let lines = stored.bytes.split(|&byte| byte == b'\n').collect::<Vec<&[u8]>>();
        stored.bytes = lines.join(b"\r\n".as_slice()).into();
    }
    stored
}

fn checks_out_crlf(git: &Git, path: &str) -> bool {
    let output = git.run(&["check-attr", "-z", "text", "eol", "--", path]).unwrap_or_default();
    let fields: Vec<String> = fields(&output).collect();
    let [_, _, text, _, _, eol] = &fields[..] else { return false };
    let by_config = git.flag("core.autocrlf") == Some(true)
        || (text != "unspecified" && git.config("core.eol") == Some("crlf"));
    text != "unset" && (eol == "crlf" || (eol != "lf" && by_config))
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
        let keeper = Keeper::default();
        assert!(
            loose_blob(&git, &loose, &keeper).is_some()
                && loose_blob(&git, &packed, &keeper).is_none()
        );
        let (tree, missing) = (git.line(&["write-tree"]).unwrap(), "1".repeat(packed.len()));

        let found = objects(&git, &[&missing, &loose, &tree, &packed, &empty], &keeper).unwrap();
        let found: Vec<_> = found.iter().map(|it| str::from_utf8(it.as_deref()?).ok()).collect();
        assert_eq!(found, [None, Some("loose\0\n"), None, Some("packed\n"), Some("")]);
    }
}
