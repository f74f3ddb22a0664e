//! Implements `mcp`, with which an agent asks for a verdict and reads what the reviewer said.
//!
//! The test command and the sandbox are those that the user started the server with. No tool
//! approves, decides or applies.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::Path;

use color_eyre::eyre::WrapErr;
use serde_json::{Value, json};
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use super::args::Common;
use super::context::Context;
use super::runs::Launcher;
use super::{Code, Outcome};
use crate::agent::mcp::{self, Toolbox};
use crate::change::workspace::Repo;
use crate::dossier::{Dossier, Store, Summary};
use crate::host::Source;
use crate::llm::ToolSpec;
use crate::protocol::{RunKind, Target};
use crate::review;
use crate::util::{message, text};

const INSTRUCTIONS: &str = "Patch Desk judges the uncommitted changes in this repository by running its \
    tests in a sandbox. Call `verify` before you say that a change works, and report its status as it \
    is. It names each changed line that no test holds: add a test for it, or take it out. Only a person can approve or apply a patch.";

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
    store: Store,
    /// The only repository whose runs the client may read.
    repo: String,
    base: Option<String>,
}

pub fn run(context: &Context, arguments: Arguments) -> Outcome {
    context.layers(&arguments.common)?;
    let folder = arguments.common.repo.as_deref().unwrap_or(Path::new("."));
    let repo = text::path_to_text(&Repo::open(folder)?.root);
    let unattended = Context { has_console: false, ..context.clone() };
    let launcher = Launcher::new(&unattended, arguments.common, Default::default());
    let server =
        Server { launcher, store: context.machine.store.clone(), repo, base: arguments.base };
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
            mcp::serve(&server, input, output).await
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

    fn list(&self) -> Vec<ToolSpec> {
        let tool = |name: &str, description: &str, properties: Value| ToolSpec {
            name: name.to_owned(),
            description: description.to_owned(),
            parameters: json!({ "type": "object", "properties": properties, "additionalProperties": false }),
        };
        let run = json!({ "run": { "type": "string", "description": "A run's id; by default the latest in this repository." } });
        let verify = "Judges the changes in the working tree, of any kind. Gives the status, the failures, the \
             findings, and each changed line that no test holds, with an edit that the tests miss.";
        let review = "Gives a run's findings and lines to read, the reviewer's decision and note, and the open comments from every round of this work.";
        vec![tool("verify", verify, json!({})), tool("review", review, run)]
    }

    async fn call(
        &self,
        name: String,
        arguments: Value,
        cancel: CancellationToken,
    ) -> Result<String, String> {
        let takes = if name == "review" { "run" } else { "" };
        let mut keys = arguments.as_object().into_iter().flat_map(|fields| fields.keys());
        if let Some(key) = keys.find(|key| *key != takes) {
            let [name, key] = [&name, key].map(|word| text::one_line(word, 40));
            return Err(format!(
                "`{name}` takes no `{key}`. The user chose how patches are checked."
            ));
        }
        let dossier = match name.as_str() {
            "verify" => self.verify(&cancel).await?,
            "review" => self.find(arguments["run"].as_str())?,
            _ => return Err(
                "The tools are `verify` and `review`. Only a person approves, decides or applies."
                    .to_owned(),
            ),
        };
        describe(&dossier).map_err(|error| format!("The dossier cannot be read: {error}"))
    }
}

impl Server {
    async fn verify(&self, cancel: &CancellationToken) -> Result<Dossier, String> {
        let source = Source::Ready(Target::WorkingTree { since: self.base.clone() }.into());
        let run = block_in_place(|| self.launcher.run(source, None)).map_err(message)?;
        Ok(run.finish(cancel, "The MCP client cancelled the run.").await)
    }

    fn find(&self, run: Option<&str>) -> Result<Dossier, String> {
        let start = run.filter(|run| *run != "last").unwrap_or_default();
        let all = self.store.list().map_err(|error| error.to_string())?;
        let mut named = all.into_iter().filter(|dossier| dossier.id().starts_with(start));
        // The dossier of a trial names its hidden tests.
        let may_read = |run: Summary| run.repo == self.repo && run.kind != RunKind::Trial;
        named.find(|dossier| dossier.summary().is_ok_and(may_read)).ok_or_else(|| {
            "There is no such run in this repository; call `verify` to make one.".to_owned()
        })
    }
}

fn describe(dossier: &Dossier) -> io::Result<String> {
    let (state, decision) = (dossier.state()?, dossier.decisions()?.pop());
    let status = match &state.verdict {
        None => "running",
        Some(_) if !dossier.check_seal().is_empty() => {
            return Err(io::Error::other("it was altered after the verdict"));
        }
        Some(verdict) => verdict.status.name(),
    };
    Ok(format!(
        "run: {}\nstatus: {status}\ndecision: {}\ndossier: {}\n\n{}",
        state.setup.run,
        decision.as_ref().map_or("none yet", |last| last.decision.name()),
        dossier.dir().display(),
        review::stored_feedback(dossier, &state)?,
    ))
}
