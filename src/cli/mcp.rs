//! Implements `mcp`, with which an agent asks for a verdict and reads what the reviewer said.
//!
//! The test command and the sandbox are those that the user started the server with. No tool
//! approves, decides or applies. Clients give up on a slow call, so a run outlives the call that
//! started it, and later calls wait for it again.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use color_eyre::eyre::WrapErr;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::task::block_in_place;
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::sync::CancellationToken;

use super::args::Common;
use super::context::Context;
use super::runs::Launcher;
use super::{Code, Outcome};
use crate::agent::mcp::{self, Toolbox};
use crate::change::workspace::Repo;
use crate::dossier::{Dossier, Summary};
use crate::host::{Machine, Source};
use crate::llm::ToolSpec;
use crate::protocol::{RunKind, Target};
use crate::review;
use crate::util::{message, text};

const INSTRUCTIONS: &str = "Patch Desk judges the uncommitted changes in this repository by running its \
    tests in a sandbox. Call `verify` before you say that a change works, and report its status as it \
    is. It names each changed line that no test holds: add a test for it, or take it out. The status `running` \
    is no verdict: call `review` until it gives another. Only a person can approve or apply a patch.";

/// How many seconds a call waits for a verdict. Clients give up after 60, with or without progress.
const WAIT: f64 = 50.0;
const LONGEST_WAIT: f64 = 86_400.0;
/// How often a call looks whether a run has ended, since another process may be its host.
const POLL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Arguments {
    /// Judge all changes since the merge base with this branch, not only uncommitted ones
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    #[command(flatten)]
    common: Common,
}

struct Server {
    launcher: Launcher,
    machine: Machine,
    /// The only repository whose runs the client may read.
    repo: String,
    base: Option<String>,
    /// The run that this server started, until the client has had its verdict.
    own: Mutex<Option<OwnRun>>,
}

#[derive(Clone)]
struct OwnRun {
    dossier: Dossier,
    /// The working tree just before the run read it.
    tree: Option<String>,
    stop: CancellationToken,
    ended: CancellationToken,
}

pub fn run(context: &Context, arguments: Arguments) -> Outcome {
    context.layers(&arguments.common)?;
    let folder = arguments.common.repo.as_deref().unwrap_or(Path::new("."));
    let repo = text::path_to_text(&Repo::open(folder)?.root);
    let unattended = Context { has_console: false, ..context.clone() };
    let launcher = Launcher::new(&unattended, arguments.common, Default::default());
    let server = Server {
        launcher,
        machine: context.machine.clone(),
        repo,
        base: arguments.base,
        own: Mutex::default(),
    };
    let runtime = server.launcher.runtime()?;
    let serve = || {
        // Standard input may be a pipe, a socket or a terminal, so threads carry it to one kind.
        let (ours, mut inward) = UnixStream::pair()?;
        let mut outward = inward.try_clone()?;
        std::thread::spawn(move || {
            carry(&mut io::stdin(), &mut inward).and(inward.shutdown(Shutdown::Write))
        });
        let writer = std::thread::spawn(move || {
            carry(&mut outward, &mut io::stdout()).and(outward.shutdown(Shutdown::Read))
        });
        ours.set_nonblocking(true)?;
        runtime.block_on(async {
            let (input, output) = tokio::net::UnixStream::from_std(ours)?.into_split();
            let served = mcp::serve(&server, input, output).await;
            if let Some(run) = server.own() {
                run.stop.cancel();
                run.ended.cancelled().await;
            }
            served
        })?;
        _ = writer.join();
        io::Result::Ok(Code::Success)
    };
    Ok(serve().wrap_err("the MCP connection failed")?)
}

/// Passes each piece on as it comes.
fn carry(from: &mut impl Read, to: &mut impl Write) -> io::Result<()> {
    let mut piece = [0; 8192];
    while let length @ 1.. = from.read(&mut piece)? {
        to.write_all(&piece[..length]).and_then(|()| to.flush())?;
    }
    Ok(())
}

impl Toolbox for Server {
    fn instructions(&self) -> Option<&str> {
        Some(INSTRUCTIONS)
    }

    fn progress(&self) -> Option<&str> {
        Some("Patch Desk is still checking the patch.")
    }

    fn list(&self) -> Vec<ToolSpec> {
        let tool = |name: &str, description: &str, properties: Value| ToolSpec {
            name: name.to_owned(),
            description: description.to_owned(),
            parameters: json!({ "type": "object", "properties": properties, "additionalProperties": false }),
        };
        let run = json!({ "type": "string", "description": "A run's id; by default the latest in this repository." });
        let wait = format!(
            "The most seconds to wait for the verdict; {WAIT} by default. Leave it out unless \
             you know your client's time limit for a call."
        );
        let wait = json!({ "type": "number", "minimum": 0, "description": wait });
        let verify = "Judges the changes in the working tree, of any kind. Gives the status, the failures, the \
             findings, and each changed line that no test holds, with an edit that the tests miss. A long run \
             gives the status `running` and goes on: call `review` for its verdict.";
        let review = "Gives a run's status, findings and lines to read, the reviewer's decision and note, and the \
             open comments from every round of this work. If the run is still going, it waits for the verdict first.";
        vec![
            tool("verify", verify, json!({ "wait": wait })),
            tool("review", review, json!({ "run": run, "wait": wait })),
        ]
    }

    async fn call(
        &self,
        name: String,
        arguments: Value,
        cancel: CancellationToken,
    ) -> Result<String, String> {
        let takes = |key: &str| key == "wait" || key == "run" && name == "review";
        let mut keys = arguments.as_object().into_iter().flat_map(|fields| fields.keys());
        if let Some(key) = keys.find(|key| !takes(key)) {
            let [name, key] = [&name, key].map(|word| text::one_line(word, 40));
            return Err(format!(
                "`{name}` takes no `{key}`. The user chose how patches are checked."
            ));
        }
        let wait =
            if arguments["wait"].is_null() { Some(WAIT) } else { arguments["wait"].as_f64() };
        let wait =
            wait.and_then(|seconds| Duration::try_from_secs_f64(seconds.min(LONGEST_WAIT)).ok());
        let deadline =
            Instant::now() + wait.ok_or("`wait` must be a number of seconds, from 0 up.")?;
        let (dossier, is_live) = match name.as_str() {
            "verify" => self.verify(deadline, &cancel).await?,
            "review" => self.review(arguments["run"].as_str(), deadline, &cancel).await?,
            _ => return Err(
                "The tools are `verify` and `review`. Only a person approves, decides or applies."
                    .to_owned(),
            ),
        };
        describe(&dossier, is_live).map_err(|error| format!("The dossier cannot be read: {error}"))
    }
}

impl Server {
    fn own(&self) -> Option<OwnRun> {
        self.own.lock().clone()
    }

    fn forget(&self, dossier: &Dossier) {
        self.own.lock().take_if(|run| run.dossier.id() == dossier.id());
    }

    /// A run, and whether it is still going. Only one goes at a time, and a run of the tree as it
    /// was before an edit is waited for, but its verdict is not given for the tree as it is.
    async fn verify(
        &self,
        deadline: Instant,
        cancel: &CancellationToken,
    ) -> Result<(Dossier, bool), String> {
        loop {
            let tree = block_in_place(|| self.tree());
            let (run, is_current) = match self.own() {
                Some(run) => {
                    let is_current = run.tree == tree && !run.stop.is_cancelled();
                    (run, is_current)
                }
                None => (self.start(tree)?, true),
            };
            let waited =
                cancel.run_until_cancelled(timeout_at(deadline, run.ended.cancelled())).await;
            match waited {
                Some(Ok(())) => {}
                Some(Err(_)) if is_current => return Ok((run.dossier, true)),
                Some(Err(_)) => {
                    return Err(format!(
                        "The run {} is still going, and began before the latest changes. Call `verify` again to judge them.",
                        run.dossier.id()
                    ));
                }
                None => {
                    run.stop.cancel();
                    run.ended.cancelled().await;
                }
            }
            self.forget(&run.dossier);
            if is_current || cancel.is_cancelled() {
                return Ok((run.dossier, false));
            }
        }
    }

    fn start(&self, tree: Option<String>) -> Result<OwnRun, String> {
        let source = Source::Ready(Target::WorkingTree { since: self.base.clone() }.into());
        let handle = block_in_place(|| self.launcher.run(source, None)).map_err(message)?;
        let (stop, ended) = Default::default();
        let run = OwnRun { dossier: handle.dossier.clone(), tree, stop, ended };
        let (stop, ending) = (run.stop.clone(), run.ended.clone().drop_guard());
        tokio::spawn(async move {
            handle.finish(&stop, "The MCP client cancelled the run.").await;
            drop(ending);
        });
        Ok(self.own.lock().insert(run).clone())
    }

    /// A digest that changes with `HEAD` and with any uncommitted file. `None` without a readable tree.
    fn tree(&self) -> Option<String> {
        let repo = Repo::open(&text::text_to_path(&self.repo)).ok()?;
        let (root, head) = (repo.root.clone(), repo.head().map(str::to_owned));
        let Machine { data, cache, scratch, .. } = &self.machine;
        let own = [data, cache].map(|dir| dir.canonicalize().unwrap_or_else(|_| dir.clone()));
        let paths = repo.uncommitted(&own, scratch).ok()?;
        let stamps = Vec::from_iter(paths.iter().map(|path| {
            let file = root.join(text::text_to_path(path)).symlink_metadata().ok();
            (path, file.map(|file| (file.size(), file.ctime(), file.ctime_nsec())))
        }));
        Some(text::sha256(format!("{head:?} {stamps:?}")))
    }

    /// A run, and whether it is still going. Cancelling this call leaves the run alone.
    async fn review(
        &self,
        run: Option<&str>,
        deadline: Instant,
        cancel: &CancellationToken,
    ) -> Result<(Dossier, bool), String> {
        let dossier = self.find(run)?;
        let own = self.own().filter(|run| run.dossier.id() == dossier.id());
        let ended = async {
            if let Some(run) = own {
                run.ended.cancelled().await;
            }
            while dossier.is_live() {
                sleep(POLL).await;
            }
        };
        let has_ended =
            matches!(cancel.run_until_cancelled(timeout_at(deadline, ended)).await, Some(Ok(())));
        if has_ended {
            self.forget(&dossier);
            // A run whose host was killed gets its verdict here.
            if dossier.summary().is_ok_and(|run| run.status.is_none()) {
                self.machine.store.recover();
            }
        }
        Ok((dossier, !has_ended))
    }

    fn find(&self, run: Option<&str>) -> Result<Dossier, String> {
        let start = run.filter(|run| *run != "last").unwrap_or_default();
        // The journal of a run that has just started does not name its repository yet.
        let is_named =
            |run: &OwnRun| !run.ended.is_cancelled() && run.dossier.id().starts_with(start);
        if let Some(run) = self.own().filter(is_named) {
            return Ok(run.dossier);
        }
        let all = self.machine.store.list().map_err(|error| error.to_string())?;
        let mut named = all.into_iter().filter(|dossier| dossier.id().starts_with(start));
        // The dossier of a trial names its hidden tests.
        let may_read = |run: Summary| run.repo == self.repo && run.kind != RunKind::Trial;
        named.find(|dossier| dossier.summary().is_ok_and(may_read)).ok_or_else(|| {
            "There is no such run in this repository; call `verify` to make one.".to_owned()
        })
    }
}

fn describe(dossier: &Dossier, is_live: bool) -> io::Result<String> {
    let (state, decision) = (dossier.settled_state()?, dossier.decisions()?.pop());
    let status = match &state.verdict {
        None if is_live => "running",
        None => return Err(io::Error::other("the run ended without a verdict")),
        Some(_) if !dossier.check_seal().is_empty() => {
            return Err(io::Error::other("it was altered after the verdict"));
        }
        Some(verdict) => verdict.status.name(),
    };
    let (run, mut page) = (dossier.id(), String::new());
    if state.verdict.is_none() {
        page += &format!(
            "There is no verdict yet, and the run goes on. Call `review` with the run `{run}` to wait for it.\n\n"
        );
    }
    if state.started.is_some() {
        page += &review::stored_feedback(dossier, &state)?;
    }
    Ok(format!(
        "run: {run}\nstatus: {status}\ndecision: {}\ndossier: {}\n\n{page}",
        decision.as_ref().map_or("none yet", |last| last.decision.name()),
        dossier.dir().display(),
    ))
}
