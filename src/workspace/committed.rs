//! Asks git's history whether it holds given versions of files.

use std::collections::HashSet;
use std::io;

use sha2::Digest;

use super::Repo;
use super::git::fields;
use crate::protocol::FileMode;
use crate::text;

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
        let is_sha256 = git.config("extensions.objectformat") == Some("sha256");
        let ids =
            |(path, version): Version<'a>| (path, version.map(|it| object_ids(it, is_sha256)));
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
fn object_ids((mode, bytes): (FileMode, Vec<u8>), is_sha256: bool) -> Vec<String> {
    let id = |bytes: &[u8]| {
        let header = format!("blob {}\0", bytes.len());
        match is_sha256 {
            true => {
                text::hex(&sha2::Sha256::new_with_prefix(header).chain_update(bytes).finalize())
            }
            false => text::hex(&sha1::Sha1::new_with_prefix(header).chain_update(bytes).finalize()),
        }
    };
    let text = str::from_utf8(&bytes).ok().filter(|_| mode != FileMode::Symlink);
    let with_lf = text.filter(|text| text.contains("\r\n")).map(|text| text.replace("\r\n", "\n"));
    [id(&bytes)].into_iter().chain(with_lf.map(|text| id(text.as_bytes()))).collect()
}
