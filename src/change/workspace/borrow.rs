//! Makes the copy's `.git`. It has the repository's refs and index, borrows its objects, and has
//! none of its config or hooks.

use std::path::{Path, PathBuf};
use std::{fs, io};

use tokio_util::sync::CancellationToken;

use super::copy::{copy_folder, copy_readable, make_folders};
use super::git::Git;
use crate::sandbox::Mount;
use crate::util::text;

/// Makes `.git` in `dir`, and returns the mounts through which it reads its objects.
pub(super) fn borrow_git(
    git: &Git,
    dir: &Path,
    scratch: &Path,
    cancel: &CancellationToken,
) -> io::Result<Vec<Mount>> {
    let own = dir.join(".git");
    // With reftable, a linked worktree's `HEAD` is in tables of its own, so it stays linked.
    let is_linked = git.dir != git.common && git.dir.join("reftable").is_dir();
    let common = if is_linked { own.join("common") } else { own.clone() };
    make_folders(&common, &["objects/info", "info"].map(String::from))?;
    if is_linked {
        fs::write(own.join("commondir"), "common\n")?;
        copy_folder(&git.dir.join("reftable"), &own.join("reftable"), cancel)?;
    }
    for folder in ["refs", "reftable"] {
        if git.common.join(folder).is_dir() {
            copy_folder(&git.common.join(folder), &common.join(folder), cancel)?;
        }
    }
    let names =
        fs::read_dir(&git.dir)?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
    let per_tree = names
        .filter(|name| ["HEAD", "index"].contains(&&**name) || name.starts_with("sharedindex."));
    copy_readable(&git.dir, &own, &per_tree.collect::<Vec<String>>(), cancel)?;
    let shared = ["packed-refs", "shallow", "info/exclude"].map(String::from);
    copy_readable(&git.common, &common, &shared, cancel)?;
    let mut config = "[core]\nrepositoryformatversion = 1\nbare = false\n[extensions]\n".to_owned();
    for key in ["objectformat", "refstorage"] {
        config.extend(
            git.config(&format!("extensions.{key}")).map(|value| format!("{key} = {value}\n")),
        );
    }
    fs::write(common.join("config"), config)?;

    // A view covers the store's own path, so it gets another.
    let (objects, link) = (git.common.join("objects").canonicalize()?, scratch.join("objects"));
    std::os::unix::fs::symlink(&objects, &link)?;
    let lenders = lenders(&objects).into_iter().map(|at| Mount::ReadOnly { from: at.clone(), at });
    let mounts: Vec<Mount> =
        [Mount::ReadOnly { from: objects, at: link }].into_iter().chain(lenders).collect();
    let list: String = mounts.iter().map(|mount| text::path_to_text(mount.at()) + "\n").collect();
    fs::write(common.join("objects/info/alternates"), text::text_to_bytes(&list))?;
    Ok(mounts)
}

/// The stores that this one borrows from in turn, as after `git clone --reference`.
pub(super) fn lenders(objects: &Path) -> Vec<PathBuf> {
    let (mut found, mut pending) = (Vec::new(), vec![objects.to_owned()]);
    while let Some(store) = pending.pop() {
        let list = fs::read(store.join("info/alternates")).unwrap_or_default();
        for line in text::bytes_to_text(&list).lines() {
            if let Ok(lender) = store.join(text::text_to_path(line)).canonicalize()
                && lender != objects
                && !found.contains(&lender)
                && is_store(&lender)
            {
                found.push(lender.clone());
                pending.push(lender);
            }
        }
    }
    found
}

/// Whatever the list names is shown to checks, and a mistake in it must not show them more.
fn is_store(folder: &Path) -> bool {
    folder.join("pack").is_dir() && folder.join("info").is_dir()
}
