//! Runs commands where they can see only their own copy of the project and the toolchains.
//!
//! The host starts this binary again as a supervisor, which builds the containment, runs the
//! command and reports how it ended. The supervisor ends everything as soon as the pipe from the
//! host closes, so no process outlives a host that is killed.

mod agent_process;
mod cleanup;
mod control;
mod environment;
#[cfg(target_os = "linux")]
mod landlock;
mod limits;
#[cfg(target_os = "linux")]
mod namespaces;
mod obstacles;
#[cfg(target_os = "linux")]
mod privileges;
mod probe;
mod process;
mod process_tree;
mod seatbelt;
mod spec;
mod supervisor;
mod system;
mod toolchains;
mod unmounted;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use strum::VariantArray;

pub use agent_process::{AgentJob, AgentProcess};
pub use cleanup::{Scratch, remove_tree};
pub use limits::Limits;
pub use obstacles::variables_in;
pub use process::{Ended, Process};
pub use spec::{Mount, binary};
pub use supervisor::{ARGUMENT, supervise};
pub use system::{return_freed_memory, trim_memory};

use crate::config::SandboxSettings;
use crate::ecosystem::python::editable;
pub use crate::ecosystem::{Env, on_path};
use crate::protocol::Tier;
use crate::util::text;
use spec::{Program, Spec};

/// A tier that passed its probe.
#[derive(Clone, Debug)]
pub struct Probed {
    tier: Tier,
    /// A folder whose file system can hold upper layers.
    scratch: PathBuf,
}

impl Probed {
    /// Probes the wanted tier, or else each in turn. It never falls back to `none`.
    pub fn choose(wanted: Option<Tier>, scratch: &[PathBuf]) -> Result<Self, String> {
        let tiers = Tier::VARIANTS
            .iter()
            .filter(|&&tier| wanted.map_or(tier != Tier::None, |one| tier == one));
        let mut problems = Vec::new();
        for &tier in tiers {
            match Self::probe(tier, scratch) {
                Ok(probed) => return Ok(probed),
                Err(problem) if tier == Tier::None => {
                    return Err(format!("there is nowhere to put a copy: {problem}"));
                }
                Err(problem) => problems.push(format!("`{}`: {problem}", tier.name())),
            }
        }
        Err(format!(
            "{} works here ({}). `patch-desk doctor` says how to mend that. Project code runs in a \
             sandbox or not at all; to run it uncontained, with all your rights, pass --sandbox none",
            if wanted.is_some() { "no sandbox of that tier" } else { "no sandbox" },
            problems.join("; "),
        ))
    }

    /// Probes one tier. Views go in the first of `scratch` that works.
    pub fn probe(tier: Tier, scratch: &[PathBuf]) -> Result<Self, String> {
        let mut scratch: Vec<&PathBuf> = scratch.iter().collect();
        if matches!(tier, Tier::Landlock | Tier::Seatbelt) {
            scratch.sort_by_key(|folder| unmounted::is_below_settings(folder));
        }
        let mut first_problem = None;
        for folder in scratch {
            match probe::run(tier, folder) {
                Ok(()) => return Ok(Self { tier, scratch: folder.clone() }),
                Err(problem) => _ = first_problem.get_or_insert(problem),
            }
        }
        Err(first_problem.unwrap_or_default())
    }

    pub fn tier(&self) -> Tier {
        self.tier
    }

    pub fn scratch(&self) -> &Path {
        &self.scratch
    }
}

/// Whether this entry of a job's scratch folder holds only what a compiler cached.
pub fn is_build_cache(name: &str) -> bool {
    name.starts_with("cache-") || name == "go-build"
}

/// Whether this entry of a job's scratch folder is its home, or one of its temporary folders.
pub fn is_private_folder(name: &str) -> bool {
    name.starts_with("private-")
}

/// What every command of one run is given.
#[derive(Clone, Debug)]
pub struct Sandbox {
    tier: Tier,
    settings: SandboxSettings,
    repo: PathBuf,
    env: Env,
    /// The user's variables that a check does not get, and whether only a check has `CI`.
    withheld: Vec<String>,
    adds_ci: bool,
    mounts: Vec<Mount>,
    /// Why a copy would not be what checks test.
    misleading: Option<String>,
}

/// One command, and the files that only it sees.
pub struct Job {
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    /// [`Sandbox::env`], with what this command needs besides.
    pub env: Env,
    /// Made in order, after the system and the toolchains.
    pub mounts: Vec<Mount>,
    /// A folder of this job's own, for the supervisor's files.
    pub scratch: PathBuf,
}

impl Sandbox {
    /// `worktrees` are the repository's other checkouts. `programs` are programs outside `PATH`
    /// that checks need, with their toolchains.
    pub fn new(
        tier: Tier,
        settings: &SandboxSettings,
        user: &Env,
        repo: &Path,
        worktrees: &[PathBuf],
        programs: &[PathBuf],
    ) -> Self {
        let mut env = environment::for_checks(user, settings);
        let mounts = match tier {
            Tier::None => Vec::new(),
            _ => toolchains::mounts(&env, repo, programs, settings),
        };
        // A view that is mounted at the repository's path is where its own installs lead already.
        let own = (tier != Tier::Namespaces).then_some(repo);
        let checkouts: Vec<&Path> =
            own.into_iter().chain(worktrees.iter().map(|tree| &**tree)).collect();
        let (mut roots, mut misleading) = (BTreeSet::new(), None);
        if !checkouts.is_empty() {
            let sites = editable::site_folders(&env, repo, &[programs, &settings.mounts].concat());
            for checkout in checkouts {
                match editable::import_roots(&sites, checkout, repo) {
                    Ok(found) => roots.extend(found),
                    // A sandbox hides another worktree, so that an import from it fails loudly.
                    Err(_) if checkout != repo && tier != Tier::None => {}
                    Err(problem) => misleading = Some(problem),
                }
            }
        }
        if !roots.is_empty() {
            // These move to a copy along with every other mention of the repository.
            let roots = roots.iter().map(|root| text::path_to_text(root));
            let all: Vec<String> = env.remove("PYTHONPATH").into_iter().chain(roots).collect();
            env.insert("PYTHONPATH".to_owned(), all.join(":"));
        }
        let withheld = user.keys().filter(|name| !env.contains_key(*name)).cloned().collect();
        let adds_ci = env.contains_key("CI") && !user.contains_key("CI");
        let (settings, repo) = (settings.clone(), repo.to_owned());
        Self { tier, settings, repo, env, withheld, adds_ci, mounts, misleading }
    }

    /// Gives git an identity in the private home, so that tests can commit. It is not the user's.
    pub fn set_up_git(&mut self, default_branch: Option<&str>) {
        let is_plain =
            |name: &&str| name.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c));
        let mut text = "[user]\nname = Patch Desk\nemail = patch-desk@localhost\n".to_owned();
        text.extend(
            default_branch.filter(is_plain).map(|it| format!("[init]\ndefaultBranch = {it}\n")),
        );
        let home = Path::new(&self.env["HOME"]).canonicalize().unwrap_or_default();
        let at = home.join(".gitconfig");
        let around = self.mounts.iter().rfind(|mount| at.starts_with(mount.at()));
        if around == Some(&Mount::Private { at: home }) && !at.starts_with(&self.repo) {
            self.mounts.push(Mount::File { at, text });
        }
    }

    /// Makes `folder` a build cache of Go's that several commands can share. Go files each entry under
    /// a hash of all its inputs, so a build of one view is never taken for another's.
    pub fn share_go_cache(&self, folder: &Path) -> io::Result<Option<(Mount, Env)>> {
        if self.tier == Tier::None {
            return Ok(None);
        }
        std::fs::create_dir_all(folder)?;
        unmounted::lend_go_cache(&self.env, folder)?;
        let env = Env::from([("GOCACHE".to_owned(), text::path_to_text(folder))]);
        Ok(Some((Mount::Writable { at: folder.to_owned() }, env)))
    }

    /// Whether a view is mounted at the repository's own path, rather than copied to another.
    pub fn mounts_views(&self) -> bool {
        self.tier == Tier::Namespaces
    }

    /// Whether two checks at once could meet on a port.
    pub fn shares_network(&self) -> bool {
        self.reaches_out() || self.tier != Tier::Namespaces
    }

    fn reaches_out(&self) -> bool {
        self.settings.network || !self.settings.ports.is_empty()
    }

    pub fn env(&self) -> &Env {
        &self.env
    }

    /// What a command's result can depend on here: a description of the sandbox, the toolchains, and
    /// the folders that the user chose to show. `None` if a command can reach more than that.
    pub fn contents(&self) -> Option<(String, Vec<PathBuf>, Vec<PathBuf>)> {
        let searched = crate::ecosystem::all()
            .sandbox
            .search_paths
            .iter()
            .filter_map(|name| self.env.get(name));
        let searched = searched.flat_map(|list| list.split(':')).map(PathBuf::from);
        let home = Path::new(&self.env["HOME"]);
        let listed = self.settings.mounts.iter().map(|it| {
            it.strip_prefix("~").map_or_else(|_| self.repo.join(it), |rest| home.join(rest))
        });
        let chosen = searched
            .filter(|it| it.is_absolute())
            .chain(listed)
            .filter(|it| !it.starts_with(&self.repo));
        let shown = self.mounts.iter().filter(|mount| matches!(mount, Mount::ReadOnly { .. }));
        let SandboxSettings { memory, processes, disk, .. } = &self.settings;
        let description =
            format!("{:?}", (self.tier, &self.env, &self.mounts, memory, processes, disk));
        (self.tier != Tier::None && !self.reaches_out())
            .then(|| (description, shown.map(|it| it.at().to_owned()).collect(), chosen.collect()))
    }

    /// Makes these real paths unreadable, even where they lie in `/usr` or in a mounted folder.
    pub fn withhold(&mut self, places: &[PathBuf]) {
        for place in places.iter().filter(|place| place.exists() && !place.starts_with(&self.repo))
        {
            let around = self.mounts.iter().rfind(|mount| place.starts_with(mount.at()));
            if !matches!(around, Some(Mount::ReadOnly { .. } | Mount::Cache { .. })) {
                continue;
            }
            self.mounts.retain(|mount| !mount.at().starts_with(place));
            let at = place.clone();
            // Only a file can be mounted over a file.
            self.mounts.push(if self.mounts_views() && !place.is_dir() {
                Mount::ReadOnly { from: "/dev/null".into(), at }
            } else {
                Mount::Private { at }
            });
        }
    }

    pub fn spawn(&self, job: Job) -> io::Result<Process> {
        if let Some(problem) = &self.misleading {
            return Err(io::Error::other(problem.clone()));
        }
        let (mounts, network) = (self.mounts.clone(), self.settings.network);
        let temporary = (!self.mounts_views()).then(Scratch::short).and_then(Result::ok);
        let spec = self.spec(job, mounts, network, temporary.as_ref(), Program::Command)?;
        Process::spawn(&spec, temporary)
    }

    /// The job's own mounts are made after `mounts`.
    fn spec(
        &self,
        job: Job,
        mut mounts: Vec<Mount>,
        network: bool,
        temporary: Option<&Scratch>,
        program: impl FnOnce(Vec<String>) -> Program,
    ) -> io::Result<Spec> {
        let Job { argv, cwd, env, mounts: own, scratch } = job;
        mounts.extend(own);
        let (limits, program) = (Limits::new(&self.settings, &scratch), program(argv));
        let ports = self.settings.ports.iter().copied().collect();
        let mut spec =
            Spec { tier: self.tier, network, ports, limits, scratch, mounts, cwd, env, program };
        if !self.mounts_views() {
            let private = spec.mounts.iter().filter(|mount| matches!(mount, Mount::Private { .. }));
            // A folder that the user mounted on purpose stays open.
            let private =
                private.map(Mount::at).filter(|at| !spec.readable().any(|shown| shown == *at));
            let private: Vec<PathBuf> = private.chain([&*self.repo]).map(Path::to_owned).collect();
            unmounted::arrange(&mut spec, &private, temporary.map(Scratch::path))?;
        }
        Ok(spec)
    }
}
