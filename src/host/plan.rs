//! Settles everything that a run needs before it starts: the change, the settings, the test command,
//! the sandbox and the agent. A problem here is an error, and leaves no dossier.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use color_eyre::eyre::{Report, Result, bail};
use serde_json::{Value, json};

use super::gate;
use super::layers::{repo_file, settings};
use super::repair::Worker;
use super::{Allowance, Earlier, EarlyDiff, Grader, Layers, ShowEarly};
use crate::approval::policy::{Concern, Policy};
use crate::change::classify::is_program;
use crate::change::workspace::{BeforeScan, FirstFiles, Repo, Scan, Selection};
use crate::config::{CheckCommand, Globs, REPO_FILE, Settings};
use crate::dossier::{FORMAT, Store};
use crate::llm::{self, Model};
use crate::protocol::{
    Account, AgentInfo, ChangeKind, Level, Mode, Recipe, Round, RunKind, Setup, Target, Tier, Work,
};
use crate::review::{self, Part};
use crate::sandbox::{Env, Probed, Sandbox};
use crate::util::text::{self, words};
use crate::verify::{Cache, CheckRunner};

pub(super) enum Job {
    Repair { report: String, worker: Worker },
    Verify,
}

impl Job {
    pub fn caveats(&self) -> Vec<(String, String)> {
        match self {
            Self::Repair { worker, .. } => worker.caveats(),
            Self::Verify => Vec::new(),
        }
    }
}

pub struct Plan {
    pub(super) job: Job,
    pub(super) kind: RunKind,
    pub(super) title: String,
    /// The patch is what the working tree holds.
    pub(super) in_tree: bool,
    pub(super) machine: Machine,
    pub(super) scan: Scan,
    /// When a branch is judged together with the working tree, the files that are not committed.
    pub(super) uncommitted: Vec<String>,
    pub(super) settings: Settings,
    /// The checks were found in the project's files, since no test command was named.
    pub(super) found_checks: bool,
    pub(super) policy: Policy,
    /// Gives its opinion in `smart` mode.
    pub(super) second_model: Option<Model>,
    pub(super) earlier: Option<Earlier>,
    pub(super) at_stop: Option<AtStop>,
    pub(super) round: Round,
    /// The paths that the earlier rounds changed.
    pub(super) earlier_paths: BTreeSet<String>,
    pub(super) recipe: Recipe,
    pub(super) grader: Option<Grader>,
    /// For a trial, the folders that hold other versions of the repository's files.
    pub(super) other_versions: Vec<PathBuf>,
    pub(super) allowance: Option<Arc<Allowance>>,
    pub(super) probed: Probed,
    git_version: Option<String>,
    pub(super) judging: Judging,
    pub(super) notices: Vec<(Level, String)>,
}

impl Plan {
    /// Reads the repository and the settings, and probes the sandbox. Changes nothing.
    pub fn new(request: Request, machine: &Machine) -> Result<Self> {
        let open = if request.kind == RunKind::Trial { Repo::rooted_at } else { Repo::open };
        let repo = open(&request.repo)?;
        let mut scratch = machine.scratch.clone();
        scratch.sort_by_key(|folder| folder.starts_with(&repo.root));
        let own = [&machine.data, &machine.cache]
            .map(|dir| dir.canonicalize().unwrap_or_else(|_| dir.clone()));
        let other_versions =
            if request.grader.is_some() { repo.other_versions()? } else { Vec::new() };
        let skipped = [&own[..], &other_versions].concat();
        // The probe takes as long as the scan, and only a trusted repository file can change the tier.
        let guess = request.layers.all().filter_map(|layer| layer.file.sandbox.tier).next_back();
        let is_ready = matches!(request.source, Source::Ready(_));
        let rounds = LazyLock::new(|| {
            if is_ready { review::newest_rounds(&machine.store, &repo) } else { Vec::new() }
        });
        // A later round opens on what is new in it, which only the scan can tell.
        let is_first_round = |work: &Work| {
            !rounds.iter().any(|(_, setup)| review::is_same_place(work, &repo.root, setup))
        };
        let show = request.show_early.as_ref().map(|show| {
            |first: FirstFiles, work: &Work| {
                EarlyDiff::new(&first, work).into_iter().for_each(&**show)
            }
        });
        let mut git_version = None;
        let (scan, probed) = std::thread::scope(|scope| {
            let probed = scope.spawn(|| {
                let probed = Probed::choose(guess, &scratch).map_err(Report::msg);
                git_version = repo.git_version();
                probed
            });
            scope.spawn(|| LazyLock::force(&rounds));
            let before_scan = show.as_ref().map(|show| BeforeScan { wants: &is_first_round, show });
            let scan = scan(repo.clone(), &request.source, &skipped, &scratch, before_scan);
            (scan, probed.join())
        });
        let (scan, uncommitted) = scan?;
        let previous = match &request.source {
            Source::Part(part) => Some(&part.source),
            Source::Agent { .. } => request.earlier.as_ref().map(|earlier| &earlier.dossier),
            Source::Ready(_) => rounds
                .iter()
                .find(|(run, setup)| review::continues(&scan, run, setup))
                .map(|it| &it.0),
        };
        let (round, earlier_paths) = previous.map(review::round_after).unwrap_or_default();
        let mut notices = request.notices.clone();
        notices.extend(request.earlier.as_ref().map(|earlier| (Level::Info, earlier.notice())));
        if scan.outside_paths > 0 {
            let files = words::count(scan.outside_paths, "changed file");
            notices.push((
                Level::Info,
                format!("Not judged, being outside the paths that were named: {files}."),
            ));
        }
        let repo_file = repo_file(&scan, &request.layers)?;
        let mut settings =
            settings(&request.layers, &scan.repo.root, repo_file, machine, &mut notices)?;
        if let Some(grader) = &request.grader {
            grader.set_up(&scan, &mut settings)?;
        }
        if let Some(left) = request.at_stop.as_ref().map(|stop| stop.time_left.as_millis() as u64) {
            // Marks that end early still give a verdict, and a run that ends early gives none.
            let budgets = &mut settings.budgets;
            (budgets.time_ms, budgets.proof_time_ms) =
                (budgets.time_ms.min(left), budgets.proof_time_ms.min(left / 3));
        }
        let found_checks = gate::complete(
            &mut settings,
            &scan,
            &machine.env,
            request.grader.as_ref(),
            &mut notices,
        )?;
        let in_tree = scan.work.target.as_ref().is_some_and(Target::is_in_tree)
            && scan.work.part.as_ref().is_none_or(|part| part.dropped.is_empty());
        let (job, title) = job(request.source, &scan, &settings, &machine.env)?;
        if let (Job::Repair { report, .. }, Some(_)) = (&job, &request.grader)
            && let Some(concern) =
                Concern::about_instruction(report).filter(|_| settings.approvals.mode != Mode::Off)
        {
            bail!(
                "its report would need confirming ({}); reword it, or pass --approvals off",
                concern.reason
            );
        }
        let probed = match probed {
            Ok(probed) if settings.sandbox.tier == guess => probed?,
            _ => Probed::choose(settings.sandbox.tier, &scratch).map_err(Report::msg)?,
        };
        if settings.approvals.mode == Mode::Off && matches!(job, Job::Repair { .. }) {
            notices.push((
                Level::Warning,
                "Approvals are off: what would have asked goes ahead.".to_owned(),
            ));
        }
        if probed.tier() == Tier::None {
            notices
                .push((Level::Warning, "No sandbox: checks run with all your rights.".to_owned()));
        }
        notices.extend(job.caveats().into_iter().map(|(notice, _)| (Level::Warning, notice)));
        tracing::debug!(repo = ?scan.repo.root, files = scan.edits.len(), tier = probed.tier().name(), "run planned");
        Ok(Self {
            found_checks,
            policy: Policy::new(&settings)?,
            second_model: second_model(&job, &settings, &machine.env)?,
            at_stop: request.at_stop,
            earlier: request.earlier,
            round,
            earlier_paths,
            recipe: request.recipe,
            grader: request.grader,
            other_versions,
            allowance: request.allowance,
            job,
            kind: request.kind,
            in_tree,
            title: request.title.unwrap_or(title),
            machine: machine.clone(),
            scan,
            uncommitted,
            settings,
            probed,
            git_version,
            judging: request.judging,
            notices,
        })
    }

    /// The files and folders that could give a trial's answer away. Other runs have none.
    pub(super) fn withheld(&self) -> Vec<PathBuf> {
        let Some(grader) = &self.grader else { return Vec::new() };
        let dossiers = self.machine.store.runs_dir().and_then(Path::canonicalize);
        self.other_versions.iter().chain(&*grader.hidden).cloned().chain(dossiers).collect()
    }

    /// A trial must stand alone, and a demo is there to be watched, so those get none.
    pub(super) fn cache(&self, runner: &CheckRunner<'_>) -> Option<Cache> {
        let open =
            || Cache::open(&self.machine.cache, runner.workspace, &runner.sandbox, &self.settings);
        let is_wanted =
            self.judging.uses_cache && [RunKind::Verify, RunKind::Run].contains(&self.kind);
        is_wanted.then(|| tokio::task::block_in_place(open)).flatten()
    }

    pub(super) fn sandbox(&self) -> Sandbox {
        let (mut programs, folders) = self.scan.needs_outside();
        // A repository's file could name any file as a program, and so get to read it.
        let grading = self.grader.as_ref().and_then(|grader| grader.test.as_ref());
        let named = self.settings.all_checks().chain(grading).filter(|check| check.trusted);
        let named = named
            .filter_map(|check| shlex::split(&check.line.display()))
            .flatten()
            .map(PathBuf::from);
        programs.extend(named.filter(|word| word.is_absolute() && word.is_file()));
        let mut settings = self.settings.sandbox.clone();
        settings.mounts.extend(folders);
        let mut sandbox = Sandbox::new(
            self.probed.tier(),
            &settings,
            &self.machine.env,
            &self.scan.repo.root,
            &self.scan.repo.other_worktrees(),
            &programs,
        );
        sandbox.set_up_git(self.scan.repo.default_branch());
        sandbox.withhold(&self.withheld());
        sandbox
    }
}

/// The plan as the journal and an evaluation record it.
impl Plan {
    pub fn agent(&self) -> Option<AgentInfo> {
        if let Job::Repair { worker, .. } = &self.job { Some(worker.info()) } else { None }
    }

    /// The settings that bear on how well an agent does, and none that differ between machines.
    pub fn conditions(&self) -> Value {
        let (settings, asking) = (&self.settings, &self.settings.approvals);
        let checks = settings.all_checks().map(|check| [check.name.clone(), check.line.display()]);
        json!([
            [self.agent(), settings.context_tokens, settings.shell, settings.budgets],
            [
                Vec::from_iter(checks),
                settings.allow,
                settings.classes.patterns(),
                settings.sandbox.network
            ],
            [
                settings.edit.as_ref().map(Globs::patterns),
                settings.protected.patterns(),
                settings.continue_after_violation
            ],
            [asking.mode, asking.allow, asking.ask, asking.deny, asking.ask_edits.patterns()],
        ])
    }

    pub(super) fn setup(&self, run: &str) -> Setup {
        let Plan { settings, scan, .. } = self;
        let report = match &self.job {
            Job::Verify => String::new(),
            Job::Repair { report, .. } => text::clip(report, 64 << 10).into_owned(),
        };
        let mut versions =
            BTreeMap::from([("patch-desk".to_owned(), env!("CARGO_PKG_VERSION").to_owned())]);
        versions.extend(self.git_version.clone().map(|version| ("git".to_owned(), version)));
        Setup {
            format: FORMAT,
            run: run.to_owned(),
            kind: self.kind,
            title: self.title.clone(),
            report,
            repo: text::path_to_text(&scan.repo.root),
            project: match self.kind {
                RunKind::Demo => Repo::open(Path::new(".")).ok().and_then(|here| here.project()),
                _ => scan.repo.project(),
            },
            in_tree: self.in_tree,
            agent: self.agent(),
            sandbox: self.probed.tier(),
            checks: settings.all_checks().map(CheckCommand::info).collect(),
            edit: settings.edit.as_ref().map(|edit| edit.patterns().to_vec()),
            protected: [&[".git".to_owned()], settings.protected.patterns()].concat(),
            expect: self.judging.expect.clone(),
            wanted_kind: self.judging.kind,
            allow: settings.allow.clone(),
            budgets: settings.budgets.clone(),
            versions,
            prove: self.judging.marks_lines,
            approvals: settings.approvals.mode,
            shell: settings.shell,
            link: self.earlier.as_ref().map(Earlier::link),
            recipe: self.recipe.clone(),
            hook: self.at_stop.as_ref().map(|stop| stop.agent.clone()),
            work: scan.work.clone(),
            round: self.round.clone(),
        }
    }
}

/// Reads the change, and for a branch also which of the working tree's files are not committed.
fn scan(
    repo: Repo,
    source: &Source,
    skip: &[PathBuf],
    scratch: &[PathBuf],
    before_scan: Option<BeforeScan<'_>>,
) -> Result<(Scan, Vec<String>)> {
    let selection = match source {
        Source::Agent { .. } => {
            return Ok((repo.scan_when_still(None, skip, scratch, None)?, Vec::new()));
        }
        Source::Part(part) => {
            let mut scan = repo.scan_when_still(Some(&part.selection), skip, scratch, None)?;
            scan.work = part.work.clone();
            return Ok((scan, Vec::new()));
        }
        Source::Ready(selection) => selection,
    };
    let scan = repo.scan_when_still(Some(selection), skip, scratch, before_scan)?;
    let target = &selection.target;
    if scan.edits.is_empty() {
        let why = match (scan.left_out.first(), target) {
            (Some((path, why)), _) => why.explain(path),
            _ if scan.outside_paths > 0 => format!(
                "no change is under {}, though {} elsewhere; paths start at your folder",
                words::some_of(&selection.paths, 5),
                words::count(scan.outside_paths, "file") + " changed",
            ),
            (_, Target::PullRequest { number, .. }) => {
                format!("pull request {number} changes no file; it may be merged already")
            }
            (_, Target::WorkingTree { since: None }) => {
                "no file differs from HEAD; for commits on a \
                branch, pass --base main, and for a patch, --patch FILE"
                    .to_owned()
            }
            (_, Target::WorkingTree { since: Some(since) }) => {
                format!("no file differs from the merge base with {since}")
            }
            (_, Target::Staged) => "no change is staged".to_owned(),
            (_, Target::Unstaged) => "no file differs from the index".to_owned(),
            (_, Target::Revision { name, .. } | Target::Patch { name, .. }) => {
                format!("{name} changes no file")
            }
        };
        bail!(CannotJudge::NoChange(why));
    }
    let uncommitted = match target {
        Target::WorkingTree { since: Some(_) } => {
            let mut paths = scan.repo.clone().uncommitted(skip, scratch)?;
            let is_judged =
                |path: &String| scan.edits.binary_search_by(|it| it.path.cmp(path)).is_ok();
            paths.retain(|path| selection.paths.is_empty() || is_judged(path));
            paths
        }
        _ => Vec::new(),
    };
    Ok((scan, uncommitted))
}

/// The model that is named for approvals, or else the run's own.
fn second_model(job: &Job, settings: &Settings, env: &Env) -> Result<Option<Model>> {
    let Job::Repair { worker, .. } = job else { return Ok(None) };
    match &settings.approvals.model {
        _ if settings.approvals.mode != Mode::Smart => Ok(None),
        Some((name, address)) => Model::named(name, address.as_deref(), env).map(Some),
        None => Ok(worker.model().filter(|model| !model.is_scripted()).cloned()),
    }
}

/// The work to do, and a title for it.
fn job(source: Source, scan: &Scan, settings: &Settings, env: &Env) -> Result<(Job, String)> {
    let title = match source {
        Source::Part(part) => text::one_line(&part.title, 100),
        Source::Ready(Selection { target, .. }) => {
            title_of(&target, scan.edits.iter().map(|edit| edit.path.as_str()).collect())
        }
        Source::Agent { report, script } => {
            if report.trim().is_empty() {
                bail!("the bug report is empty; say what goes wrong");
            }
            let worker = Worker::choose(script, settings, env)?;
            let title = text::one_line(report.trim_start_matches(['#', ' ', '\n']), 100);
            return Ok((Job::Repair { report, worker }, title));
        }
    };
    Ok((Job::Verify, title))
}

/// The title of a ready change to the files at `paths`.
pub(super) fn title_of(target: &Target, mut paths: Vec<&str>) -> String {
    // A title has room for two, and a changelog says less about a patch than its code does.
    paths.sort_by_cached_key(|path| !is_program(path));
    let files = words::some_of(&paths, 2);
    let title = match target {
        Target::WorkingTree { since: None } => format!("Changes to {files}"),
        Target::WorkingTree { since: Some(since) } => {
            let is_id = since.len() >= 40 && since.bytes().all(|it| it.is_ascii_hexdigit());
            format!("Changes since {}: {files}", if is_id { &since[..7] } else { since })
        }
        Target::Staged => format!("Staged changes to {files}"),
        Target::Unstaged => format!("Unstaged changes to {files}"),
        Target::Revision { name, .. } => format!("{name}: {files}"),
        Target::PullRequest { number, .. } => format!("Pull request {number}: {files}"),
        Target::Patch { name, .. } => {
            format!("{}: {files}", name.rsplit('/').next().unwrap_or(name))
        }
    };
    text::one_line(&title, 100)
}

/// Why there is no run, where that is nobody's fault.
#[derive(Debug, thiserror::Error)]
pub enum CannotJudge {
    #[error("nothing to verify: {0}")]
    NoChange(String),
    #[error(
        "found no test command in {0}; name one with --test COMMAND, or as `tests` under [checks] in {REPO_FILE}"
    )]
    NoTestCommand(String),
}

/// Says that an agent's stop hook asks for the run.
#[derive(Clone)]
pub struct AtStop {
    pub agent: String,
    pub account: Account,
    pub time_left: Duration,
}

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
    /// A change that was made elsewhere.
    Ready(Selection),
    /// What is left of an earlier run's patch.
    Part(Box<Part>),
}

/// What the user asks of the judge.
#[derive(Clone)]
pub struct Judging {
    /// The names of the tests that must go from failing to passing.
    pub expect: Vec<String>,
    /// The kind of change that the patch must be. `None` is any.
    pub kind: Option<ChangeKind>,
    /// Whether probes and mutants mark the changed lines.
    pub marks_lines: bool,
    /// Whether the results of earlier runs may be reused.
    pub uses_cache: bool,
}

/// A run as the user asked for it.
#[derive(Clone)]
pub struct Request {
    pub source: Source,
    pub kind: RunKind,
    pub title: Option<String>,
    pub repo: PathBuf,
    pub layers: Layers,
    pub judging: Judging,
    /// For the journal, from whoever made the request.
    pub notices: Vec<(Level, String)>,
    pub at_stop: Option<AtStop>,
    pub earlier: Option<Earlier>,
    pub recipe: Recipe,
    pub grader: Option<Grader>,
    pub allowance: Option<Arc<Allowance>>,
    pub show_early: Option<ShowEarly>,
}

impl Request {
    pub fn new(source: Source, repo: PathBuf, layers: Layers) -> Self {
        let is_for_agent = matches!(source, Source::Agent { .. });
        Self {
            kind: if is_for_agent { RunKind::Run } else { RunKind::Verify },
            source,
            title: None,
            repo,
            layers,
            judging: Judging {
                expect: Vec::new(),
                kind: is_for_agent.then_some(ChangeKind::Fix),
                marks_lines: true,
                uses_cache: true,
            },
            notices: Vec::new(),
            at_stop: None,
            earlier: None,
            recipe: Recipe::default(),
            grader: None,
            allowance: None,
            show_early: None,
        }
    }
}
