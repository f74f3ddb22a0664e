//! Runs the bundled scenarios. The model's replies are scripted, and policy, checks and verdict are
//! real.

mod fixture;
mod scenario;
mod typescript;

use color_eyre::eyre::{Result, WrapErr, bail};
use tokio::runtime::Handle;
use tokio::sync::mpsc;

pub use scenario::Catalogue;

use crate::config::Layer;
use crate::host::{self, Earlier, Layers, Machine, Plan, Request, RunHandle, Source};
use crate::protocol::{Command, Event, Level, Recipe, RunKind, Update};
use crate::sandbox;
use fixture::{RUST, TYPESCRIPT};

/// How the user wants a scenario run.
pub struct Showing<'a> {
    /// Whether replies play at a pace that a person can follow.
    pub paced: bool,
    pub prove: bool,
    /// Settings from flags.
    pub over: Vec<Layer>,
    pub expect: Vec<String>,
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
    let mut notices = vec![(
        Level::Info,
        "Only the model's replies are scripted. Policy, checks and verdict are real.".to_owned(),
    )];
    let (fixture, modules) = match typescript::installed(machine, showing.progress) {
        Ok(modules) => (&TYPESCRIPT, Some(modules)),
        Err(problem) if sandbox::on_path(&machine.env, "cargo").is_some() => {
            notices.push((
                Level::Info,
                format!("{problem:#}, so the demo uses the same bug in Rust."),
            ));
            (&RUST, None)
        }
        Err(problem) => {
            bail!("{problem:#}, and cargo is not on PATH either; the demo needs one of them");
        }
    };
    let repo = fixture.lay_out(&machine.cache.join("demo"), modules.as_deref());
    let script = scenario.script(fixture.words);
    let own =
        Layer { origin: "the scenario".to_owned(), file: scenario.config.clone(), trusted: true };
    let source = Source::Agent {
        report: catalogue.report.clone(),
        script: Some(if showing.paced { script.paced() } else { script }),
    };
    let repo = repo.wrap_err("cannot write the demo's repository")?;
    let layers =
        Layers { over: [own].into_iter().chain(showing.over).collect(), ..Layers::default() };
    let request = Request {
        kind: RunKind::Demo,
        title: Some(format!("Demo {name}: {}", crate::util::text::one_line(&catalogue.report, 80))),
        expect: showing.expect,
        prove: showing.prove,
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
