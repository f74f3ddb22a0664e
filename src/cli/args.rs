//! Declares the command line for clap. The doc comments are the help text.

use std::ffi::OsString;
use std::num::NonZeroU16;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, ValueEnum};
use strum::VariantArray;

use super::ci;
use crate::config::Span;
use crate::protocol::{ChangeKind, Mode, Scope, Tier, Waiver};

/// Shows what a coding agent's patch really does, and records your decision on it.
///
/// Start with `patch-desk demo feature`, or with `patch-desk verify` in your repository. With no
/// command, it opens the console's inbox. A dossier is the folder that keeps a run's patch, evidence
/// and decision.
#[derive(Parser)]
#[command(name = "patch-desk", version, max_term_width = 100, after_help = EXIT_CODES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Subcommand>,
    /// Print lines, and do not open the console
    #[arg(long, global = true, help_heading = "Output")]
    pub plain: bool,
    /// Print one JSON object a line, and nothing else
    #[arg(long, global = true, help_heading = "Output")]
    pub json: bool,
}

impl Cli {
    pub fn wants_plain(&self) -> bool {
        match &self.command {
            Some(Subcommand::Verify(Verify { ci, .. }) | Subcommand::Run(Run { ci, .. })) => {
                self.plain || ci.annotations.is_some()
            }
            _ => self.plain,
        }
    }
}

const EXIT_CODES: &str =
    "Exit codes: 0 verified or done, 1 not passed or refused, 2 could not start, 3 needs review.";

#[derive(clap::Subcommand)]
pub enum Subcommand {
    /// Run a bundled scenario; no key or model is needed
    Demo(Demo),
    /// Have an agent repair a bug or make another change, and judge its patch
    Run(Run),
    /// Test a change and say which of its lines you must read; by default, the uncommitted ones
    Verify(Verify),
    /// Open a run in the console; by default the newest that awaits a decision
    Review {
        /// A run's id or the start of one, `last`, or a dossier's path
        run: Option<String>,
    },
    /// List runs, newest first
    List(List),
    /// Print a run's verdict, its lines to read and its evidence
    Show(Show),
    /// Record your decision on a run
    Decide(Decide),
    /// Apply an approved patch to the working tree, all or nothing; never commits
    Apply {
        /// A run's id or the start of one, `last`, or a dossier's path
        run: String,
        /// The working tree, if not the one that the run was made in
        #[arg(long, value_name = "DIR")]
        repo: Option<PathBuf>,
    },
    /// Check that a run's stored files and decisions have not been altered
    Audit {
        /// A run's id or the start of one, `last`, or a dossier's path
        run: String,
    },
    /// Judge your coding agent's changes each time that it ends a turn
    #[command(subcommand)]
    Hook(super::hook::Command),
    /// List the actions that wait for your approval
    Pending,
    /// Let an agent's waiting action go ahead; for a patch, use `decide`
    Approve {
        /// The request's id, from `pending`
        id: String,
        /// How long the approval lasts, for exactly this action
        #[arg(default_value = "once", value_parser = one_of(Scope::VARIANTS, Scope::name))]
        scope: Scope,
    },
    /// Refuse an agent's waiting action; for a patch, use `decide`
    Deny {
        /// The request's id, from `pending`
        id: String,
        /// Why, for the agent
        reason: Vec<String>,
    },
    /// List or revoke the approvals that were given with `always`
    Grants {
        /// Take one back
        #[arg(long, value_name = "ID")]
        revoke: Option<String>,
    },
    /// Steer a live run with words for its agent, or a command such as /status, /stop or /help
    Tell {
        /// A run's id or the start of one, `last`, or a dossier's path
        run: String,
        /// Words for the agent, or a /command
        #[arg(required = true)]
        words: Vec<String>,
    },
    /// Show whether a shell command would be allowed, without running it
    #[command(subcommand)]
    Policy(PolicyCommand),
    /// Measure how often an agent fixes the bugs of a suite, by tests that it never sees
    Eval(Box<super::eval::Arguments>),
    /// Write patch-desk.toml with the test command and the other checks that were found
    Init {
        /// The repository, or any folder in it
        #[arg(long, value_name = "DIR", default_value = ".")]
        repo: PathBuf,
        /// The test command, in place of the one that would be found
        #[arg(long, value_name = "COMMAND")]
        test: Option<String>,
    },
    /// Accept the repository's patch-desk.toml as it is now, so that it may loosen safety settings
    Trust {
        /// The repository, or any folder in it
        #[arg(long, value_name = "DIR", default_value = ".")]
        repo: PathBuf,
        /// Take the trust back
        #[arg(long)]
        revoke: bool,
    },
    /// Check git, the sandbox, toolchains, agents and models, and say how to fix each problem
    Doctor(super::doctor::Arguments),
    /// Delete old runs and their dossiers
    Gc(super::gc::Arguments),
    /// Approve and run the outside actions that programs have queued in a folder
    Vault(super::vault::Arguments),
    /// Serve verification to an MCP client on standard input and output
    Mcp(super::mcp::Arguments),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the licences of the bundled syntax definitions
    Licenses,
}

/// What every kind of run takes.
#[derive(Args, Clone, Default)]
pub struct Common {
    /// The repository, or any folder in it [default: the current folder]
    #[arg(long, value_name = "DIR")]
    pub repo: Option<PathBuf>,
    /// The test command, run from the repository's root [default: found from its files]
    #[arg(long, value_name = "COMMAND")]
    pub test: Option<String>,
    /// A test that must fail without the source change and pass with it; can be repeated
    #[arg(long, value_name = "TEST")]
    pub expect: Vec<String>,
    #[command(flatten)]
    pub conditions: Conditions,
    /// The kind of change that the patch must be, and that an agent is asked for [default: any for verify, fix for run]
    #[arg(long, value_name = "KIND", value_parser = PossibleValuesParser::new(kinds()))]
    pub kind: Option<String>,
    /// Break each changed line, to see whether a test notices [default]
    #[arg(long, overrides_with = "no_prove")]
    pub prove: bool,
    /// Break no line; every line that can alter behaviour is then left to read
    #[arg(long, overrides_with = "prove")]
    pub no_prove: bool,
    /// Reuse no result of an earlier run
    #[arg(long)]
    pub no_cache: bool,
}

fn kinds() -> impl Iterator<Item = &'static str> {
    ["any"].into_iter().chain(ChangeKind::VARIANTS.iter().map(Into::into))
}

/// What holds whatever the repository is, so that an evaluation takes it too.
#[derive(Args, Clone, Default)]
pub struct Conditions {
    /// More settings, which win over the repository's and are trusted
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Let a kind of finding pass, or lines marked unheld, not-run or unknown; can be repeated
    #[arg(long, value_name = "KIND", value_delimiter = ',', hide_possible_values = true,
        value_parser = PossibleValuesParser::new(Waiver::all().map(Waiver::name)).try_map(Waiver::try_from))]
    pub allow: Vec<Waiver>,
    /// How checks are contained [default: the best that works here]
    #[arg(long, value_name = "TIER", value_parser = one_of(Tier::VARIANTS, Tier::name))]
    pub sandbox: Option<Tier>,
    /// Let checks reach this TCP port on this machine's loopback; can be repeated
    #[arg(long, value_name = "N", value_delimiter = ',')]
    pub port: Vec<NonZeroU16>,
    /// The time limit of a whole run, such as 90s
    #[arg(long, value_name = "TIME")]
    pub timeout: Option<Span>,
    /// Give the agent run_command, which runs in the sandbox
    #[arg(long)]
    pub shell: bool,
    /// Who answers when an agent's action needs approval [default: manual]
    #[arg(long, value_name = "MODE", value_parser = one_of(Mode::VARIANTS, Mode::name))]
    pub approvals: Option<Mode>,
    /// Deny an action that nobody has approved after this long; 0 denies at once [default: 60s, and 0 in eval]
    #[arg(long, value_name = "TIME")]
    pub approval_timeout: Option<Span>,
}

impl Common {
    pub fn with_config(config: Option<PathBuf>) -> Self {
        Conditions { config, ..Conditions::default() }.into()
    }
}

impl From<Conditions> for Common {
    fn from(conditions: Conditions) -> Self {
        Self { conditions, ..Self::default() }
    }
}

#[derive(Args)]
pub struct Demo {
    /// A name from --list
    #[arg(default_value = "success")]
    pub scenario: String,
    /// List the scenarios
    #[arg(long)]
    pub list: bool,
    /// Play the scenario through an outside agent, such as pi
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct Run {
    /// What goes wrong or, with --kind, what is to be done
    #[arg(required_unless_present_any = ["report_file", "retry", "resume"], conflicts_with = "report_file")]
    pub report: Option<String>,
    /// Read the report from a file; - is standard input
    #[arg(long, value_name = "FILE")]
    pub report_file: Option<PathBuf>,
    /// Start again from this run's report, with its failure and your comments
    #[arg(long, value_name = "RUN", conflicts_with = "resume")]
    pub retry: Option<String>,
    /// Resume this run, which was cut short, from its partial patch
    #[arg(long = "continue", value_name = "RUN")]
    pub resume: Option<String>,
    #[command(flatten)]
    pub worker: Worker,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    pub ci: ci::Flags,
}

/// Who does the work.
#[derive(Args, Clone, Default)]
pub struct Worker {
    /// The model; PROVIDER is openai, openai-responses, anthropic, gemini, ollama or llamacpp
    #[arg(long, value_name = "PROVIDER/NAME")]
    pub model: Option<String>,
    /// The address of a compatible server
    #[arg(long, value_name = "URL")]
    pub base_url: Option<String>,
    /// Play the model's turns from a JSON file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["model", "base_url"])]
    pub script: Option<PathBuf>,
    /// An outside agent: pi, opencode, claude, gemini, codex, or one from your config
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
}

#[derive(clap::Subcommand)]
pub enum PolicyCommand {
    /// Classify a shell command as allow, ask or deny, without running it
    Check(PolicyCheck),
}

#[derive(Args)]
pub struct PolicyCheck {
    /// The command line, quoted
    #[arg(required_unless_present = "stdin", conflicts_with = "stdin", allow_hyphen_values = true)]
    pub command: Option<String>,
    /// Read a JSON object with a `command` from each line, and answer each with a line of JSON
    #[arg(long)]
    pub stdin: bool,
    /// The repository whose rules count too
    #[arg(long, value_name = "DIR", default_value = ".")]
    pub repo: PathBuf,
    /// More rules
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
}

// No agent works in such a run, so its help leaves out the flags that are about one.
#[derive(Args)]
#[command(mut_args(|it| if ["shell", "approvals", "approval_timeout"].contains(&it.get_id().as_str()) { it.hide(true) } else { it }))]
pub struct Verify {
    #[command(flatten)]
    pub what: What,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    pub ci: ci::Flags,
}

/// The words after `verify` at the console's prompt.
#[derive(Parser)]
#[command(name = "verify", no_binary_name = true, disable_help_flag = true)]
pub struct Typed {
    #[command(flatten)]
    pub what: What,
    #[command(flatten)]
    pub common: Common,
}

/// What `verify` is to judge.
#[derive(Args)]
pub struct What {
    /// Judge this branch, commit or range, without checking it out
    #[arg(value_name = "REVISION", group = "target")]
    pub revision: Option<String>,
    /// Judge the index against HEAD
    #[arg(long, group = "target", conflicts_with = "base")]
    pub staged: bool,
    /// Judge the working tree against the index
    #[arg(long, group = "target", conflicts_with = "base")]
    pub unstaged: bool,
    /// Judge this pull request or merge request, which is fetched without writing to the repository
    #[arg(long, value_name = "N", group = "target")]
    pub pr: Option<u32>,
    /// The remote that has the pull request [default: origin, then each other remote]
    #[arg(long, value_name = "NAME", requires = "pr")]
    pub remote: Option<String>,
    /// Judge all changes since the merge base with this branch or commit
    #[arg(long, value_name = "REV", conflicts_with = "patch")]
    pub base: Option<String>,
    /// Judge this patch on top of the working tree; - is standard input
    #[arg(long, value_name = "FILE", group = "target")]
    pub patch: Option<PathBuf>,
    /// Judge this run's patch again, on its own base and with its test command
    #[arg(long, value_name = "RUN", group = "target", conflicts_with_all = ["base", "paths"])]
    pub from: Option<String>,
    /// With --from, leave out a file, or its changes at these lines of the new version; can be repeated
    #[arg(long, value_name = "PATH[:LINE[-END]]", requires = "from")]
    pub drop: Vec<String>,
    /// Judge only the changes under these paths
    #[arg(last = true, value_name = "PATH")]
    pub paths: Vec<String>,
}

#[derive(Args, Default)]
pub struct List {
    /// Only runs that await a decision
    #[arg(long)]
    pub awaiting: bool,
    /// At most this many
    #[arg(long, short = 'n', value_name = "N")]
    pub limit: Option<usize>,
}

#[derive(Args)]
pub struct Show {
    /// A run's id or the start of one, `last`, or a dossier's path
    pub run: String,
    /// Print the patch too
    #[arg(long, group = "only")]
    pub diff: bool,
    /// Print only the decision, the open comments and the lines to read, as Markdown for an agent
    #[arg(long, group = "only")]
    pub feedback: bool,
    /// Print only the review as it stands, as Markdown for a pull request
    #[arg(long, group = "only")]
    pub markdown: bool,
    /// Print only what has changed since the round before, as a diff
    #[arg(long, group = "only")]
    pub since_last: bool,
    #[command(flatten)]
    pub ci: ci::Flags,
}

#[derive(Args)]
pub struct Decide {
    /// A run's id or the start of one, `last`, or a dossier's path
    pub run: String,
    /// Your decision, which is recorded once
    pub decision: Answer,
    /// Why; needed to approve a patch with a failure or an open finding
    #[arg(long, value_name = "TEXT")]
    pub note: Option<String>,
    /// The SHA-256 of patch.diff; needed to approve with no terminal
    #[arg(long, value_name = "HEX")]
    pub digest: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Answer {
    Approve,
    Reject,
}

/// Keeps a note or a report such as `- first point` from being read as a flag, by putting a space
/// before it. No flag has white space in its name, and every such text is trimmed when it is used.
pub fn with_text_kept(arguments: impl Iterator<Item = OsString>) -> impl Iterator<Item = OsString> {
    arguments.map(|argument| {
        let name = argument.as_bytes().split(|&byte| byte == b'=').next().unwrap_or_default();
        if name.starts_with(b"-") && name.iter().any(u8::is_ascii_whitespace) {
            [" ".into(), argument].into_iter().collect()
        } else {
            argument
        }
    })
}

/// Reads a value by its name, with clap's suggestions and completions.
fn one_of<T: Copy + Send + Sync>(
    all: &'static [T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(all.iter().map(|&value| name(value))).try_map(move |given| {
        all.iter().copied().find(|&value| name(value) == given).ok_or("not a known value")
    })
}
