//! Chooses the parts of the machine that a check sees: the system and the user's toolchains.
//!
//! They are found from `PATH` and from the ecosystems' lists, and are shown read-only and without
//! their credentials. All of `/` or of the home folder is never shown, since sockets and keys are
//! there.
//!
//! A folder on `PATH` or `PYTHONPATH` is often a checkout of the user's own, with its `.env`, its
//! keys, and a `.git/config` that holds a token. Such files are found here, and the sandbox hides
//! them.

use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::path::{Component, Path, PathBuf};

use itertools::Itertools;

use super::{Env, Mount};
use crate::config::SandboxSettings;
use crate::ecosystem;
use crate::ecosystem::cargo::config::CargoConfig;
use crate::ecosystem::data::Names;
use crate::secret::{self, Reach};
use crate::util::text;

pub(super) const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /nix/store /gnu/store";

/// Links in these folders are too many to follow, and seldom leave `/usr`.
pub(super) const SYSTEM_BINS: [&str; 4] = ["/usr/bin", "/usr/sbin", "/bin", "/sbin"];

/// The path of a place in an ecosystem's data, such as `$GOCACHE|$HOME/.cache/go-build`.
fn place(env: &Env, alternatives: &str) -> Option<PathBuf> {
    alternatives.split('|').find_map(|place| {
        let Some(place) = place.strip_prefix('$') else { return Some(place.into()) };
        let (variable, below) = place.split_once('/').unwrap_or((place, ""));
        let value = env.get(variable).filter(|value| value.starts_with('/'))?;
        let first = if variable.ends_with("PATH") { value.split(':').next()? } else { value };
        Some(Path::new(first).join(below.replace("%20", " ")))
    })
}

pub(super) fn mounts(
    env: &Env,
    repo: &Path,
    programs: &[PathBuf],
    settings: &SandboxSettings,
) -> Vec<Mount> {
    let path = |name: &str| env.get(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let paths =
        |name: &str| env.get(name).into_iter().flat_map(|list| list.split(':')).map(Path::new);
    let mut found =
        Found { repo, home: PathBuf::new(), mounts: BTreeSet::new(), bins: BTreeSet::new() };
    let home = path("HOME").unwrap_or_default();
    found.home = found.resolve(&home).unwrap_or(home);
    let home = found.home.clone();
    for at in ["/tmp".into(), "/var/tmp".into(), "/dev/shm".into(), home.clone()] {
        found.mounts.insert(Mount::Private { at });
    }
    SYSTEM.split_whitespace().for_each(|dir| found.read_only(Path::new(dir)));
    let needs = &ecosystem::all().sandbox;
    found.entries(Path::new("/etc"), &needs.etc);
    if settings.network {
        found.read_only(Path::new("/etc/resolv.conf"));
    }
    let places = |names: &Names| Vec::from_iter(names.iter().filter_map(|name| place(env, name)));
    places(&needs.read_only).iter().for_each(|at| found.read_only(at));
    places(&needs.caches).iter().for_each(|at| found.cache(at));
    if let Some(cargo) = path("CARGO_HOME") {
        found.cargo_home(&cargo);
    }
    needs.prefixes.iter().filter_map(path).for_each(|prefix| found.bin_folder(&prefix.join("bin")));
    let mut named = Vec::new();
    for name in needs.search_paths.iter() {
        paths(name).for_each(|dir| found.read_only(dir));
        named.extend(paths(name).flat_map(Path::canonicalize));
    }
    named.extend(paths("PATH").flat_map(Path::canonicalize));
    paths("PATH").for_each(|dir| found.bin_folder(dir));
    programs.iter().for_each(|program| found.program(program));
    let mut wanted = Vec::new();
    for listed in &settings.mounts {
        let listed =
            listed.strip_prefix("~").map_or_else(|_| repo.join(listed), |rest| home.join(rest));
        if let Some(at) = found.resolve(&listed).filter(|at| !at.starts_with(repo)) {
            wanted.push(at.clone());
            found.mounts.insert(Mount::ReadOnly { from: at.clone(), at });
        }
    }
    let mut mounts = found.in_order();
    let hidden = secrets_among(&mounts, &named, &wanted, repo);
    mounts.extend(hidden.into_iter().map(|at| Mount::Hidden { at }));
    mounts
}

struct Found<'a> {
    repo: &'a Path,
    home: PathBuf,
    mounts: BTreeSet<Mount>,
    /// Program folders already looked at.
    bins: BTreeSet<PathBuf>,
}

impl Found<'_> {
    /// The real path, with each symlink on the way noted so that the sandbox has it too.
    fn resolve(&mut self, path: &Path) -> Option<PathBuf> {
        if !path.is_absolute() || !path.exists() {
            return None;
        }
        let mut real = PathBuf::new();
        for part in path.components() {
            if part == Component::ParentDir {
                real.pop();
                continue;
            }
            real.push(part);
            if let Ok(target) = fs::read_link(&real) {
                let next = real.parent()?.join(&target);
                if !real.starts_with(self.repo) {
                    self.mounts.insert(Mount::Symlink { at: real, target });
                }
                real = self.resolve(&next)?;
            }
        }
        Some(real)
    }

    /// As `resolve`, but not for a place that holds far more than a toolchain, nor in the view.
    fn safe(&mut self, path: &Path) -> Option<PathBuf> {
        let real = self.resolve(path)?;
        let holds = |inner: &Path| inner.starts_with(&real);
        let broad = real != Path::new("/usr")
            && (holds(&self.home)
                || holds(self.repo)
                || holds(Path::new("/tmp"))
                || real == Path::new("/run"));
        (!broad && !real.starts_with(self.repo)).then_some(real)
    }

    fn read_only(&mut self, path: &Path) {
        let mount = self.safe(path).map(|at| Mount::ReadOnly { from: at.clone(), at });
        self.mounts.extend(mount);
    }

    fn cache(&mut self, path: &Path) {
        let mount = self.safe(path).map(|at| Mount::Cache { at });
        self.mounts.extend(mount);
    }

    fn entries(&mut self, folder: &Path, names: &Names) {
        names.iter().for_each(|name| self.read_only(&folder.join(name)));
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            if names.contains(&entry.file_name().to_string_lossy()) {
                self.read_only(&entry.path());
            }
        }
    }

    /// A folder of programs, the installation that it is part of, and where its links lead.
    fn bin_folder(&mut self, dir: &Path) {
        let Some(dir) = self.safe(dir).filter(|dir| self.bins.insert(dir.clone())) else { return };
        self.read_only(&dir);
        let needs = &ecosystem::all().sandbox;
        if SYSTEM_BINS.iter().any(|system| dir == Path::new(system)) {
            return needs.linked_programs.iter().for_each(|name| self.program(&dir.join(name)));
        }
        let prefix = dir.parent().unwrap_or(&dir);
        let personal = prefix == self.home || prefix.ends_with(".local");
        match dir.file_name().and_then(|name| name.to_str()) {
            // A version manager's shims call back into its root, and npm's links into its modules.
            Some("shims" | ".bin") if !personal => self.read_only(prefix),
            Some("bin") if !personal && !prefix.starts_with("/usr") => {
                self.entries(prefix, &needs.beside_bin)
            }
            _ => {}
        }
        let entries = fs::read_dir(&dir).into_iter().flatten().flatten();
        for link in entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink())) {
            let beside = fs::read_link(link.path()).is_ok_and(|to| to.components().count() == 1);
            if !beside {
                self.program(&link.path());
            }
        }
    }

    fn program(&mut self, path: &Path) {
        // A virtual environment's `python` is a link that leads out of it.
        if let Some(dir) = path.parent().filter(|dir| dir.with_file_name("pyvenv.cfg").exists()) {
            self.bin_folder(dir);
        }
        let Some(file) = self.safe(path) else { return };
        let modules = file.ancestors().filter(|dir| dir.ends_with("node_modules")).last();
        match (modules, file.parent()) {
            (Some(modules), _) => self.read_only(modules),
            (None, Some(dir)) if dir.ends_with("bin") => self.bin_folder(dir),
            _ => self.read_only(&file),
        }
    }

    /// Cargo locks and unpacks in its home, which also holds its tokens.
    fn cargo_home(&mut self, path: &Path) {
        let Some(home) = self.safe(path) else { return };
        self.mounts.insert(Mount::Private { at: home.clone() });
        self.bin_folder(&home.join("bin"));
        self.cache(&home.join("git"));
        let config = CargoConfig::read(&home);
        let renamed = config.iter().flat_map(|config| &config.renamed_registries);
        let registry = home.join("registry");
        if renamed.clone().next().is_none() {
            self.cache(&registry);
        } else {
            // Each registry's folders are shown one by one, so that a second name fits beside them.
            for kind in ["index", "cache", "src"].map(|kind| registry.join(kind)) {
                for folder in fs::read_dir(&kind).into_iter().flatten().flatten() {
                    self.cache(&folder.path());
                    let name = folder.file_name().to_string_lossy().into_owned();
                    for (old, new) in renamed.clone().filter(|(old, _)| name.ends_with(old)) {
                        let at = kind.join(name.replace(old, new));
                        self.mounts.insert(Mount::Symlink { at, target: folder.path() });
                    }
                }
            }
        }
        let file =
            |config: CargoConfig| Mount::File { at: home.join("config.toml"), text: config.text };
        self.mounts.extend(config.map(file));
    }

    /// Outer mounts first, less those that an outer one already provides.
    fn in_order(self) -> Vec<Mount> {
        let mut kept: Vec<Mount> = Vec::new();
        for mount in self.mounts.into_iter().sorted_by(|a, b| a.at().cmp(b.at())) {
            let outer = kept.iter().rfind(|outer| mount.at().starts_with(outer.at()));
            let provided = matches!(outer, Some(Mount::ReadOnly { .. } | Mount::Cache { .. }));
            if !(provided && matches!(mount, Mount::ReadOnly { .. } | Mount::Symlink { .. })) {
                kept.push(mount);
            }
        }
        kept
    }
}

/// How many entries are looked at, outer levels first: in a folder that the user's variables or
/// settings name, and in the rest of a toolchain.
const MOST_IN_NAMED: usize = 50_000;
const MOST_IN_TOOLCHAIN: usize = 2000;

/// What the system fills. Any key in these is a package's own sample.
const SYSTEM_FOLDERS: &str =
    "/usr/lib /usr/lib64 /usr/share /usr/local/lib /lib /lib64 /etc /nix /gnu";

/// The secrets that `mounts` would show. `named` are the folders that variables name, and `wanted`
/// is what the user listed in `mounts`, which stays readable even if it is a secret itself.
pub(super) fn secrets_among(
    mounts: &[Mount],
    named: &[PathBuf],
    wanted: &[PathBuf],
    repo: &Path,
) -> BTreeSet<PathBuf> {
    let shown =
        || mounts.iter().filter(|mount| matches!(mount, Mount::ReadOnly { .. })).map(Mount::at);
    let chosen = named.iter().chain(wanted).map(|folder| (&**folder, MOST_IN_NAMED));
    let chosen = chosen.filter(|(folder, _)| shown().any(|mount| folder.starts_with(mount)));
    let toolchains =
        shown().filter(|at| *at != Path::new("/usr")).map(|at| (at, MOST_IN_TOOLCHAIN));
    let (mut hidden, mut searched) = (BTreeSet::new(), BTreeSet::new());
    for (folder, most) in chosen.chain(toolchains) {
        let is_system = SYSTEM_FOLDERS
            .split_whitespace()
            .chain(SYSTEM_BINS)
            .any(|system| folder.starts_with(system));
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let is_wanted = wanted.iter().any(|path| path == folder);
        if is_wanted && secret::sign_of(&name, folder.is_dir()).is_some() {
            let inside =
                fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
            inside
                .chain([folder.to_owned()])
                .for_each(|file| secret::learn_file(&file, Reach::All));
        } else if !is_system
            && (most == MOST_IN_NAMED || !is_installed(&name))
            && searched.insert(folder)
        {
            search(folder, most, repo, &mut hidden);
        }
    }
    hidden.retain(|secret| !wanted.iter().chain(named).any(|path| path.starts_with(secret)));
    hidden
}

fn is_installed(folder: &str) -> bool {
    crate::ecosystem::all().sandbox.package_folders.contains(folder)
}

fn search(root: &Path, mut most: usize, repo: &Path, hidden: &mut BTreeSet<PathBuf>) {
    let mut pending = VecDeque::from([String::new()]);
    while let Some(folder) = pending.pop_front().filter(|_| most > 0) {
        for entry in
            fs::read_dir(root.join(text::text_to_path(&folder))).into_iter().flatten().flatten()
        {
            most = most.saturating_sub(1);
            let Some(kind) = entry.file_type().ok().filter(|kind| !kind.is_symlink()) else {
                continue;
            };
            let name = text::path_to_text(entry.file_name().as_ref());
            let path = format!("{folder}{name}");
            if name == ".git" && kind.is_dir() || secret::is_secret_file(root, &path, kind.is_dir())
            {
                hidden.insert(entry.path());
            } else if kind.is_dir() && !is_installed(&name) && entry.path() != repo {
                pending.push_back(path + "/");
            } else if most > MOST_IN_TOOLCHAIN
                && folder.matches('/').count() < 2
                && secret::is_config(&path)
            {
                secret::learn_file(&entry.path(), Reach::Named);
            }
        }
    }
}
