//! Finds the files that git stores in another form than the working tree has, such as encrypted.
//!
//! A filter is a program that git's config names, and Patch Desk never runs one. So it cannot get
//! such a file's old bytes, and what the tree holds may be plaintext that must not be stored. The
//! file is left out of the patch, and every view gets it as it is. If it may have changed, that is
//! a finding. Git LFS is read without its filter, in `history`.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::os::unix::fs::MetadataExt;

use color_eyre::eyre::Result;

use super::disk::read_raw;
use super::git::{Git, fields};
use super::history::{History, object_id};
use crate::util::{par_map, text};

/// A file as the index records it.
#[derive(Default)]
struct Indexed {
    object: String,
    /// The size that the file had in the working tree, and its two times, as git prints them.
    size: Option<u64>,
    times: Vec<String>,
}

/// Those of `paths` whose bytes a filter changes, each with whether it may differ from the base.
pub(super) fn filtered<'a>(
    git: &Git,
    history: &History,
    paths: impl Iterator<Item = &'a String>,
) -> Result<BTreeMap<String, bool>> {
    let drivers = drivers_by_path(git, paths)?;
    if drivers.is_empty() {
        return Ok(BTreeMap::new());
    }
    let index = read_index(git)?;
    let paths: Vec<&String> = drivers.keys().collect();
    let stored_as_is = par_map(&paths, |path| {
        let file = read_raw(&git.root, path).ok().flatten().filter(|(bytes, _)| !bytes.is_empty());
        let ids = file.map(|(bytes, _)| object_id(git, &bytes)).zip(index.get(*path));
        ids.is_some_and(|(id, indexed)| id == indexed.object)
    });
    let (as_is, others): (Vec<_>, Vec<_>) = paths.iter().zip(stored_as_is).partition(|file| file.1);
    let harmless: BTreeSet<&String> = as_is.iter().map(|(path, _)| &drivers[**path]).collect();

    let objects: Vec<&str> =
        others.iter().filter_map(|(path, _)| Some(index.get(**path)?.object.as_str())).collect();
    let sizes =
        git.feed(&["cat-file", "--batch-check=%(objectsize)"], objects.join("\n").as_bytes())?;
    let sizes = String::from_utf8_lossy(&sizes);
    let sizes: HashMap<&str, Option<u64>> =
        objects.into_iter().zip(sizes.lines().map(|size| size.parse().ok())).collect();
    let was_resized = |indexed: &Indexed| sizes.get(indexed.object.as_str()) != Some(&indexed.size);
    let resizing: BTreeSet<&String> = (others.iter())
        .filter(|(path, _)| index.get(**path).is_some_and(was_resized))
        .map(|(path, _)| &drivers[**path])
        .collect();

    let mut filtered = BTreeMap::new();
    for (path, _) in others {
        let (driver, indexed) = (&drivers[*path], index.get(*path));
        // A filter that leaves other files alone, and kept this one's size, left it alone too.
        let kept_size =
            indexed.map_or_else(|| !resizing.contains(driver), |indexed| !was_resized(indexed));
        if harmless.contains(driver) && kept_size {
            continue;
        }
        let base = history.suspects.get(*path).map(|committed| &committed.object);
        let is_unchanged = indexed.is_some_and(|indexed| {
            base.is_none_or(|base| *base == indexed.object) && is_as_indexed(git, path, indexed)
        });
        filtered.insert((*path).clone(), !is_unchanged);
    }
    Ok(filtered)
}

/// The configured filter of each path that has one, by the tree's attributes or by the index's.
fn drivers_by_path<'a>(
    git: &Git,
    paths: impl Iterator<Item = &'a String>,
) -> Result<BTreeMap<String, String>> {
    let configured: BTreeSet<&str> = git.filters().filter(|name| *name != "lfs").collect();
    let mut drivers = BTreeMap::new();
    if configured.is_empty() {
        return Ok(drivers);
    }
    // The usual filter of a notebook strips its outputs, and a checkout gives it as it is stored.
    let paths = paths.filter(|path| !path.ends_with(".ipynb"));
    let input: Vec<u8> = paths.flat_map(|path| text::text_to_bytes(&format!("{path}\0"))).collect();
    for source in [&[][..], &["--cached"]] {
        let output =
            git.feed(&[&["check-attr", "-z", "--stdin"], source, &["filter"]].concat(), &input)?;
        let mut fields = fields(&output);
        while let Some((path, driver)) = fields.next().zip(fields.nth(1)) {
            if configured.contains(driver.as_str()) {
                drivers.insert(path, driver);
            }
        }
    }
    Ok(drivers)
}

/// Reads `ls-files --debug`, in which the lines about each file follow its name and a NUL.
fn read_index(git: &Git) -> Result<HashMap<String, Indexed>> {
    let output = text::bytes_to_text(&git.run(&["ls-files", "-z", "--stage", "--debug"])?);
    let (mut index, mut rest) = (HashMap::new(), output.as_str());
    while let Some((entry, after)) = rest.split_once('\0') {
        let Some((about, path)) = entry.split_once('\t') else { break };
        let object = about.split(' ').nth(1).unwrap_or_default().to_owned();
        let mut indexed = Indexed { object, ..Indexed::default() };
        rest = after;
        while let Some((line, after)) = rest.split_once('\n').filter(|_| rest.starts_with("  ")) {
            match line.split_whitespace().collect::<Vec<&str>>()[..] {
                ["ctime:" | "mtime:", time] => indexed.times.push(time.to_owned()),
                ["size:", size, ..] => indexed.size = size.parse().ok(),
                _ => {}
            }
            rest = after;
        }
        index.insert(path.to_owned(), indexed);
    }
    Ok(index)
}

/// Whether nothing has written the file since git last read it. Git itself compares whole seconds,
/// and would have to run the filter on a file from the same second as the index.
fn is_as_indexed(git: &Git, path: &str, indexed: &Indexed) -> bool {
    git.root.join(text::text_to_path(path)).symlink_metadata().is_ok_and(|meta| {
        let times = [(meta.ctime(), meta.ctime_nsec()), (meta.mtime(), meta.mtime_nsec())];
        let times = times.map(|(seconds, nanoseconds)| format!("{seconds}:{nanoseconds}"));
        indexed.size == Some(meta.len()) && indexed.times == times
    })
}
