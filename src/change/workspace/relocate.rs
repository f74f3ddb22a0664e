//! Points editable installs, script headers and absolute links at a copy. Otherwise a copy at
//! another path would test the original's code.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use tokio_util::sync::CancellationToken;

use super::copy::{copy_readable, list_below_except, make_folders};
use super::ignored::NODE_MODULES;
use super::{Stage, Workspace};
use crate::sandbox::{Env, Mount};
use crate::util::text;

/// A larger file of build output is lent to a copy.
const LARGEST_COPIED: u64 = 64 << 10;

impl Workspace {
    /// Keeps a command and its environment from leading out of a copy, back to the original.
    pub fn point_at(&self, stage: &Stage, argv: &mut [String], env: &mut Env) {
        if stage.root == self.root {
            return;
        }
        let (from, to) = (text::path_to_text(&self.root), text::path_to_text(&stage.root));
        argv.iter_mut()
            .chain(env.values_mut())
            .for_each(|value| *value = repoint(value, &from, &to));
        // With no sandbox, Python would write beside the user's installed packages.
        env.insert("PYTHONDONTWRITEBYTECODE".to_owned(), "1".to_owned());
    }
}

/// Brings a large ignored folder into a copy. Installed packages and Cargo's large files, which
/// are only read, are lent where that `may` be done. Returns the files that were copied, and the loans.
pub(super) fn bring(
    from: &Path,
    to: &Path,
    may: bool,
    cancel: &CancellationToken,
) -> io::Result<(Vec<String>, Vec<Mount>)> {
    let is_environment = from.join("pyvenv.cfg").exists();
    let is_target = from.join(".rustc_info.json").exists()
        || from.ends_with("target") && from.with_file_name("Cargo.toml").exists();
    let lends_modules = may && from.ends_with(NODE_MODULES) && !has_link_out(from);
    let left_out = |folder: &str| {
        let (above, name) = folder.rsplit_once('/').unwrap_or(("", folder));
        (lends_modules && folder != ".bin")
            || (may && is_environment && above.ends_with("/site-packages"))
            // Cargo discards this as soon as the sources move.
            || (is_target && name == "incremental")
    };
    let (mut folders, mut files) = list_below_except(from, &left_out);
    let mut lent: Vec<&str> = folders.iter().map(String::as_str).collect();
    lent.retain(|folder| may && is_environment && folder.ends_with("/site-packages"));
    lent.extend(lends_modules.then_some(""));
    // Cargo and the compiler replace a large file of theirs, and never write into it. Build scripts do.
    let is_large = |file: &mut String| {
        let meta = from.join(text::text_to_path(file)).symlink_metadata();
        let is_replaced =
            !file.contains("/out/") && !file.ends_with(".json") && !file.ends_with(".d");
        may && is_target && is_replaced && meta.is_ok_and(|meta| meta.len() > LARGEST_COPIED)
    };
    let large = Vec::from_iter(files.extract_if(.., is_large));
    lent.extend(BTreeSet::from_iter(
        large.iter().map(|file| file.rsplit_once('/').map_or("", |it| it.0)),
    ));
    let lend = |folder: &str| {
        let folder = text::text_to_path(folder);
        Mount::Lent { from: from.join(&folder), at: to.join(&folder) }
    };
    let lent = lent.into_iter().map(lend).collect();
    let caches = crate::ecosystem::all().workspace.package_caches.iter();
    let caches = caches.filter(|name| lends_modules && from.join(name).is_dir());
    let incremental = folders.iter().filter(|it| is_target && it.ends_with("/deps"));
    let incremental = Vec::from_iter(incremental.map(|it| it.replace("/deps", "/incremental")));
    folders.extend(caches.map(|name| (*name).to_owned()).chain(incremental));
    make_folders(to, &folders)?;
    copy_readable(from, to, &files, cancel).map(|()| (files, lent))
}

/// Whether a package in this folder is a link to one elsewhere, as in a workspace.
fn has_link_out(modules: &Path) -> bool {
    // Package managers link packages, and nothing deep inside one.
    let is_inside_package = |folder: &str| {
        let mut above = folder.rsplit('/').skip_while(|name| name.starts_with('@')).skip(2);
        !folder.ends_with(NODE_MODULES) && above.next().is_some_and(|name| name == NODE_MODULES)
    };
    list_below_except(modules, &is_inside_package).1.iter().any(|file| {
        let place = modules.join(text::text_to_path(file));
        fs::read_link(&place).is_ok_and(|target| {
            target.is_absolute() || !leads_to(&place, &target).starts_with(modules)
        })
    })
}

/// Where a link at `place` leads, going by names alone.
pub(super) fn leads_to(place: &Path, target: &Path) -> PathBuf {
    let mut path = PathBuf::new();
    for part in place.with_file_name("").join(target).components() {
        if part == Component::ParentDir { _ = path.pop() } else { path.push(part) }
    }
    path
}

/// The start of `path` that is a name for the repository, which links can give many.
fn name_for<'a>(original: &Path, path: &'a Path) -> Option<&'a Path> {
    let names = path
        .ancestors()
        .filter(|path| *path == original || path.canonicalize().is_ok_and(|real| real == original));
    names.last()
}

/// `files` are paths in the copy.
pub(super) fn point_at_copy(original: &Path, copy: &Path, files: &[String]) -> io::Result<()> {
    for file in files {
        let path = text::text_to_path(file);
        let place = copy.join(&path);
        if let Ok(target) = fs::read_link(&place) {
            if target.is_relative() && leads_to(&place, &target).starts_with(copy) {
                continue;
            }
            let meant = leads_to(&original.join(&path), &target);
            let inside = name_for(original, &meant).and_then(|name| meant.strip_prefix(name).ok());
            fs::remove_file(&place)?;
            symlink(inside.map_or_else(|| meant.clone(), |inside| copy.join(inside)), &place)?;
        } else if may_name_the_repository(file, &place)
            && let Ok(content) = fs::read_to_string(&place)
            && let moved = repoint_file(&content, original, &text::path_to_text(copy))
            && moved != content
        {
            let permissions = place.metadata()?.permissions();
            fs::remove_file(&place)?;
            fs::write(&place, moved)?;
            fs::set_permissions(&place, permissions)?;
        }
    }
    Ok(())
}

/// Keeps compiled files that hold the original's path from being taken for current.
pub(super) fn outdate_builds(copy: &Path, files: &[String], time: SystemTime) -> io::Result<()> {
    let is_built = files.iter().any(|file| file.ends_with(".rustc_info.json"));
    for file in files {
        let place = copy.join(text::text_to_path(file));
        if file.ends_with(".pyc") && file.contains("-pytest-") {
            _ = fs::remove_file(place);
        } else if is_built
            && file.ends_with(".rs")
            && !file.contains("/out/")
            && place.symlink_metadata().is_ok_and(|meta| meta.is_file())
        {
            File::open(place)?.set_modified(time)?;
        }
    }
    Ok(())
}

fn may_name_the_repository(file: &str, place: &Path) -> bool {
    let (folder, name) = file.rsplit_once('/').unwrap_or(("", file));
    let in_environment = || {
        let marks =
            |dir: &Path| ["pyvenv.cfg", "conda-meta"].iter().any(|name| dir.join(name).exists());
        place.ancestors().nth(2).is_some_and(marks)
    };
    let editable =
        name.ends_with(".pth") || name.ends_with(".egg-link") || name.contains("_editable");
    (folder.ends_with("site-packages") && editable)
        || folder.ends_with("node_modules/.bin")
        || (folder.ends_with("/bin") && in_environment())
}

fn repoint_file(content: &str, original: &Path, to: &str) -> String {
    let words = content.split(['\n', '\'', '"', '!', ':']).filter(|word| word.starts_with('/'));
    let names = words.take(100).filter_map(|word| name_for(original, Path::new(word)));
    let names: BTreeSet<String> = names.chain([original]).map(text::path_to_text).collect();
    let moved = names.iter().fold(content.to_owned(), |text, from| repoint(&text, from, to));
    // A header cannot hold a space or be long, so the shell reads a line that Python skips.
    match moved.strip_prefix("#!").and_then(|rest| rest.split_once('\n')) {
        Some((python, rest))
            if python.starts_with(to) && (to.contains(' ') || python.len() > 250) =>
        {
            format!("#!/bin/sh\n'''exec' \"{python}\" \"$0\" \"$@\"\n' '''\n{rest}")
        }
        _ => moved,
    }
}

/// Replaces the path `from` with `to`, but not where it only starts a longer name.
fn repoint(content: &str, from: &str, to: &str) -> String {
    let mut parts = content.split(from);
    let mut moved = parts.next().unwrap_or_default().to_owned();
    for after in parts {
        let in_name = |c: char| c.is_alphanumeric() || "-_.".contains(c);
        let whole = !after.starts_with(in_name) && !moved.ends_with(in_name);
        moved += if whole { to } else { from };
        moved += after;
    }
    moved
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_path_is_replaced() {
        let moved = repoint("/w/app:/w/app/src:/w/app2:/x/w/app", "/w/app", "/c");
        assert_eq!(moved, "/c:/c/src:/w/app2:/x/w/app");
    }
}
