//! Declares a config file as it is written. The doc comments are the descriptions in the JSON
//! Schema.

use std::collections::{BTreeMap, BTreeSet};

use color_eyre::eyre::{Result, eyre};
use schemars::JsonSchema;
use serde::Deserialize;

use super::agents::AgentSection;
use super::approvals::ApprovalsSection;
use super::chat::ChatSection;
use super::quantity::{Size, Span};
use super::sandbox::SandboxSection;
use super::vault::VaultSection;
use crate::protocol::Waiver;
use crate::util::text;

/// Settings for Patch Desk: `patch-desk.toml` in a repository, or the user's `config.toml`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ConfigFile {
    /// What an agent may change. By default, all but the protected paths.
    pub edit: Option<Vec<String>>,
    /// More paths that an agent may neither read nor change.
    pub protected: Vec<String>,
    /// Whether a call that policy refuses ends the run.
    pub on_violation: Option<OnViolation>,
    /// Kinds of finding, and marks of lines to read, that do not hold a verdict back.
    pub allow: Vec<Waiver>,
    /// Whether the agent gets `run_command`, as with `--shell`.
    pub shell: Option<bool>,
    /// The fixed checks, by name. The one named `tests` is read per test.
    pub checks: BTreeMap<String, CommandLine>,
    pub acceptance: Option<AcceptanceSection>,
    pub classes: ClassesSection,
    pub budgets: BudgetsSection,
    pub sandbox: SandboxSection,
    pub model: ModelSection,
    pub agent: AgentSection,
    pub approvals: ApprovalsSection,
    pub vault: VaultSection,
    pub chat: ChatSection,
    pub console: ConsoleSection,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum OnViolation {
    Stop,
    Continue,
}

/// A line for `sh`, or a program and its arguments.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a command in quotes, or a list of its words")]
pub enum CommandLine {
    Shell(String),
    Words(Vec<String>),
}

impl CommandLine {
    pub fn argv(&self) -> Vec<String> {
        match self {
            Self::Shell(line) => vec!["sh".to_owned(), "-c".to_owned(), line.clone()],
            Self::Words(words) => words.clone(),
        }
    }

    pub fn display(&self) -> String {
        match self {
            Self::Shell(line) => line.clone(),
            Self::Words(words) => shlex::try_join(words.iter().map(String::as_str))
                .unwrap_or_else(|_| words.join(" ")),
        }
    }

    /// The names of files, modules and tests that it holds, among other words.
    pub fn names(&self) -> BTreeSet<String> {
        let line = self.display();
        let words = line.split([' ', '/', '.', ':', '=', '"', '\'', '[', '^', '$', '|']);
        words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
    }

    /// Whether it names this file, with or without its folder and its endings.
    pub fn names_file(&self, path: &str) -> bool {
        let stem = path.rsplit('/').next().and_then(|name| name.split('.').next());
        stem.is_some_and(|stem| self.names().contains(stem))
    }

    /// Refuses a no-break space or its like where a plain space was meant. The shell would take it
    /// for part of a word, and fail with a message in which it cannot be seen.
    pub fn check_spaces(&self) -> Result<()> {
        let odd = match self {
            Self::Shell(line) => unquoted(line).find(|c| text::is_odd_space(*c)),
            // Arguments and the folders of an absolute path may have any name.
            Self::Words(words) => {
                let program = words.first().filter(|program| !program.starts_with('/'));
                program.and_then(|program| program.chars().find(|c| text::is_odd_space(*c)))
            }
        };
        odd.map_or(Ok(()), |odd| {
            Err(eyre!(
                "holds {}, which is not a plain space; type the command again, or put that word \
                 in quotes if it is meant",
                text::marker(odd)
            ))
        })
    }

    /// The first word, if there is one.
    pub fn program(&self) -> Option<String> {
        let first = match self {
            Self::Shell(line) => {
                shlex::Shlex::new(line).next().or_else(|| Some(line.trim().to_owned()))
            }
            Self::Words(words) => words.first().cloned(),
        };
        first.filter(|word| !word.is_empty())
    }
}

/// The characters of a shell line that are neither quoted nor escaped.
fn unquoted(line: &str) -> impl Iterator<Item = char> {
    let (mut quote, mut is_escaped) = (None, false);
    line.chars().filter(move |&c| {
        match (quote, c) {
            _ if std::mem::take(&mut is_escaped) => {}
            (None | Some('"'), '\\') => is_escaped = true,
            (None, '"' | '\'') => quote = Some(c),
            (None, _) => return true,
            (Some(open), _) => quote = Some(open).filter(|open| *open != c),
        }
        false
    })
}

/// A check that is hidden from the agent and run by the host alone.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AcceptanceSection {
    /// The check's own files, which only it sees.
    #[serde(default)]
    pub files: Vec<String>,
    pub command: CommandLine,
}

/// Overrides for how changed files are sorted.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ClassesSection {
    pub source: Vec<String>,
    pub tests: Vec<String>,
    pub harness: Vec<String>,
}

/// The limits of one run.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BudgetsSection {
    /// Requests to the model, retries included.
    pub requests: Option<u32>,
    pub turns: Option<u32>,
    pub tool_calls: Option<u32>,
    /// Input and output tokens, summed over all requests.
    pub tokens: Option<u64>,
    /// For the whole run.
    pub time: Option<Span>,
    /// For one check.
    pub check_time: Option<Span>,
    /// For marking the changed lines. Those that it does not reach are `unknown`.
    pub proof_time: Option<Span>,
    /// The largest file that an agent may read or write.
    pub file_size: Option<Size>,
    /// How much of one check's output is kept.
    pub output: Option<Size>,
    pub journal: Option<Size>,
    pub dossier: Option<Size>,
}

/// The model to use when `--model` is not given.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSection {
    /// `PROVIDER/NAME`.
    pub name: Option<String>,
    pub base_url: Option<String>,
    /// The size of its context in tokens, near which the conversation is compacted.
    pub context: Option<u64>,
}

/// How the console looks. Read from the user's config and `--config` only.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ConsoleSection {
    /// By default, `dark` or `light` to suit the terminal.
    pub theme: Option<String>,
    /// The keys for each action.
    pub keys: BTreeMap<String, Keys>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a key in quotes, or a list of keys")]
pub enum Keys {
    One(String),
    Several(Vec<String>),
}

impl ConsoleSection {
    pub fn bindings(&self) -> BTreeMap<String, Vec<String>> {
        let keys = |keys: &Keys| match keys {
            Keys::One(key) => vec![key.clone()],
            Keys::Several(keys) => keys.clone(),
        };
        self.keys.iter().map(|(action, bound)| (action.clone(), keys(bound))).collect()
    }
}

impl ConfigFile {
    /// `name` is for messages.
    pub fn parse(name: &str, source: &str) -> Result<Self> {
        text::parse_toml(name, source)
    }
}
