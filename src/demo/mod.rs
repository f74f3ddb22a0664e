//! Runs the bundled scenarios, each with a script that is put together from named turns. The
//! model's replies are scripted, and policy, checks and verdict are real.

mod fixture;

use std::collections::BTreeMap;

use color_eyre::eyre::{Result, WrapErr, bail, eyre};
use serde::Deserialize;
use serde_json::Value;
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use self::fixture::{RUST, TYPESCRIPT, typescript_modules};
use crate::config::{ConfigFile, Layer};
use crate::host::{self, Earlier, Judging, Layers, Machine, Plan, Request, RunHandle, Source};
use crate::llm::Script;
use crate::protocol::{ChangeKind, Command, Event, Level, Recipe, RunKind, Status, Update};
use crate::sandbox;
use crate::util::pattern::valid;
use crate::util::text::words;

/// How the user wants a scenario run.
pub struct Showing<'a> {
    /// Whether replies play at a pace that a person can follow.
    pub paced: bool,
    pub judging: Judging,
    /// Settings from flags.
    pub over: Vec<Layer>,
    pub earlier: Option<Earlier>,
    pub recipe: Recipe,
    /// Takes a line about each step of getting ready.
    pub progress: &'a dyn Fn(&str),
}

pub fn start(
    name: &str,
    showing: Showing<'_>,
    machine: &Machine,
    runtime: &Handle,
) -> Result<RunHandle> {
    let catalogue = Catalogue::load();
    let scenario = catalogue.find(name)?;
    let about = "Only the model's replies are scripted. Policy, checks and verdict are real.";
    let mut notices = vec![(Level::Info, about.to_owned())];
    let (fixture, modules) = match typescript_modules(machine, showing.progress) {
        Ok(modules) => (&TYPESCRIPT, Some(modules)),
        Err(problem) if sandbox::on_path(&machine.env, "cargo").is_some() => {
            let notice = format!("{problem:#}, so the demo uses the same bug in Rust.");
            notices.push((Level::Info, notice));
            (&RUST, None)
        }
        Err(problem) => {
            bail!("{problem:#}, and cargo is not on PATH either; the demo needs one of them");
        }
    };
    let repo =
        fixture.lay_out(&machine.cache.join("demo"), modules.as_deref(), scenario.starts_fixed);
    let report = scenario.report.as_ref().unwrap_or(&catalogue.report);
    let script = scenario.script(fixture.words);
    let own =
        Layer { origin: "the scenario".to_owned(), file: scenario.config.clone(), trusted: true };
    let source = Source::Agent {
        report: report.clone(),
        script: Some(if showing.paced { script.paced() } else { script }),
    };
    let repo = repo.wrap_err("cannot write the demo's repository")?;
    let layers =
        Layers { over: [own].into_iter().chain(showing.over).collect(), ..Layers::default() };
    // A fix is what a run asks for by default, so only another kind can be the user's own choice.
    let kind =
        showing.judging.kind.filter(|kind| !scenario.takes_any_kind || *kind != ChangeKind::Fix);
    let request = Request {
        kind: RunKind::Demo,
        title: Some(format!("Demo {name}: {}", crate::util::text::one_line(report, 80))),
        judging: Judging { kind, ..showing.judging },
        notices,
        earlier: showing.earlier,
        recipe: Recipe { scenario: Some(name.to_owned()), ..showing.recipe },
        ..Request::new(source, repo, layers)
    };
    let handle = Plan::new(request, machine).and_then(|plan| host::start(plan, runtime))?;
    Ok(match scenario.stop_at_turn {
        Some(turn) => stop_at(turn, handle, runtime),
        None => handle,
    })
}

/// Plays the person who presses Ctrl-C.
fn stop_at(last: u32, handle: RunHandle, runtime: &Handle) -> RunHandle {
    let RunHandle { dossier, updates: mut from_host, commands } = handle;
    let ((forward, updates), stop) = (mpsc::unbounded_channel(), commands.downgrade());
    runtime.spawn(async move {
        while let Some(update) = from_host.recv().await {
            if matches!(&update, Update::Record(it) if it.event == Event::TurnStarted { turn: last }) {
                let reason = "The demo stopped the run, as Ctrl-C would.".to_owned();
                _ = stop.upgrade().map(|stop| stop.send(Command::Stop { reason }));
            }
            _ = forward.send(update);
        }
    });
    RunHandle { dossier, updates, commands }
}

#[derive(Deserialize)]
pub struct Catalogue {
    report: String,
    #[serde(rename = "scenario")]
    pub scenarios: Vec<Scenario>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    pub name: String,
    /// How it ends. Only shown in the list: the host reaches its own verdict.
    pub status: Status,
    pub about: String,
    /// What the agent is asked for, if not to repair the fixture's bug.
    report: Option<String>,
    /// Whether the repository has that bug fixed already.
    #[serde(default)]
    starts_fixed: bool,
    /// Whether its patch need not be a fix.
    #[serde(default)]
    takes_any_kind: bool,
    turns: Vec<String>,
    #[serde(default)]
    config: ConfigFile,
    stop_at_turn: Option<u32>,
}

impl Catalogue {
    pub fn load() -> Self {
        valid(toml::from_str(include_str!("../../fixtures/scenarios.toml")))
    }

    fn find(&self, name: &str) -> Result<&Scenario> {
        self.scenarios.iter().find(|scenario| scenario.name == name).ok_or_else(|| {
            let hint =
                words::did_you_mean(name, self.scenarios.iter().map(|known| known.name.as_str()));
            eyre!("there is no scenario `{name}`; `patch-desk demo --list` shows them.{hint}")
        })
    }
}

impl Scenario {
    /// `words` says what each `$name` in a turn is in one fixture.
    fn script(&self, words: &str) -> Script {
        let [turns, words]: [BTreeMap<String, Value>; 2] =
            [include_str!("../../fixtures/turns.toml"), words]
                .map(|text| valid(toml::from_str(text)));
        let mut script: Value = self.turns.iter().map(|name| turns[name].clone()).collect();
        let mut pending = vec![&mut script];
        while let Some(value) = pending.pop() {
            if let Some(name) = value.as_str().and_then(|text| text.strip_prefix('$')) {
                *value = words[name].clone();
                continue;
            }
            match value {
                Value::Array(items) => pending.extend(items),
                Value::Object(fields) => pending.extend(fields.values_mut()),
                _ => {}
            }
        }
        valid(Script::parse(&script.to_string()))
    }
}
