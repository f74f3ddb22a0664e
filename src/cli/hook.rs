//! Implements `hook`, which installs, removes and runs the stop hook of a coding agent.

use std::io::{self, Read};
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::Once;
use std::time::{Duration, Instant};

use color_eyre::eyre::{OptionExt, Result, WrapErr};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::args::Common;
use super::context::Context;
use super::output::Output;
use super::plain::Signals;
use super::{Code, Outcome};
use crate::change::workspace::Repo;
use crate::config::Span;
use crate::hook::{self, Agent, Answer, Hook, Stop};
use crate::host::{self, AtStop, Plan, Request, Source};
use crate::sandbox::{self, on_path};
use crate::util::{self, text};

const LARGEST_EVENT: u64 = 16 << 20;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add the stop hook to an agent's settings, beside your own
    Install(Place),
    /// Take the stop hook out of an agent's settings, and nothing else
    Remove(Place),
    /// Answer the event that an agent sends on standard input; always exits 0
    Run {
        /// End by this time, such as 570s [default: just before the agent's own default limit]
        #[arg(long, value_name = "TIME")]
        within: Option<Span>,
    },
}

#[derive(clap::Args)]
pub struct Place {
    agent: Agent,
    /// Use this repository's settings, and not your own
    #[arg(long)]
    project: bool,
}

pub fn change(context: &Context, place: &Place, installs: bool) -> Outcome {
    let repo = place.project.then(|| Repo::open(Path::new("."))).transpose()?;
    let hook = Hook::of(place.agent, repo.as_ref().map(|repo| &*repo.root), &context.machine.env)?;
    let (file, agent) = (text::path_to_text(&hook.file), place.agent);
    let program = if place.project { "patch-desk".to_owned() } else { own_program(context)? };
    let changed = if installs { hook.install(&program)? } else { hook.remove()? };
    let command = Hook::command(&program);
    let mut message = match (installs, changed) {
        (true, true) if agent == Agent::Pi => {
            format!("Wrote {file}, an extension that runs `{program} hook run` before Pi settles.")
        }
        (true, true) => format!("Added to {file}, under hooks.{}:\n  {command}", hook.event()),
        (true, false) => format!("The hook is in {file} already. Nothing was changed."),
        (false, true) => format!("Took the hook out of {file}."),
        (false, false) => format!("There is no hook of Patch Desk in {file}. Nothing was changed."),
    };
    if installs && changed {
        message += match agent {
            Agent::Codex => {
                "\nCodex skips a new hook until you accept it: start Codex, and type /hooks."
            }
            _ => "\nIt counts from the agent's next start.",
        };
        message +=
            if place.project { " Whoever shares this file needs patch-desk on PATH." } else { "" };
    }
    let kind = if installs { "hook_installed" } else { "hook_removed" };
    let line = json!({ "type": kind, "agent": agent.to_string(), "file": file, "changed": changed, "message": message });
    context.output.say(&message, &line);
    Ok(Code::Success)
}

/// An agent may start with another `PATH`, so it gets a whole path. The one on `PATH` is preferred,
/// since it outlasts an upgrade.
fn own_program(context: &Context) -> Result<String> {
    let own = sandbox::binary()
        .and_then(|own| own.canonicalize())
        .wrap_err("cannot find this program")?;
    let is_own = |path: &std::path::PathBuf| {
        path.is_absolute() && path.canonicalize().is_ok_and(|it| it == own)
    };
    Ok(text::path_to_text(
        &on_path(&context.machine.env, "patch-desk").filter(is_own).unwrap_or(own.clone()),
    ))
}

/// Prints the one answer. Whatever comes second is dropped.
pub fn print(answer: &Value) {
    static PRINTED: Once = Once::new();
    PRINTED.call_once(|| Output::new(true).json(answer));
}

/// Prints one JSON object whatever happens, since any exit code but 0 could keep the agent going.
pub fn run(within: Option<Span>) {
    let started = Instant::now();
    let mut bytes = Vec::new();
    _ = io::stdin().take(LARGEST_EVENT).read_to_end(&mut bytes);
    let event = text::decode(&bytes).ok().and_then(|text| serde_json::from_str(&text).ok());
    let Some(stop) = event.as_ref().and_then(Stop::read) else { return print(&json!({})) };
    let agent = stop.agent;
    let limit = within
        .map_or(agent.default_patience().mul_f64(0.95), |span| Duration::from_millis(span.ms));
    let limit = limit.min(Duration::from_secs(24 * 3600));
    let give_way = move |why: &str| {
        let words = format!("Patch Desk did not judge this turn: {}", text::one_line(why, 600));
        Output::new(true).aside(&text::visible(&crate::secret::mask(&words)));
        print(&Answer::LetStop(Some(words)).json(agent));
    };
    // The run keeps to a limit of its own. This one is for whatever comes before and after it.
    std::thread::spawn(move || {
        std::thread::sleep(limit.saturating_sub(started.elapsed()));
        give_way("its time ran out");
        std::process::exit(0);
    });
    match panic::catch_unwind(AssertUnwindSafe(|| answer(&stop, started + limit.mul_f64(0.9)))) {
        Ok(Ok(answer)) => print(&answer.json(agent)),
        Ok(Err(error)) => give_way(&util::message(error)),
        Err(_) => give_way("it failed itself. Please report this."),
    }
}

fn answer(stop: &Stop, deadline: Instant) -> Result<Answer> {
    let context = Context::new(Output::new(true), true)?;
    super::debug_log::start()?;
    hook::on_stop(stop, &context.machine, deadline, |repo, target, account| {
        let time_left =
            deadline.checked_duration_since(Instant::now()).ok_or_eyre("its time ran out")?;
        let folder = repo.root.join(text::text_to_path(&repo.here));
        let request = Request {
            at_stop: Some(AtStop { agent: stop.agent.to_string(), account, time_left }),
            ..Request::new(
                Source::Ready(target.into()),
                folder,
                context.layers(&Common::default())?,
            )
        };
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
        let plan = Plan::new(request, &context.machine)?;
        let (mut signals, interrupted) = (Signals::catch(&runtime)?, CancellationToken::new());
        let (run, interrupt) = (host::start(plan, runtime.handle())?, interrupted.clone());
        runtime.spawn(async move {
            signals.next().await;
            interrupt.cancel();
        });
        Ok(runtime.block_on(run.finish(&interrupted, "The agent stopped its hook.")))
    })
}
