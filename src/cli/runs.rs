//! Turns flags into runs, for `demo`, `run` and `verify` and for the console's prompt, and shows
//! each run to its end.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock, mpsc};
use std::{panic, thread};

use clap::Parser;
use color_eyre::eyre::{OptionExt, Result, WrapErr, bail, ensure, eyre};
use itertools::Itertools;
use parking_lot::Mutex;
use serde_json::json;
use tokio::runtime::Runtime;

use super::args::{self, Common, Conditions, Worker};
use super::context::Context;
use super::{Code, Outcome, ci, plain};
use crate::change::workspace::Selection;
use crate::config::Layer;
use crate::console::{self, Appearance, Launch, Options, Start};
use crate::demo::{self, Catalogue, Showing};
use crate::dossier::Dossier;
use crate::host::{self, Earlier, Judging, Layers, Plan, Request, RunHandle, ShowEarly, Source};
use crate::llm::{Model, Script};
use crate::protocol::{ChangeKind, LinkKind, Recipe, RuleSet, Target};
use crate::review::{self, Part};
use crate::util::{message, text};

/// Past the patch reader's own limit, so that it is the one to refuse.
const MOST_BYTES: u64 = (256 << 20) + 1;

pub fn demo(context: &Context, arguments: args::Demo) -> Outcome {
    let output = context.output;
    if arguments.list {
        for scenario in Catalogue::load().scenarios {
            let line = format!("{:<18} {:<17} {}", scenario.name, scenario.status, scenario.about);
            output.say(&line, &json!({ "name": scenario.name, "status": scenario.status, "about": scenario.about }));
        }
        return Ok(Code::Success);
    }
    if arguments.common.repo.is_some() {
        let refusal = "the demo brings its own repository; for yours, use `verify` or `run`";
        return Err(refusal.to_owned().into());
    }
    let worker = args::Worker { agent: arguments.agent, ..Default::default() };
    Launcher::new(context, arguments.common, worker)
        .show(move |launcher| launcher.demo(&arguments.scenario, None, &|line| output.aside(line)))
}

pub fn run(context: &Context, arguments: args::Run) -> Outcome {
    let from_file = |file: &Path| {
        let (name, bytes) = read(file)?;
        text::decode(&bytes).wrap_err(name)
    };
    let typed = arguments.report.map(|report| report.trim_start().to_owned());
    let report = arguments.report_file.as_deref().map(from_file).transpose()?.or(typed);
    let repo = arguments.common.repo.clone();
    let retried = arguments.retry.map(|run| (run, LinkKind::Retry));
    let earlier = retried.or(arguments.resume.map(|run| (run, LinkKind::Continue)));
    let launcher = Launcher::new(context, arguments.common, arguments.worker);
    launcher.show_with(&arguments.ci, move |launcher| match earlier {
        Some((run, kind)) => {
            let context = &launcher.context;
            let earlier = review::find_from(&context.machine.store, &run, repo.as_deref())?;
            launcher.again(&earlier, kind, report, &|line| context.output.aside(line))
        }
        None => launcher.repair(report.unwrap_or_default(), None),
    })
}

pub fn verify(context: &Context, arguments: args::Verify) -> Outcome {
    Launcher::new(context, arguments.common, Default::default())
        .show_with(&arguments.ci, move |launcher| launcher.verify(arguments.what))
}

/// A file's name and bytes, where `-` is standard input.
fn read(path: &Path) -> Result<(String, Vec<u8>)> {
    let mut bytes = Vec::new();
    let (name, read) = if path == Path::new("-") {
        ("standard input".to_owned(), io::stdin().take(MOST_BYTES).read_to_end(&mut bytes))
    } else {
        let read = File::open(path).and_then(|file| file.take(MOST_BYTES).read_to_end(&mut bytes));
        (path.display().to_string(), read)
    };
    read.wrap_err_with(|| format!("cannot read {name}"))?;
    Ok((name, bytes))
}

/// The flags of one command, ready to start any number of runs.
#[derive(Clone)]
pub struct Launcher {
    context: Context,
    common: Common,
    worker: Worker,
    /// What the console's `model` command put in its place.
    chosen: Arc<Mutex<Option<Worker>>>,
    runtime: Arc<OnceLock<std::io::Result<Runtime>>>,
    show_early: Option<ShowEarly>,
}

impl Launcher {
    pub fn new(context: &Context, common: Common, worker: Worker) -> Self {
        let (chosen, runtime) = Default::default();
        Self { context: context.clone(), common, worker, chosen, runtime, show_early: None }
    }

    /// Starts a run with `start`, shows it to its end, and gives its exit code.
    pub fn show(self, start: impl FnOnce(&Self) -> Result<RunHandle> + Send + 'static) -> Outcome {
        if self.context.has_console {
            let appearance = self.appearance()?;
            let start = self.until_there_is_a_diff(start)?;
            return self.open(appearance, start);
        }
        let runtime = self.runtime()?;
        let signals = plain::Signals::catch(runtime)?;
        let handle = start(&self)?;
        runtime.block_on(plain::stream(handle, signals, self.context.output))
    }

    /// Waits until the run has started, or until the first files of its diff are known.
    fn until_there_is_a_diff(
        &self,
        start: impl FnOnce(&Self) -> Result<RunHandle> + Send + 'static,
    ) -> Result<Start> {
        let (sender, early) = mpsc::channel();
        let show_early: ShowEarly = Arc::new(move |diff| _ = sender.send(diff));
        let launcher = Self { show_early: Some(show_early), ..self.clone() };
        let starting = thread::spawn(move || start(&launcher));
        let started = || starting.join().unwrap_or_else(|panic| panic::resume_unwind(panic));
        Ok(match early.recv() {
            Ok(diff) => Start::Early(Box::new(diff), Box::new(|| started().map_err(message))),
            Err(mpsc::RecvError) => Start::Run(started()?),
        })
    }

    /// As [`Self::show`], with what the flags for CI add.
    fn show_with(
        self,
        ci: &ci::Flags,
        start: impl FnOnce(&Self) -> Result<RunHandle> + Send + 'static,
    ) -> Outcome {
        ci.around(self.context.output, || {
            let (sender, dossier) = mpsc::channel();
            let tell = move |run: &RunHandle| _ = sender.send(run.dossier.clone());
            let code = self.show(|this| start(this).inspect(tell))?;
            Ok((code, dossier.try_recv().ok().ok_or_eyre("the run did not start")?))
        })
    }

    pub fn repair(&self, report: String, earlier: Option<Earlier>) -> Result<RunHandle> {
        let script = self.worker.script.as_deref().map(Script::read).transpose()?;
        self.run(Source::Agent { report, script }, earlier)
    }

    fn verify(&self, what: args::What) -> Result<RunHandle> {
        if let Some(run) = &what.from {
            let source =
                review::find_from(&self.context.machine.store, run, self.common.repo.as_deref())?;
            return self.part_of(&source, &what.drop);
        }
        let since = what.base;
        let target = match (what.patch.as_deref().map(read).transpose()?, what.revision, what.pr) {
            (Some((name, bytes)), ..) => Target::Patch { name, bytes },
            (_, Some(name), _) => Target::Revision { name, since },
            (.., Some(number)) => Target::PullRequest { number, remote: what.remote, since },
            _ if what.staged => Target::Staged,
            _ if what.unstaged => Target::Unstaged,
            _ => Target::WorkingTree { since },
        };
        self.run(Source::Ready(Selection { paths: what.paths, ..target.into() }), None)
    }

    /// `verify` with the words that were typed at the console. They win over the console's own flags.
    fn verify_typed(mut self, words: &str) -> Result<RunHandle> {
        let words = shlex::split(words).ok_or_eyre("a quotation mark is not closed")?;
        let args::Typed { what, common } = args::Typed::try_parse_from(words).map_err(|error| {
            eyre!(
                "{}",
                error
                    .render()
                    .to_string()
                    .split("\n\nUsage")
                    .next()
                    .unwrap_or_default()
                    .trim_start_matches("error: ")
            )
        })?;
        ensure!(
            what.patch.as_deref() != Some(Path::new("-")),
            "the console cannot read a patch from standard input; name a file"
        );
        let (own, given) = (self.common, common.conditions);
        let conditions = Conditions {
            config: given.config.or(own.conditions.config),
            sandbox: given.sandbox.or(own.conditions.sandbox),
            timeout: given.timeout.or(own.conditions.timeout),
            allow: [own.conditions.allow, given.allow].concat(),
            port: [own.conditions.port, given.port].concat(),
            ..own.conditions
        };
        self.common = Common {
            repo: common.repo.or(own.repo),
            test: common.test.or(own.test),
            no_prove: common.no_prove || own.no_prove && !common.prove,
            conditions,
            ..common
        };
        self.verify(what)
    }

    fn part_of(&self, source: &Dossier, drops: &[String]) -> Result<RunHandle> {
        let next = self.with_flags_of(source)?;
        next.run(Source::Part(Box::new(Part::of(source, drops)?)), None)
    }

    /// Judges what is now in the place that a run's patch was read from.
    fn verify_again(&self, dossier: &Dossier) -> Result<RunHandle> {
        let (mut next, setup) = (self.with_flags_of(dossier)?, dossier.setup()?);
        let mut selection = review::next_selection(&setup)
            .ok_or_eyre("this run's own agent made its patch; `retry` has it try again")?;
        if let Target::Patch { name, bytes } = &mut selection.target {
            ensure!(
                Path::new(name).is_file(),
                "the patch came from {name}, and cannot be read again"
            );
            (_, *bytes) = read(Path::new(name))?;
        }
        next.common.repo = Some(text::text_to_path(&setup.repo));
        next.run(Source::Ready(selection), None)
    }

    pub fn run(&self, source: Source, earlier: Option<Earlier>) -> Result<RunHandle> {
        let repo = self.common.repo.clone().unwrap_or_else(|| ".".into());
        let request = Request {
            judging: self.judging(matches!(source, Source::Agent { .. })),
            earlier,
            recipe: self.recipe(),
            show_early: self.show_early.clone(),
            ..Request::new(source, repo, self.layers()?)
        };
        let plan = Plan::new(request, &self.context.machine)?;
        host::start(plan, self.runtime()?.handle())
    }

    /// The user's own config would change how a scenario ends, so only its sandbox tier counts.
    pub fn demo(
        &self,
        scenario: &str,
        earlier: Option<Earlier>,
        progress: &dyn Fn(&str),
    ) -> Result<RunHandle> {
        let layers = self.layers()?;
        let tier = layers.all().filter_map(|layer| layer.file.sandbox.tier).next_back();
        let mut over = layers.over;
        over.iter_mut().for_each(|layer| layer.file.sandbox.tier = tier);
        let (paced, judging, recipe) =
            (self.context.has_console, self.judging(true), self.recipe());
        let showing = Showing { paced, judging, over, earlier, recipe, progress };
        demo::start(scenario, showing, &self.context.machine, self.runtime()?.handle())
    }

    /// With an earlier run's flags wherever these give none.
    fn with_flags_of(&self, dossier: &Dossier) -> Result<Self> {
        let own = self.context.machine.store.runs_dir().and_then(Path::canonicalize).ok();
        if dossier.dir().canonicalize().ok().as_deref().and_then(Path::parent) != own.as_deref() {
            // Its flags would choose a command to run and an address to send a key to.
            bail!("only a run that was made here can be taken up, not a copied dossier");
        }
        let (state, mut next) = (dossier.state()?, self.clone());
        let (common, worker, setup) = (&mut next.common, &mut next.worker, state.setup);
        let recipe = setup.recipe;
        common.repo.get_or_insert_with(|| text::text_to_path(&setup.repo));
        common.test = common.test.take().or(recipe.test);
        common.conditions.config =
            common.conditions.config.take().or(recipe.config.map(PathBuf::from));
        common.conditions.shell |= setup.shell;
        common.conditions.allow.extend(recipe.allow);
        let kind_before = setup.wanted_kind.map_or("any", Into::into);
        let was_asked = state.verdict.as_ref().is_none_or(|it| it.rules == RuleSet::Marks);
        common.kind = common.kind.take().or(was_asked.then(|| kind_before.to_owned()));
        common.no_prove |= was_asked && !setup.prove && !common.prove;
        if common.expect.is_empty() {
            common.expect = setup.expect;
        }
        worker.agent = worker.agent.take().or(recipe.agent);
        if worker.model.is_none() && worker.script.is_none() {
            (worker.model, worker.script) = (recipe.model, recipe.script.map(PathBuf::from));
            worker.base_url = worker.base_url.take().or(recipe.base_url);
        }
        Ok(next)
    }

    /// A run in which an agent takes up an earlier one.
    pub fn again(
        &self,
        dossier: &Dossier,
        kind: LinkKind,
        report: Option<String>,
        progress: &dyn Fn(&str),
    ) -> Result<RunHandle> {
        let (next, earlier) = (self.with_flags_of(dossier)?, Earlier::open(dossier, kind)?);
        let setup = earlier.state.setup.clone();
        let about_review = || format!("Make this change pass its review: {}", setup.title);
        let report = report.or(Some(setup.report).filter(|stored| !stored.is_empty()));
        match setup.recipe.scenario {
            Some(scenario) => next.demo(&scenario, Some(earlier), progress),
            None => next.repair(report.unwrap_or_else(about_review), Some(earlier)),
        }
    }

    /// Without the flags that are about one repository, since the inbox holds runs of others.
    fn for_any_repository(mut self) -> Self {
        let common = &mut self.common;
        (common.repo, common.test, common.expect, common.conditions.config) = Default::default();
        self
    }

    fn with_chosen_model(&self) -> Self {
        let chosen = self.chosen.lock().clone();
        Self { worker: chosen.unwrap_or_else(|| self.worker.clone()), ..self.clone() }
    }

    /// The layers of settings, with the flags that choose the agent and the model.
    pub fn layers(&self) -> Result<Layers> {
        let mut layers = self.context.layers(&self.common)?;
        if let Some(Layer { file, .. }) = layers.over.last_mut() {
            let Worker { model, base_url, agent, .. } = self.worker.clone();
            (file.model.name, file.model.base_url, file.agent.name) = (model, base_url, agent);
        }
        Ok(layers)
    }

    fn recipe(&self) -> Recipe {
        let absolute = |path: &Option<PathBuf>| {
            Some(text::path_to_text(&std::path::absolute(path.as_ref()?).ok()?))
        };
        let Worker { model, base_url, script, agent } = self.worker.clone();
        let (test, config) = (self.common.test.clone(), absolute(&self.common.conditions.config));
        let allow =
            self.common.conditions.allow.iter().copied().unique_by(|it| it.name()).collect();
        Recipe {
            test,
            config,
            agent,
            model,
            base_url,
            script: absolute(&script),
            scenario: None,
            allow,
        }
    }

    /// An agent is asked for a fix, unless `--kind` says otherwise.
    fn judging(&self, is_for_agent: bool) -> Judging {
        let Common { expect, kind, no_prove, no_cache, .. } = self.common.clone();
        let kind = kind.map_or(is_for_agent.then_some(ChangeKind::Fix), |kind| kind.parse().ok());
        Judging { expect, kind, marks_lines: !no_prove, uses_cache: !no_cache }
    }

    pub fn runtime(&self) -> Result<&Runtime> {
        let build =
            || tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
        let built = self.runtime.get_or_init(build).as_ref();
        built.map_err(|error| eyre!("cannot start threads: {error}"))
    }

    pub fn appearance(&self) -> Result<Appearance> {
        self.context.appearance(&self.layers()?)
    }

    pub fn open(self, appearance: Appearance, start: Start) -> Outcome {
        let (context, is_run) =
            (self.context.clone(), matches!(start, Start::Run(_) | Start::Early(..)));
        let machine = &context.machine;
        let folder = self.common.repo.clone().unwrap_or_else(|| ".".into());
        let launcher = Arc::new(self);
        let options = Options {
            store: machine.store.clone(),
            data: machine.data.clone(),
            folder,
            own_folders: [&machine.data, &machine.cache]
                .iter()
                .flat_map(|it| it.canonicalize())
                .collect(),
            who: context.who(),
            launcher: launcher.clone(),
            appearance,
            env: machine.env.clone(),
        };
        let closed = console::open(options, start).wrap_err("the console failed")?;
        if let Some(error) = closed.start_error {
            return Err(error.into());
        }
        if !closed.print.is_empty() {
            context.output.line(closed.print.trim_end());
        }
        let without_verdict = if is_run { Code::CouldNotStart } else { Code::Success };
        Ok(closed.verdict.as_ref().map_or(without_verdict, Code::of))
    }
}

impl console::Launcher for Launcher {
    fn scenarios(&self) -> Vec<(String, String)> {
        let scenarios = Catalogue::load().scenarios.into_iter();
        scenarios.map(|scenario| (scenario.name, scenario.about)).collect()
    }

    fn model(&self, name: Option<String>) -> Result<String, String> {
        let repo = self.common.repo.as_deref().unwrap_or(Path::new("."));
        let settings_with = |launcher: &Self| {
            let layers = launcher.layers().map_err(message)?;
            host::settings_in(repo, layers, &self.context.machine).map_err(message)
        };
        if let Some(name) = name {
            let before = settings_with(&self.with_chosen_model())?;
            let base_url = before.address_for(&name).map(str::to_owned);
            Model::named(&name, base_url.as_deref(), &self.context.machine.env).map_err(message)?;
            let chosen =
                Worker { model: Some(name), base_url, script: None, ..self.worker.clone() };
            *self.chosen.lock() = Some(chosen);
        }
        let next = self.with_chosen_model();
        let script =
            next.worker.script.as_ref().map(|script| format!("the script {}", script.display()));
        script
            .or(settings_with(&next)?.model)
            .ok_or_else(|| "No model is named. Choose one with `model PROVIDER/NAME`.".to_owned())
    }

    fn start(
        &self,
        launch: Launch,
        progress: &dyn Fn(&str),
        show_early: ShowEarly,
    ) -> Result<RunHandle, String> {
        let this = Self { show_early: Some(show_early), ..self.with_chosen_model() };
        let started = match launch {
            Launch::Demo(scenario) => this.demo(&scenario, None, progress),
            Launch::Run { report, kind } => {
                let mut asked = this;
                asked.common.kind = kind.map(str::to_owned).or(asked.common.kind);
                asked.repair(report, None)
            }
            Launch::Again(dossier, kind) => {
                this.for_any_repository().again(&dossier, kind, None, progress)
            }
            Launch::Verify(words) => this.verify_typed(&words),
            Launch::Unreviewed(work) => {
                let mut there = this;
                there.common.repo = Some(work.root);
                there.run(Source::Ready(work.target.into()), None)
            }
            Launch::VerifyAgain(dossier) => this.for_any_repository().verify_again(&dossier),
            Launch::Without(dossier, drop) => this.for_any_repository().part_of(&dossier, &[drop]),
        };
        started.map_err(message)
    }
}

pub fn console(context: &Context, start: Start) -> Outcome {
    let launcher = Launcher::new(context, Common::default(), Worker::default());
    let appearance = launcher.appearance()?;
    launcher.open(appearance, start)
}
