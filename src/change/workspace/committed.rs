//! Asks git's history whether it holds given versions of files.

use std::collections::HashSet;
use std::io;

use sha2::Digest;

use super::Repo;
use super::git::{Git, fields};
use crate::protocol::FileMode;
use crate::util::text;

/// With more paths than this, git is asked for every change, since a command line is limited.
const MOST_NAMED: usize = 200;

/// A path with its mode and bytes, or with `None` if the file is deleted.
type Version<'a> = (&'a str, Option<(FileMode, Vec<u8>)>);

impl Repo {
    /// Whether each of `files` was committed after the commit `since`, on any branch or tag. A
    /// stash does not count, since it is dropped so easily.
    pub fn has_committed<'a>(
        &self,
        since: Option<&str>,
        files: impl Iterator<Item = io::Result<Version<'a>>>,
    ) -> bool {
        let Some(git) = &self.git else { return false };
        let ids = |(path, version): Version<'a>| (path, version.map(|file| object_ids(git, file)));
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
        let (mut entries, mut committed) = (fields(&output), HashSet::new());
        while let Some((change, path)) = entries.next().zip(entries.next()) {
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
    let text = str::from_utf8(&bytes).ok().filter(|_| mode != FileMode::Symlink);
    let with_lf = text.filter(|text| text.contains("\r\n")).map(|text| text.replace("\r\n", "\n"));
    let with_lf = with_lf.map(|text| object_id(git, text.as_bytes()));
    [object_id(git, &bytes)].into_iter().chain(with_lf).collect()
}

/// The id under which this repository would store these bytes.
pub(super) fn object_id(git: &Git, bytes: &[u8]) -> String {
    let header = format!("blob {}\0", bytes.len());
    if git.config("extensions.objectformat") == Some("sha256") {
        text::hex(&sha2::Sha256::new_with_prefix(header).chain_update(bytes).finalize())
    } else {
        text::hex(&sha1::Sha1::new_with_prefix(header).chain_update(bytes).finalize())
    }
}
