//! Everything that is settled before a run starts. A problem here leaves no dossier.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::config::{
    CheckCommand, CommandLine, ConfigFile, Layer, REPO_FILE, Settings, TESTS, Trust,
};
use crate::dossier::Store;
use crate::llm::Model;
use crate::proof::{Files, detect};
use crate::protocol::{CheckRole, Level, RunKind, Tier};
use crate::sandbox::{self, Env, Probed, Sandbox};
use crate::text::{self, words};
use crate::workspace::{Against, Entry, Repo, Scan};
use crate::{diff, llm};

/// The user's environment and folders.
#[derive(Clone, Debug)]
pub struct Machine {
    pub env: Env,
    pub store: Store,
    pub data: PathBuf,
    pub cache: PathBuf,
    /// Where copies may go, best first.
    pub scratch: Vec<PathBuf>,
}

/// Where the patch comes from.
#[derive(Clone)]
pub enum Source {
    /// An agent, working on this report. With no script, the settings name its model.
    Agent { report: String, script: Option<llm::Script> },
    /// The working tree, against `HEAD` or the merge base with this revision.
    WorkingTree { base: Option<String> },
    /// A patch on top of the working tree.
    Patch { name: String, bytes: Vec<u8> },
}

/// A run as the user asked for it.
#[derive(Clone)]
pub struct Request {
    pub source: Source,
    pub kind: RunKind,
    pub title: Option<String>,
    pub repo: PathBuf,
    /// Settings that the repository's own file wins over.
    pub under: Vec<Layer>,
    /// Settings that win over it.
    pub over: Vec<Layer>,
    /// Files of settings, which are protected if they lie in the repository.
    pub config_files: Vec<PathBuf>,
    pub expect: Vec<String>,
    pub prove: bool,
    /// For the journal, from whoever made the request.
    pub notices: Vec<(Level, String)>,
}

pub(super) enum Job {
    Repair { report: String, model: Model },
    Verify,
}

pub struct Plan {
    pub(super) job: Job,
    pub(super) kind: RunKind,
    pub(super) title: String,
    pub(super) machine: Machine,
    pub(super) scan: Scan,
    pub(super) settings: Settings,
    pub(super) probed: Probed,
    pub(super) expect: Vec<String>,
    pub(super) prove: bool,
    pub(super) notices: Vec<(Level, String)>,
}

impl Plan {
    /// Reads the repository and the settings, and probes the sandbox. Changes nothing.
    pub fn new(request: Request, machine: &Machine) -> Result<Self, String> {
        let repo = Repo::open(&request.repo)?;
        let mut scratch = machine.scratch.clone();
        scratch.sort_by_key(|folder| folder.starts_with(&repo.root));
        let own = [&machine.data, &machine.cache]
            .map(|dir| dir.canonicalize().unwrap_or_else(|_| dir.clone()));
        // The probe takes as long as the scan, and only a trusted repository file can change the tier.
        let guess = request
            .under
            .iter()
            .chain(&request.over)
            .filter_map(|it| it.file.sandbox.tier)
            .next_back();
        let (scan, probed) = std::thread::scope(|scope| {
            let probed = scope.spawn(|| Probed::choose(guess, &scratch));
            (scan(repo, &request.source, &own), probed.join())
        });
        let scan = scan?;
        let mut notices = request.notices.clone();
        let mut settings = settings(&request, &scan, machine, &mut notices)?;
        if !settings.checks.contains_key(TESTS) {
            let tests = detect_tests(&scan, &machine.env)?;
            let place =
                if tests.dir.is_empty() { String::new() } else { format!(" in {}", tests.dir) };
            let found = format!(
                "Testing with `{}`{place}, found from {}.",
                tests.line.display(),
                tests.origin
            );
            notices.push((Level::Info, found));
            settings.checks.insert(TESTS.to_owned(), tests);
        }
        let (job, title) = job(request.source, &scan, &settings, &machine.env)?;
        let probed = match probed {
            Ok(probed) if settings.sandbox.tier == guess => probed?,
            _ => Probed::choose(settings.sandbox.tier, &scratch)?,
        };
        if probed.tier() == Tier::None {
            notices
                .push((Level::Warning, "No sandbox: checks run with all your rights.".to_owned()));
        }
        Ok(Self {
            job,
            kind: request.kind,
            title: request.title.unwrap_or(title),
            machine: machine.clone(),
            scan,
            settings,
            probed,
            expect: request.expect,
            prove: request.prove,
            notices,
        })
    }

    pub(super) fn sandbox(&self) -> Sandbox {
        let (mut programs, folders) = self.scan.needs_outside();
        // A repository's file could name any file as a program, and so get to read it.
        let named = self.settings.all_checks().filter(|check| check.trusted);
        let named = named
            .filter_map(|check| shlex::split(&check.line.display()))
            .flatten()
            .map(PathBuf::from);
        programs.extend(named.filter(|word| word.is_absolute() && word.is_file()));
        let mut settings = self.settings.sandbox.clone();
        settings.mounts.extend(folders);
        Sandbox::new(
            self.probed.tier(),
            &settings,
            &self.machine.env,
            &self.scan.repo.root,
            &programs,
        )
    }
}

fn scan(repo: Repo, source: &Source, skip: &[PathBuf]) -> Result<Scan, String> {
    match source {
        Source::Agent { .. } => repo.scan(Against::WorkingTree, skip),
        Source::WorkingTree { base } => {
            let scan = repo.scan(base.as_deref().map_or(Against::Head, Against::Branch), skip)?;
            match (scan.edits.is_empty(), base) {
                (false, _) => Ok(scan),
                (true, Some(base)) => Err(format!(
                    "nothing to verify: no file differs from the merge base with {base}"
                )),
                (true, None) => {
                    Err("nothing to verify: no file differs from HEAD; for commits on a branch, \
                                     pass --base main, and for a patch, --patch FILE"
                        .to_owned())
                }
            }
        }
        Source::Patch { name, bytes } => {
            let mut scan = repo.scan(Against::WorkingTree, skip)?;
            let edits = diff::apply(name, bytes, &|path| scan.base.get(path))?;
            if edits.is_empty() {
                return Err(format!("nothing to verify: {name} changes no file"));
            }
            let patched =
                scan.base.with(edits.iter().map(|edit| (edit.path.as_str(), edit.new.clone())));
            let mut above = edits.iter().filter(|edit| edit.new.is_some()).map(|edit| &edit.path);
            if let Some(path) = above
                .find(|path| patched.is_folder(path) || patched.entry(path) == Entry::BelowFile)
            {
                return Err(format!(
                    "{name} would make `{path}` where a folder or a file is in the way"
                ));
            }
            scan.adopt(edits).map(|()| scan)
        }
    }
}

fn settings(
    request: &Request,
    scan: &Scan,
    machine: &Machine,
    notices: &mut Vec<(Level, String)>,
) -> Result<Settings, String> {
    let root = &scan.repo.root;
    let mut layers = request.under.clone();
    if let Some(bytes) = scan.base.read(REPO_FILE) {
        let source = text::decode(&bytes).map_err(|problem| format!("{REPO_FILE}: {problem}"))?;
        let trusted = Trust::of(root, &machine.data).covers(&bytes);
        layers.push(Layer {
            origin: REPO_FILE.to_owned(),
            file: ConfigFile::parse(REPO_FILE, &source)?,
            trusted,
        });
    } else if root.join(REPO_FILE).symlink_metadata().is_ok() {
        let unread = format!(
            "{REPO_FILE} is not a file of the base, so it was not read. Commit it, or pass it with --config."
        );
        notices.push((Level::Warning, unread));
    }
    layers.extend(request.over.iter().cloned());
    let inside = |file: &PathBuf| {
        Some(text::path_to_text(file.canonicalize().ok()?.strip_prefix(root).ok()?))
    };
    let protected =
        request.config_files.iter().filter_map(inside).map(|path| globset::escape(&path)).collect();
    layers.push(Layer {
        origin: "--config".to_owned(),
        file: ConfigFile { protected, ..ConfigFile::default() },
        trusted: true,
    });
    let settings = Settings::merge(layers)?;
    if !settings.ignored.is_empty() {
        let ignored = settings.ignored.join(", ");
        let advice = "To accept the file as it is, run `patch-desk trust`.";
        notices.push((
            Level::Warning,
            format!("{REPO_FILE} is not trusted, so these were ignored: {ignored}. {advice}"),
        ));
    }
    Ok(settings)
}

/// The command that the repository's own files call for.
pub fn detect_tests(scan: &Scan, env: &Env) -> Result<CheckCommand, String> {
    let changed =
        scan.edits.iter().map(|edit| edit.path.rsplit_once('/').map_or("", |(folder, _)| folder));
    let mut seen = BTreeSet::new();
    let near: Vec<&str> = [scan.repo.here.as_str()]
        .into_iter()
        .chain(changed)
        .filter(|it| seen.insert(*it))
        .collect();
    let found = detect::tests(&scan.base, &scan.repo.root, &near, &|name| {
        sandbox::on_path(env, name).is_some()
    });
    let found = found.ok_or_else(|| {
        let root = scan.repo.root.display();
        format!("found no test command in {root}; name one with --test COMMAND, or as `tests` under [checks] in {REPO_FILE}")
    })?;
    Ok(CheckCommand {
        name: TESTS.to_owned(),
        role: CheckRole::Tests,
        line: CommandLine::Shell(found.command),
        dir: found.dir,
        origin: found.origin,
        trusted: false,
    })
}

/// The work to do, and a title for it.
fn job(
    source: Source,
    scan: &Scan,
    settings: &Settings,
    env: &Env,
) -> Result<(Job, String), String> {
    let paths: Vec<&str> = scan.edits.iter().map(|edit| edit.path.as_str()).collect();
    let title = match source {
        Source::WorkingTree { base: None } => format!("Changes to {}", words::some_of(&paths, 2)),
        Source::WorkingTree { base: Some(base) } => {
            format!("Changes since {base}: {}", words::some_of(&paths, 2))
        }
        Source::Patch { name, .. } => {
            let name = Path::new(&name)
                .file_name()
                .map_or_else(|| name.clone(), |it| it.to_string_lossy().into_owned());
            format!("{name}: {}", words::some_of(&paths, 2))
        }
        Source::Agent { report, script } => {
            if report.trim().is_empty() {
                return Err("the bug report is empty; say what goes wrong".to_owned());
            }
            let model = match (script, &settings.model) {
                (Some(script), _) => Model::scripted(script),
                (None, Some(name)) => Model::remote(llm::Endpoint::parse(
                    name,
                    settings.base_url.as_deref(),
                    &|it| env.get(it).cloned(),
                )?),
                (None, None) => {
                    return Err("no model is named, and none is contacted unasked; pass --model PROVIDER/NAME \
                                or --script FILE, or set `name` under [model] in your config"
                        .to_owned());
                }
            };
            let title = text::one_line(report.trim_start_matches(['#', ' ', '\n']), 100);
            return Ok((Job::Repair { report, model }, title));
        }
    };
    Ok((Job::Verify, text::one_line(&title, 100)))
}
