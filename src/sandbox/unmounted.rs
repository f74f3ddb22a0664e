//! Adapts a command to the tiers that cannot mount. Its mounts become links in a private home, and two
//! lists: what it may read, and what it may write.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::Env;
use super::spec::{Mount, Spec};
use crate::ecosystem;
use crate::protocol::Tier;
use crate::util::text;

/// Whether a tool in a copy made here would come upon a file that it can see but not read.
pub(super) fn is_below_settings(folder: &Path) -> bool {
    let sought = &ecosystem::all().sandbox.sought_above;
    let holds = |above: &Path| sought.iter().any(|file| above.join(file).is_file());
    let real = folder.ancestors().find_map(|above| above.canonicalize().ok());
    real.is_some_and(|real| real.ancestors().any(holds))
}

/// Leaves only what can be read, listed and written in `spec`, each at its own real path.
/// Nothing in `private` can be read unless a mount names it, or something inside it.
/// Without a `temporary` folder, one is made among the command's own.
pub(super) fn arrange(
    spec: &mut Spec,
    private: &[PathBuf],
    temporary: Option<&Path>,
) -> io::Result<()> {
    let mounts = std::mem::take(&mut spec.mounts);
    let confined = spec.tier != Tier::None;
    let (mut read, mut write) = (BTreeSet::new(), Vec::new());
    let hidden = mounts.iter().filter(|mount| matches!(mount, Mount::Hidden { .. })).map(Mount::at);
    let closed: Vec<PathBuf> =
        private.iter().cloned().chain(hidden.clone().map(Path::to_owned)).collect();
    // Python lists each folder that it imports from, so one that holds a secret stays listable.
    let is_shown = |folder: &&Path| {
        mounts
            .iter()
            .any(|mount| matches!(mount, Mount::ReadOnly { at, .. } if folder.starts_with(at)))
            && !private.iter().any(|closed| closed.starts_with(folder))
    };
    let listed: BTreeSet<&Path> =
        hidden.flat_map(|at| at.ancestors().skip(1)).filter(is_shown).collect();
    for mount in &mounts {
        match mount {
            Mount::ReadOnly { from, .. } | Mount::Cache { at: from } => {
                read.extend(from.canonicalize().into_iter().flat_map(|real| around(real, &closed)));
            }
            Mount::Writable { at } => write.push(at.canonicalize()?),
            Mount::Lent { from, at } => {
                lend(from, at, confined)?;
                read.insert(from.clone());
            }
            // A file that is shown unchanged can be read where it is.
            Mount::File { at, text } if is_same_toml(at, text) => {
                _ = read.insert(at.canonicalize()?)
            }
            Mount::Overlay { .. } => return Err(io::Error::other("this tier cannot mount a view")),
            Mount::Private { .. } | Mount::Symlink { .. } | Mount::File { .. } => {}
            Mount::Hidden { .. } | Mount::Listed { .. } => {}
        }
    }
    match temporary {
        Some(folder) => {
            spec.env.insert("TMPDIR".to_owned(), text::path_to_text(folder));
            write.push(folder.to_owned());
        }
        None => write.push(private_folder(spec, "tmp", "TMPDIR")?),
    }
    if confined {
        let user = spec.env.clone();
        write.extend(stand_in(spec, &mounts, "HOME", "home")?);
        // Cargo manages with a home that it cannot write, and rebuilds everything if that moves.
        let censored = |mount: &Mount| matches!(mount, Mount::File { at, text } if at.ends_with("config.toml") && !is_same_toml(at, text));
        if mounts.iter().any(censored) {
            write.extend(stand_in(spec, &mounts, "CARGO_HOME", "cargo")?);
        }
        let is_writable = |cache: &String| write.iter().any(|folder| folder == Path::new(cache));
        if !spec.env.get("GOCACHE").is_some_and(is_writable) {
            let is_go =
                |above: &Path| above.join("go.mod").exists() || above.join("go.work").exists();
            let own = private_folder(spec, "go-build", "GOCACHE")?;
            spec.cwd.ancestors().any(is_go).then(|| lend_go_cache(&user, &own)).transpose()?;
            write.push(own);
        }
        for (name, value) in &ecosystem::all().sandbox.unmounted {
            let filled = ["HOME", "TMPDIR"].into_iter().fold(value.clone(), |value, folder| {
                value.replace(&format!("${folder}"), spec.env.get(folder).map_or("", |path| path))
            });
            spec.env.entry(name.clone()).or_insert(filled);
        }
    }
    let read = read.into_iter().map(|at| Mount::ReadOnly { from: at.clone(), at });
    let listed = listed.into_iter().map(|at| Mount::Listed { at: at.to_owned() });
    spec.mounts =
        read.chain(listed).chain(write.into_iter().map(|at| Mount::Writable { at })).collect();
    Ok(())
}

/// `path`, or if it holds something private, all that lies beside the way there. Containers often
/// keep the repository in `/usr/src/app`.
fn around(path: PathBuf, private: &[PathBuf]) -> Vec<PathBuf> {
    if !private.iter().any(|closed| closed.starts_with(&path)) {
        return vec![path];
    }
    let entries = fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path());
    let open = entries.filter(|entry| !private.contains(&path) && !entry.is_symlink());
    open.flat_map(|entry| around(entry, private)).collect()
}

fn is_same_toml(file: &Path, text: &str) -> bool {
    let real = fs::read_to_string(file).ok().and_then(|real| real.parse::<toml::Table>().ok());
    real.is_some() && real == text.parse().ok()
}

fn private_folder(spec: &mut Spec, name: &str, variable: &str) -> io::Result<PathBuf> {
    let folder = spec.scratch.canonicalize()?.join(name);
    fs::create_dir_all(&folder)?;
    spec.env.insert(variable.to_owned(), text::path_to_text(&folder));
    Ok(folder)
}

/// Points `variable` at a new folder with links to what is shown of the real one.
fn stand_in(
    spec: &mut Spec,
    mounts: &[Mount],
    variable: &str,
    name: &str,
) -> io::Result<Option<PathBuf>> {
    let real =
        spec.env.get(variable).map(|path| Path::new(path).canonicalize().unwrap_or(path.into()));
    let Some(real) = real.filter(|at| mounts.contains(&Mount::Private { at: at.clone() })) else {
        return Ok(None);
    };
    let folder = private_folder(spec, name, variable)?;
    for mount in mounts.iter().filter(|mount| !mount.at().starts_with(&spec.scratch)) {
        let Ok(inside) = mount.at().strip_prefix(&real) else { continue };
        let place = folder.join(inside);
        // Below a link is the user's own folder.
        if place.ancestors().any(Path::is_symlink) || place.exists() {
            continue;
        }
        fs::create_dir_all(place.parent().unwrap_or(&folder))?;
        match mount {
            Mount::File { text, .. } => fs::write(place, text)?,
            Mount::Symlink { at, target } if !at.is_symlink() => symlink(target, place)?,
            Mount::ReadOnly { at, .. } | Mount::Cache { at } | Mount::Symlink { at, .. } => {
                symlink(at, place)?
            }
            _ => {}
        }
    }
    Ok(Some(folder))
}

/// Go must write to its build cache, and is slow with an empty one. So `own` gets links to what the
/// user's holds.
pub(super) fn lend_go_cache(env: &Env, own: &Path) -> io::Result<()> {
    let usual =
        if cfg!(target_os = "macos") { "Library/Caches/go-build" } else { ".cache/go-build" };
    let path = |name: &str| env.get(name).map(PathBuf::from);
    let users = path("GOCACHE").or_else(|| Some(path("HOME")?.join(usual)));
    let shards = users.into_iter().flat_map(fs::read_dir).flatten().flatten();
    let mut shards = shards.filter(|shard| shard.file_name().len() == 2);
    shards.try_for_each(|shard| lend(&shard.path(), &own.join(shard.file_name()), true))
}

/// Gives `at` each entry of `from` that it lacks: as a link if nothing can be written through it.
fn lend(from: &Path, at: &Path, as_link: bool) -> io::Result<()> {
    let mut pending = vec![(from.to_owned(), at.to_owned())];
    while let Some((from, at)) = pending.pop() {
        fs::create_dir_all(&at)?;
        for entry in fs::read_dir(from).into_iter().flatten().flatten() {
            let (real, place, kind) =
                (entry.path(), at.join(entry.file_name()), entry.file_type()?);
            if place.symlink_metadata().is_ok() {
                continue;
            } else if as_link {
                symlink(real, place)?;
            } else if kind.is_dir() {
                pending.push((real, place));
            } else if kind.is_symlink() {
                symlink(fs::read_link(real)?, place)?;
            } else if kind.is_file() {
                fs::copy(real, &place)?;
                File::open(place)?.set_modified(entry.metadata()?.modified()?)?;
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repository_inside_a_toolchain_is_left_out() {
        let folder = tempfile::tempdir().unwrap();
        let at = |path: &str| folder.path().join(path);
        for path in ["usr/lib", "usr/src/app/src", "usr/src/other"] {
            fs::create_dir_all(at(path)).unwrap();
        }
        symlink("src/app", at("usr/link")).unwrap();
        let mut open = around(at("usr"), &[at("usr/src/app")]);
        open.sort();
        assert_eq!(open, [at("usr/lib"), at("usr/src/other")]);
    }
}
