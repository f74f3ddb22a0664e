//! Implements the `vault` commands. `poll --watch` reads the config on each pass, and starts again
//! from it when it has changed.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use color_eyre::eyre::{OptionExt, Result, WrapErr};
use serde_json::json;
use signal_hook::consts::{SIGINT, SIGTERM};
use tokio::runtime::{Handle, Runtime};
use tokio_util::sync::CancellationToken;

use super::context::Context;
use super::output::Output;
use super::{Code, Failure, Outcome, args, plain};
use crate::approval::Response;
use crate::approval::bridge::{self, Link};
use crate::approval::vault::{self, Entry, Listed, Note, Poll, Setup, State, Vault};
use crate::change::workspace::Repo;
use crate::config::{REPO_FILE, Settings};
use crate::host;
use crate::protocol::Scope;
use crate::util::message;
use crate::util::text::{self, visible};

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
    /// Go through the queue once: run what is allowed, and ask about the rest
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
    /// Approve an item, so that the next poll runs it
    Approve {
        /// The item's id, or its request's
        id: String,
        /// Approve only the content with this digest, which `vault list` shows
        #[arg(long)]
        digest: Option<String>,
    },
    /// Reject an item that has not run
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
        return output.field(state, &format!("{}: {}", listed.id, listed.reason));
    };
    let action: String = action.lines().map(|line| format!("| {line}\n")).collect();
    output.field(state, summary);
    output.labelled("  action", &action);
    output.field("  why", &listed.reason);
    output.labelled("  digest", &listed.digest);
    if let Some((request, deadline)) = listed.request.as_ref().zip(listed.deadline) {
        let left = plain::time_until(deadline);
        output.labelled("  request", &format!("{request}, {left} left"));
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
        let shown = text::visible_block(content);
        shown.lines().for_each(|line| context.output.line(&format!("| {line}")));
        context.output.json(&json!({ "type": "demo", "message": message, "content": content }));
    };
    vault::demo::run(&context.machine.env, runtime()?.handle(), tell, &narrate)?;
    Ok(Code::Success)
}

/// The config as it is on disk, and a warning if some of it was ignored.
type Reading = Result<(Setup, Option<String>)>;

fn read_setup(context: &Context, arguments: &Arguments) -> Reading {
    let here = std::env::current_dir().wrap_err("no current folder")?;
    let layers = context.layers(&args::Common::with_config(arguments.config.clone()))?;
    let chat_without_repo =
        Settings::merge(layers.all().cloned().collect()).map(|merged| merged.chat);
    let mut settings = host::settings_in(&here, layers, &context.machine)?;
    settings.ignored.retain(|key| key.starts_with("vault") || key.starts_with("chat"));
    let warning = (!settings.ignored.is_empty()).then(|| {
        format!(
            "patch-desk.toml is not trusted, so these were ignored: {}. To accept the file as it \
             is, run `patch-desk trust`.",
            settings.ignored.join(", ")
        )
    });
    let dir = arguments.dir.clone().or(settings.vault.dir.clone());
    let dir = dir.ok_or_eyre("no vault is named; pass --dir DIR, or set `dir` under [vault]")?;
    settings.vault.resources = arguments.resources.clone().or(settings.vault.resources);

    let mut config_files = Vec::from_iter(arguments.config.as_deref().map(full_path));
    if chat_without_repo.ok().as_ref() != Some(&settings.chat) {
        config_files.push(Repo::open(&here).map_or(here, |repo| repo.root).join(REPO_FILE));
    }
    let (env, data) = (context.machine.env.clone(), context.machine.data.clone());
    let link = Link { settings: settings.chat, env, data };
    Ok((Setup { dir, settings: settings.vault, link, config_files }, warning))
}

/// One name for a file, from whichever folder it is given.
fn full_path(file: &Path) -> PathBuf {
    file.canonicalize().unwrap_or_else(|_| file.to_owned())
}

/// The pause between the polls of `--watch`.
const PAUSE: Duration = Duration::from_secs(1);

/// The flag that SIGINT and SIGTERM set. The first signal lets a handler finish, so that its outcome
/// is known. The second does not.
fn stop_on_signal() -> Result<Arc<AtomicBool>, Failure> {
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_default(signal, Arc::clone(&stop))
            .and_then(|_| signal_hook::flag::register(signal, Arc::clone(&stop)))
            .wrap_err("cannot catch signals")?;
    }
    Ok(stop)
}

fn poll(setup: Setup, printer: &Printer) -> Outcome {
    let tell = |note| printer.print(&note);
    Vault::create(&setup.dir)?;
    let mut vault = Vault::open(setup, &tell)?;
    let (runtime, stop) = (runtime()?, stop_on_signal()?);
    let mut poll = Poll::new(&mut vault, runtime.handle(), &stop);
    poll.with_chat()?;
    printer.output.json(&json!({ "type": "vault_polled" }));
    if !poll.decorated.is_empty() {
        return Err(poll.decorated.join("\n").into());
    }
    Ok(if poll.troubled { Code::No } else { Code::Success })
}

/// Polls until a signal comes, and starts again from the config whenever that changes.
fn watch(first: Setup, read_config: &dyn Fn() -> Reading, printer: &Printer) -> Outcome {
    let (runtime, stop) = (runtime()?, stop_on_signal()?);
    let watch =
        |setup: &Setup| until_config_changes(setup, read_config, runtime.handle(), &stop, printer);
    watch(&first)?;
    while !stop.load(SeqCst) {
        // A config must read the same twice, a pause apart, since an editor may be halfway through
        // saving it. Nothing fires while it cannot be read.
        let reading = read_config();
        std::thread::sleep(PAUSE);
        if let Err(problem) = reading.and_then(|(setup, _)| watch(&setup)) {
            let message = format!("the vault waits until this is mended: {problem:#}");
            printer.print(&Note::Warning { message });
            printer.next_poll();
        }
    }
    Ok(Code::Success)
}

/// Polls and serves chat for as long as `setup` is what the config says. An error means that
/// the vault could not be opened.
fn until_config_changes(
    setup: &Setup,
    read_config: &dyn Fn() -> Reading,
    runtime: &Handle,
    stop: &AtomicBool,
    printer: &Printer,
) -> Result<()> {
    let warn = |message| printer.print(&Note::Warning { message });
    let has_changed = Cell::new(false);
    let is_current = || {
        let same = read_config().ok().filter(|(now, _)| now == setup);
        has_changed.set(has_changed.get() || same.is_none());
        same.and_then(|(_, warning)| warning).into_iter().for_each(warn);
        !has_changed.get()
    };
    if !is_current() {
        return Ok(());
    }
    let tell = |note| printer.print(&note);
    Vault::create(&setup.dir)?;
    let mut vault = Vault::open(setup.clone(), &tell)?;
    vault.register_for_chat()?;
    vault.adopt_requests()?;
    let (done, output) = (CancellationToken::new(), printer.output);
    let notice = move |_, message: &str| output.aside(&visible(message));
    std::thread::scope(|scope| {
        let _ends_chat = done.drop_guard_ref();
        scope.spawn(|| runtime.block_on(bridge::serve(&setup.link, &done, &notice)));
        while !stop.load(SeqCst) && !has_changed.get() {
            // A poll that was run by hand, without the token, may have registered no room.
            vault.register_for_chat().map_err(message).unwrap_or_else(warn);
            let worked = Poll::new(&mut vault, runtime, stop).only_while(&is_current).work();
            worked.err().map(message).into_iter().for_each(warn);
            printer.next_poll();
            if !has_changed.get() {
                std::thread::sleep(PAUSE);
            }
        }
    });
    Ok(())
}
