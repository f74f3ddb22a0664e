//! Everything that Patch Desk knows about package managers, build tools and test runners.
//!
//! Each ecosystem has a folder with up to three parts. `ecosystem.toml` holds its [`Data`]: names of
//! files, variables, caches and error patterns. `mod.rs` implements [`Ecosystem`], for what needs
//! code. `hooks` holds the scripts that make its runners report each test. [`REGISTRY`] lists them.
//!
//! The rest of the program names no ecosystem. It calls [`detect::tests`] to find the test command
//! and [`runners::prepare`] to get results from it, and takes plain lists from [`all`].

pub mod cargo;
mod cmake;
mod collect;
mod common;
pub mod data;
mod dependants;
pub mod detect;
mod diagnose;
pub mod failure;
mod format;
pub mod gate;
mod go;
mod hooks;
mod jvm;
mod make;
mod node;
pub mod python;
mod ruby;
pub mod runners;
pub mod signature;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fs, io};

pub use data::all;
use data::{Data, Rewrites};
use detect::{Folder, Suite};
use format::Results;
use hooks::Hooks;
use runners::{Job, Ran, Reports};

/// When one command tests several ecosystems, it does so in this order.
const REGISTRY: &[&dyn Ecosystem] = &[
    &cargo::Cargo,
    &go::Go,
    &python::Python,
    &node::Node,
    &ruby::Ruby,
    &cmake::CMake,
    &jvm::Jvm,
    &make::Make,
    &common::Common,
];

pub type Env = BTreeMap<String, String>;

trait Ecosystem: Sync {
    /// The files of its folder, from [`embed`].
    fn embedded(&self) -> Embedded;

    /// Finds the tests of a project whose top is `folder`.
    fn suite(&self, _folder: &Folder<'_, '_>) -> Option<Suite> {
        None
    }

    /// Whether the tests of the project in `folder`, which descend, may still miss those of another
    /// project at the path `inner` below it.
    fn may_miss(&self, _folder: &Folder<'_, '_>, _inner: &str) -> bool {
        false
    }

    /// Finds the lint, format and type checks that a project whose top is `folder` declares, apart
    /// from those that its `tests` command runs. Each has a name and a command.
    fn gate(&self, _folder: &Folder<'_, '_>, _tests: &str) -> Vec<(String, String)> {
        Vec::new()
    }

    /// Sets the variables through which its runners find its hooks. Shims need none.
    fn hook(&self, _hooks: &mut Hooks<'_>) -> io::Result<()> {
        Ok(())
    }

    /// Says which tests a rerun needs. Its hooks find the text in `only.NAME`, and run every test
    /// if there is no such file.
    fn narrow(&self, _job: &Job<'_>) -> Option<String> {
        None
    }

    /// Whether the command `line` is one call of a runner that can stay loaded while the files at
    /// `mutated` change. Its hook then does so if it finds the file `stay-loaded`.
    fn stays_loaded(&self, _line: &str, _mutated: &[&str]) -> bool {
        false
    }

    /// Reads the results of its runners, apart from those that its data lists under `[hooks]`.
    fn read(&self, _reports: &Reports, _ran: &Ran<'_>) -> Vec<Results> {
        Vec::new()
    }

    /// The version of `package` that is in one of the project's ignored `folders`, or in use by `env`.
    fn installed(&self, _package: &str, _folders: &[PathBuf], _env: &Env) -> Option<String> {
        None
    }

    /// The lines of shell that `words` runs, if it calls a script by name as `npm test` does.
    /// `read` gives a file of the working folder.
    fn scripts(&self, _words: &[&str], _read: ReadFile<'_>) -> Vec<String> {
        Vec::new()
    }
}

pub type ReadFile<'a> = &'a dyn Fn(&str) -> Option<Vec<u8>>;

struct Embedded {
    data: &'static str,
    /// The path of each file below `hooks`, and its text.
    hooks: &'static [(&'static str, &'static str)],
}

/// Embeds the calling folder's `ecosystem.toml`, and these files of its `hooks` folder.
macro_rules! embed {
    ($($hook:literal),* $(,)?) => {
        $crate::ecosystem::Embedded {
            data: include_str!("ecosystem.toml"),
            hooks: &[$(($hook, include_str!(concat!("hooks/", $hook)))),*],
        }
    };
}
use embed;

fn ecosystems() -> impl Iterator<Item = (&'static dyn Ecosystem, &'static Data)> {
    REGISTRY.iter().copied().zip(data::each())
}

/// The lines of shell that `words` runs through a Makefile, a `package.json` or the like.
pub fn scripts(words: &[&str], read: ReadFile<'_>) -> Vec<String> {
    REGISTRY.iter().flat_map(|ecosystem| ecosystem.scripts(words, read)).collect()
}

/// Whether the command's runner can stay loaded while the files at `mutated` change.
pub fn stays_loaded(line: &str, mutated: &[&str]) -> bool {
    REGISTRY.iter().any(|ecosystem| ecosystem.stays_loaded(line, mutated))
}

/// The version of `package` that the tests would use. `folders` are the project's ignored ones.
pub fn installed_version(package: &str, folders: &[PathBuf], env: &Env) -> Option<String> {
    let version =
        REGISTRY.iter().find_map(|ecosystem| ecosystem.installed(package, folders, env))?;
    Some(crate::util::text::one_line(&version, 40))
}

/// Whether a project names the packages that it needs in the file at `path`.
pub fn lists_requirements(path: &str) -> bool {
    all().files.requirements.contains(path.rsplit('/').next().unwrap_or(path))
        || path.contains("requirements") && path.ends_with(".txt")
}

/// If `line` imports a package, returns its name and a statement that does nothing but import it.
pub fn import_probe(line: &str) -> Option<(&str, String)> {
    static PROBES: LazyLock<Rewrites> = LazyLock::new(|| Rewrites::new(&all().imports.probes));
    PROBES.apply(line).filter(|(package, _)| !package.is_empty())
}

/// The program that `name` would run.
pub fn on_path(env: &Env, name: &str) -> Option<PathBuf> {
    let folders = env.get("PATH")?.split(':').map(Path::new).filter(|dir| dir.is_absolute());
    folders.map(|dir| dir.join(name)).find(|file| {
        fs::metadata(file)
            .is_ok_and(|meta| meta.is_file() && meta.permissions().mode() & 0o111 != 0)
    })
}
