//! Starting runs, from the command line or from the console's prompt, and opening the console.

use std::sync::{Arc, OnceLock};

use color_eyre::eyre::WrapErr;
use tokio::runtime::Runtime;

use super::args::Common;
use super::context::{Context, Layers};
use super::{Code, Outcome, stream};
use crate::console::{self, Launch, Look, Options, Start};
use crate::demo::{self, Catalogue, Showing};
use crate::host::{self, Plan, Request, RunHandle, Source};
use crate::protocol::RunKind;

/// The flags of one command, ready to start any number of runs.
pub struct Launcher {
    context: Context,
    common: Common,
    pub layers: Layers,
    runtime: OnceLock<std::io::Result<Runtime>>,
}

impl Launcher {
    pub fn new(context: &Context, common: Common) -> Result<Self, String> {
        Ok(Self {
            context: context.clone(),
            layers: context.layers(&common)?,
            common,
            runtime: OnceLock::new(),
        })
    }

    /// Starts a run with `start`, shows it to its end, and gives its exit code.
    pub fn show(self, start: impl FnOnce(&Self) -> Result<RunHandle, String>) -> Outcome {
        if self.context.has_console {
            let look = self.look()?;
            let handle = start(&self)?;
            return self.open(look, Start::Run(handle));
        }
        let runtime = self.runtime()?;
        let signals = runtime
            .block_on(async { stream::Signals::catch() })
            .wrap_err("cannot catch signals")?;
        let handle = start(&self)?;
        runtime.block_on(stream::print(handle, signals, self.context.output))
    }

    pub fn run(&self, source: Source) -> Result<RunHandle, String> {
        let Layers { under, over, files } = self.layers.clone();
        let request = Request {
            kind: if matches!(source, Source::Agent { .. }) {
                RunKind::Run
            } else {
                RunKind::Verify
            },
            source,
            title: None,
            repo: self.common.repo.clone().unwrap_or_else(|| ".".into()),
            under,
            over,
            config_files: files,
            expect: self.common.expect.clone(),
            prove: self.proves(),
            notices: Vec::new(),
        };
        host::start(Plan::new(request, &self.context.machine)?, self.runtime()?.handle())
    }

    /// The user's own config would change how a scenario ends, so only its sandbox tier counts.
    pub fn demo(&self, scenario: &str, progress: &dyn Fn(&str)) -> Result<RunHandle, String> {
        let mut over = self.layers.over.clone();
        let tier = self
            .layers
            .under
            .iter()
            .chain(&over)
            .filter_map(|layer| layer.file.sandbox.tier)
            .next_back();
        over.iter_mut().for_each(|layer| layer.file.sandbox.tier = tier);
        let (paced, expect) = (self.context.has_console, self.common.expect.clone());
        let showing = Showing { paced, prove: self.proves(), over, expect, progress };
        demo::start(scenario, showing, &self.context.machine, self.runtime()?.handle())
    }

    fn proves(&self) -> bool {
        self.common.prove || self.context.has_console && !self.common.no_prove
    }

    fn runtime(&self) -> Result<&Runtime, String> {
        let build =
            || tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
        self.runtime
            .get_or_init(build)
            .as_ref()
            .map_err(|error| format!("cannot start threads: {error}"))
    }

    fn look(&self) -> Result<Look, String> {
        let sections =
            || self.layers.under.iter().chain(&self.layers.over).map(|layer| &layer.file.console);
        let theme = sections().filter_map(|section| section.theme.as_deref()).next_back();
        let keys = sections().flat_map(|section| section.bindings()).collect();
        Look::new(theme, &self.context.config_dir.join("themes"), &keys, &self.context.machine.env)
    }

    fn open(self, look: Look, start: Start) -> Outcome {
        let (context, is_run) = (self.context.clone(), matches!(start, Start::Run(_)));
        let machine = &context.machine;
        let launcher = Arc::new(self);
        let options = Options {
            store: machine.store.clone(),
            who: context.who(),
            launcher: launcher.clone(),
            look,
            env: machine.env.clone(),
        };
        let closed = console::open(options, start).wrap_err("the console failed")?;
        if !closed.print.is_empty() {
            context.output.line(closed.print.trim_end());
        }
        Ok(closed.verdict.as_ref().map_or(if is_run { Code::No } else { Code::Success }, Code::of))
    }
}

impl console::Launcher for Launcher {
    fn scenarios(&self) -> Vec<(String, String)> {
        let scenarios = Catalogue::load().into_iter().flat_map(|catalogue| catalogue.scenarios);
        scenarios.map(|scenario| (scenario.name, scenario.about)).collect()
    }

    fn start(&self, launch: Launch, progress: &dyn Fn(&str)) -> Result<RunHandle, String> {
        match launch {
            Launch::Demo(scenario) => self.demo(&scenario, progress),
            Launch::Run { report } => self.run(Source::Agent { report, script: None }),
            Launch::Verify => self.run(Source::WorkingTree { base: None }),
        }
    }
}

pub fn console(context: &Context, common: Common, start: Start) -> Outcome {
    let launcher = Launcher::new(context, common)?;
    let look = launcher.look()?;
    launcher.open(look, start)
}
