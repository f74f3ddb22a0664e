//! `vault`.

mod config;
mod polling;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use color_eyre::eyre::WrapErr;
use serde_json::json;
use tokio::runtime::Runtime;

use super::context::Context;
use super::output::Output;
use super::{Code, Failure, Outcome, plain};
use crate::approval::Response;
use crate::approval::vault::{self, Entry, Listed, Note, State, Vault};
use crate::protocol::Scope;
use crate::util::text::{self, visible};
use config::read_setup;
use polling::{poll, watch};

/// How many of the items that are done with `list` shows.
const RECENT: usize = 20;
/// A writer could find other content whose digest has a shorter start in common.
const SHORTEST_DIGEST: usize = 32;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// The vault's folder [default: `dir` under [vault] in your config]
    #[arg(long, global = true, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// More settings, which win over the repository's and are trusted
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where approved entries go [default: RESOURCES.md in the vault's folder]
    #[arg(long, global = true, value_name = "FILE")]
    resources: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Work the queue once: route, ask, fire and retry
    Poll {
        /// Keep going until interrupted
        #[arg(long)]
        watch: bool,
    },
    /// Show what waits, and what was done lately
    List {
        /// Show all that was ever done
        #[arg(long)]
        all: bool,
    },
    /// Approve an item, for the next poll to fire
    Approve {
        /// The item's id, or its request's
        id: String,
        /// Approve only the content with this digest, which `vault list` shows
        #[arg(long)]
        digest: Option<String>,
    },
    /// Reject an item that has not fired
    Reject {
        /// The item's id, or its request's
        id: String,
        reason: Vec<String>,
    },
    /// Print the audit log
    Log {
        /// Only this item's steps
        id: Option<String>,
    },
    /// Show actions and a resource request going through a temporary vault, offline
    Demo,
}

pub fn run(context: &Context, arguments: Arguments) -> Outcome {
    let printer = Printer { output: context.output, said: RefCell::default() };
    let tell = |note| printer.print(&note);
    let read_config = || read_setup(context, &arguments);
    let setup = || {
        let (setup, warning) = read_config()?;
        warning.inspect(|warning| context.output.aside(&format!("warning: {warning}")));
        color_eyre::eyre::Ok(setup)
    };
    let open = || Vault::open(setup()?, &tell);
    match &arguments.command {
        Command::Poll { watch: false } => poll(setup()?, &printer),
        // A config that comes through a pipe can be read only once.
        Command::Poll { .. } if arguments.config.as_ref().is_some_and(|file| !file.is_file()) => {
            let first = setup()?;
            watch(first.clone(), &|| Ok((first.clone(), None)), &printer)
        }
        Command::Poll { .. } => watch(read_config()?.0, &read_config, &printer),
        Command::List { all } => list(context.output, &open()?, *all),
        Command::Approve { id, digest } => approve(context, open()?, id, digest.as_deref()),
        Command::Reject { id, reason } => {
            let mut vault = open()?;
            let (listed, _) = vault.find(id).map_err(Failure::no)?;
            answer(context, &mut vault, &listed, Some(reason.join(" ")))
        }
        Command::Log { id } => log(context.output, &open()?, id.as_deref()),
        Command::Demo => demo(context, &tell),
    }
}

struct Printer {
    output: Output,
    /// What the last poll and this one said, so that what has not changed is said once.
    said: RefCell<[BTreeSet<String>; 2]>,
}

impl Printer {
    fn print(&self, note: &Note) {
        let is_new = |words: String| {
            let [before, now] = &mut *self.said.borrow_mut();
            now.insert(words.clone()) && !before.contains(&words)
        };
        match note {
            Note::Step(entry) => self.output.line(&step(entry)),
            Note::Waiting { id, reason } if is_new(format!("{id}: {reason}")) => {
                self.output.line(&visible(&format!("{:<10} {id}: {reason}", "waiting")));
            }
            Note::Warning { message } if is_new(message.clone()) => {
                self.output.aside(&format!("warning: {}", visible(message)));
            }
            _ => return,
        }
        self.output.json(note);
    }

    fn next_poll(&self) {
        self.said.replace_with(|[_, now]| [std::mem::take(now), BTreeSet::new()]);
    }
}

fn step(entry: &Entry) -> String {
    visible(&format!("{:<10} {}: {}", entry.step.name(), entry.id, entry.reason)).into_owned()
}

fn runtime() -> Result<Runtime, Failure> {
    let built = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
    Ok(built.wrap_err("cannot start")?)
}

fn list(output: Output, vault: &Vault<'_>, all: bool) -> Outcome {
    let items = vault.list(if all { usize::MAX } else { RECENT })?;
    if items.is_empty() {
        output.line("The vault is empty.");
    }
    items.iter().for_each(|listed| show(output, listed));
    Ok(Code::Success)
}

fn show(output: Output, listed: &Listed) {
    output.json(listed);
    let state = json!(listed.state);
    let state = state.as_str().unwrap_or_default();
    let (Some(summary), Some(action)) = (&listed.summary, &listed.action) else {
        return plain::labelled(
            output,
            state,
            &visible(&format!("{}: {}", listed.id, listed.reason)),
        );
    };
    let action: String = action.lines().map(|line| format!("| {line}\n")).collect();
    plain::labelled(output, state, &visible(summary));
    plain::labelled(output, "  action", &action);
    plain::labelled(output, "  why", &visible(&listed.reason));
    plain::labelled(output, "  digest", &listed.digest);
    if let Some((request, deadline)) = listed.request.as_ref().zip(listed.deadline) {
        let left = plain::time_until(deadline);
        plain::labelled(output, "  request", &format!("{request}, {left} left"));
    }
}

fn approve(context: &Context, mut vault: Vault<'_>, id: &str, digest: Option<&str>) -> Outcome {
    let (listed, by_request) = vault.find(id).map_err(Failure::no)?;
    if listed.decorated {
        return Err(format!("{} cannot be approved: {}", listed.id, listed.reason).into());
    }
    let can_ask =
        io::stdin().is_terminal() && io::stdout().is_terminal() && !context.output.is_json;
    let unseen = listed.state == State::New;
    let refusal = match digest.map(str::to_lowercase) {
        Some(digest) if digest.len() < SHORTEST_DIGEST => {
            Some(format!("give at least {SHORTEST_DIGEST} digits of the digest"))
        }
        Some(digest) => (!listed.digest.starts_with(&digest))
            .then(|| format!("{} does not have that digest; look at it again", listed.id)),
        None if can_ask
            && (unseen || (listed.edited && listed.request.is_some() && !by_request)) =>
        {
            show(context.output, &listed);
            (!confirmed(context.output)).then(|| "nothing was approved".to_owned())
        }
        None if unseen => {
            show(context.output, &listed);
            Some(format!(
                "nobody has been asked about this content of {}; to approve exactly it, pass \
                 --digest {}",
                listed.id, listed.digest
            ))
        }
        None => None,
    };
    match refusal {
        Some(refusal) => Err(Failure::no(refusal)),
        None => answer(context, &mut vault, &listed, None),
    }
}

fn confirmed(output: Output) -> bool {
    // What was typed before the content was shown is no answer to it.
    _ = rustix::termios::tcflush(io::stdin(), rustix::termios::QueueSelector::IFlush);
    output.line("Approve exactly this? Type yes or no.");
    let line = io::stdin().lines().next().and_then(Result::ok).unwrap_or_default();
    matches!(line.trim().to_lowercase().as_str(), "y" | "yes")
}

/// With no `denial`, which may be empty, the answer is yes.
fn answer(
    context: &Context,
    vault: &mut Vault<'_>,
    listed: &Listed,
    denial: Option<String>,
) -> Outcome {
    let (approved, who) = (denial.is_none(), context.who());
    let via = context.via().name();
    let response = Response { approved, scope: Scope::Once, reason: denial, who, via };
    vault.answer(listed, response).map_err(Failure::no)?;
    let result = if approved { "approved, and the next poll fires it" } else { "rejected" };
    context.output.say(
        &visible(&format!("{} is {result}.", listed.id)),
        &json!({ "type": "answered", "id": listed.id, "digest": listed.digest, "approved": approved }),
    );
    Ok(Code::Success)
}

fn log(output: Output, vault: &Vault<'_>, id: Option<&str>) -> Outcome {
    output.line(&visible(&format!("The log is {}", vault.audit_log().display())));
    for entry in vault.history()? {
        if id.is_none_or(|id| id == entry.id) {
            output.line(&format!("{:.0}  {}", entry.time, step(&entry)));
            output.json(&Note::Step(entry));
        }
    }
    Ok(Code::Success)
}

fn demo(context: &Context, tell: &dyn Fn(Note)) -> Outcome {
    let narrate = |message: &str, content: &str| {
        context.output.line(&format!("\n{message}"));
        text::visible_block(content)
            .lines()
            .for_each(|line| context.output.line(&format!("| {line}")));
        context.output.json(&json!({ "type": "demo", "message": message, "content": content }));
    };
    vault::demo::run(&context.machine.env, runtime()?.handle(), tell, &narrate)?;
    Ok(Code::Success)
}
