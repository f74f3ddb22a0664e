//! Parses the arguments, runs the command that they name, and turns its result into an exit code.

mod args;
mod ci;
mod context;
mod debug_log;
mod doctor;
mod dossiers;
mod eval;
mod gc;
#[cfg(test)]
mod generated;
mod hook;
mod mcp;
mod output;
mod plain;
mod policy;
mod requests;
mod runs;
mod setup;
mod vault;

use std::process::ExitCode;

use clap::Parser;
use color_eyre::eyre::{Report, eyre};
use serde_json::json;

use crate::console::Start;
use crate::protocol::{Status, Verdict};
use crate::report::annotations::defused;
use crate::util::text;
use crate::{ecosystem, secret};
use args::{Cli, Subcommand};
use context::Context;
use output::Output;

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Code {
    Success = 0,
    /// A run did not pass, or a command said no.
    No = 1,
    /// Usage, config or set-up.
    CouldNotStart = 2,
    NeedsReview = 3,
}

impl Code {
    fn of(verdict: &Verdict) -> Self {
        match verdict.status {
            _ if verdict.setup_error => Self::CouldNotStart,
            Status::Verified => Self::Success,
            Status::NeedsReview => Self::NeedsReview,
            _ => Self::No,
        }
    }
}

struct Failure {
    code: Code,
    report: Report,
}

impl Failure {
    /// The command understood, and its answer is no.
    fn no(error: impl Into<Self>) -> Self {
        Self { code: Code::No, ..error.into() }
    }
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        eyre!(message).into()
    }
}

impl From<Report> for Failure {
    fn from(report: Report) -> Self {
        Self { code: Code::CouldNotStart, report }
    }
}

type Outcome = Result<Code, Failure>;

pub fn main() -> ExitCode {
    // An error is a sentence for the user. Only a panic gets the full report.
    _ = color_eyre::config::HookBuilder::default()
        .display_env_section(false)
        .panic_section("This is a fault in Patch Desk, not in your repository.")
        .install();
    let parsed = Cli::try_parse_from(args::with_text_kept(std::env::args_os()));
    let cli = parsed.unwrap_or_else(|error| {
        // Exit 2 would send the agent back.
        if error.use_stderr() && std::env::args_os().skip(1).take(2).eq(["hook", "run"]) {
            _ = error.print();
            hook::print(&json!({}));
            std::process::exit(0);
        }
        if error.use_stderr() && std::env::args_os().any(|argument| argument == "--json") {
            let rendered = error.render().to_string();
            let message = rendered.trim().trim_start_matches("error: ");
            Output::new(true).json(&json!({ "type": "error", "message": message }));
        }
        error.exit()
    });
    let output = Output::new(cli.json);
    let code = dispatch(cli, output).unwrap_or_else(|failure| {
        let message = format!("{:#}", failure.report);
        output.aside(&format!("error: {}", defused(&text::visible_block(&message))));
        output.json(&json!({ "type": "error", "message": message }));
        failure.code
    });
    ExitCode::from(code as u8)
}

fn dispatch(cli: Cli, output: Output) -> Outcome {
    if let Some(Subcommand::Hook(hook::Command::Run { within })) = cli.command {
        hook::run(within);
        return Ok(Code::Success);
    }
    let context = Context::new(output, cli.wants_plain())?;
    debug_log::start()?;
    if matches!(cli.command, Some(Subcommand::Verify(_) | Subcommand::Run(_))) {
        // The first paint needs these, so they are built while the run waits for git.
        _ = std::thread::Builder::new().spawn(|| (ecosystem::all(), secret::mask("any text")));
    }
    match cli.command {
        None if context.has_console => runs::console(&context, Start::Home),
        None => dossiers::list(&context, &Default::default()),
        Some(Subcommand::Demo(arguments)) => runs::demo(&context, arguments),
        Some(Subcommand::Run(arguments)) => runs::run(&context, arguments),
        Some(Subcommand::Verify(arguments)) => runs::verify(&context, arguments),
        Some(Subcommand::Review { run }) => dossiers::review(&context, run.as_deref()),
        Some(Subcommand::List(arguments)) => dossiers::list(&context, &arguments),
        Some(Subcommand::Show(arguments)) => dossiers::show(&context, &arguments),
        Some(Subcommand::Decide(arguments)) => dossiers::decide(&context, &arguments),
        Some(Subcommand::Apply { run, repo }) => dossiers::apply(&context, &run, repo.as_deref()),
        Some(Subcommand::Audit { run }) => dossiers::audit(&context, &run),
        Some(Subcommand::Hook(hook::Command::Install(place))) => {
            hook::change(&context, &place, true)
        }
        Some(Subcommand::Hook(hook::Command::Remove(place))) => {
            hook::change(&context, &place, false)
        }
        Some(Subcommand::Hook(hook::Command::Run { .. })) => Ok(Code::Success),
        Some(Subcommand::Pending) => requests::pending(&context),
        Some(Subcommand::Approve { id, scope }) => {
            requests::answer(&context, Some(&id), None, Some(scope), None)
        }
        Some(Subcommand::Deny { id, reason }) => {
            requests::answer(&context, Some(&id), None, None, Some(reason.join(" ")))
        }
        Some(Subcommand::Grants { revoke }) => requests::grants(&context, revoke.as_deref()),
        Some(Subcommand::Tell { run, words }) => requests::tell(&context, &run, &words),
        Some(Subcommand::Policy(args::PolicyCommand::Check(arguments))) => {
            policy::check(&context, &arguments)
        }
        Some(Subcommand::Eval(arguments)) => eval::run(&context, *arguments),
        Some(Subcommand::Init { repo, test }) => setup::init(&context, &repo, test),
        Some(Subcommand::Trust { repo, revoke }) => setup::trust(&context, &repo, revoke),
        Some(Subcommand::Completions { shell }) => setup::completions(&context, shell),
        Some(Subcommand::Doctor(arguments)) => doctor::run(&context, arguments),
        Some(Subcommand::Gc(arguments)) => gc::run(&context, arguments),
        Some(Subcommand::Vault(arguments)) => vault::run(&context, arguments),
        Some(Subcommand::Mcp(arguments)) => mcp::run(&context, arguments),
        Some(Subcommand::Licenses) => setup::licenses(&context),
    }
}
