//! Adds the stop hook to an agent's settings, finds it there, and takes it out again.
//!
//! The file is edited in place, so the user's own keys, order, layout and comments stay as they are.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use color_eyre::eyre::{OptionExt, Result, WrapErr, bail, ensure, eyre};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstObject, CstRootNode};
use jsonc_parser::json;

use super::Agent;
use crate::sandbox::Env;
use crate::util::durable;
use crate::util::text::{self, words};

/// The limit that is written into the settings, in seconds, and the one that the hook keeps to.
const TIMEOUT: u32 = 600;
const WITHIN: &str = "570s";
/// Pi has no hooks that run a command, so it gets this extension.
const EXTENSION: &str = include_str!("../../assets/hook/pi.ts");
const PROGRAM_IN_EXTENSION: &str = "const PROGRAM: string = ";

/// The place of one agent's hook.
pub struct Hook {
    pub agent: Agent,
    pub file: PathBuf,
}

pub struct Installed {
    /// The program that the agent starts.
    pub program: String,
}

impl Hook {
    /// In the user's settings, or in those of the repository at `project`.
    pub fn of(agent: Agent, project: Option<&Path>, env: &Env) -> Result<Self> {
        let (variable, folder, name) = match agent {
            Agent::Claude => ("CLAUDE_CONFIG_DIR", ".claude", "settings.json"),
            Agent::Codex => ("CODEX_HOME", ".codex", "hooks.json"),
            Agent::Gemini => ("", ".gemini", "settings.json"),
            Agent::Copilot if project.is_some() => ("", ".github", "hooks/patch-desk.json"),
            Agent::Copilot => ("COPILOT_HOME", ".copilot", "hooks/patch-desk.json"),
            Agent::Cursor => ("", ".cursor", "hooks.json"),
            Agent::Pi if project.is_some() => ("", ".pi", "extensions/patch-desk-stop.ts"),
            Agent::Pi => ("PI_CODING_AGENT_DIR", ".pi/agent", "extensions/patch-desk-stop.ts"),
        };
        let set = |name: &str| env.get(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let home = set("GEMINI_CLI_HOME").filter(|_| agent == Agent::Gemini).or(set("HOME"));
        let folder = match project {
            Some(root) => Some(root.join(folder)),
            None => set(variable).or(home.map(|home| home.join(folder))),
        };
        Ok(Self {
            agent,
            file: folder.ok_or_eyre("HOME is not set; set it, or pass --project")?.join(name),
        })
    }

    /// The key under `hooks`, or Pi's event.
    pub fn event(&self) -> &'static str {
        match self.agent {
            Agent::Claude | Agent::Codex => "Stop",
            Agent::Gemini => "AfterAgent",
            Agent::Copilot => "agentStop",
            Agent::Cursor => "stop",
            Agent::Pi => "agent_before_settle",
        }
    }

    pub fn command(program: &str) -> String {
        format!("{} hook run --within {WITHIN}", words::shell_word(program))
    }

    pub fn installed(&self) -> Result<Option<Installed>> {
        let text = self.read()?;
        let program = match self.agent {
            Agent::Pi => self.program_in_extension(&text)?,
            _ => self
                .list(&self.parse(&text)?)
                .iter()
                .flat_map(ours)
                .next()
                .map(|(_, program)| program),
        };
        Ok(program.map(|program| Installed { program }))
    }

    /// Returns whether that changed the file.
    pub fn install(&self, program: &str) -> Result<bool> {
        let text = self.read()?;
        if self.installed()?.is_some_and(|it| it.program == program) && self.agent != Agent::Pi {
            return Ok(false);
        }
        let edited = match self.agent {
            Agent::Pi => {
                let line = |program: &str| {
                    format!("{PROGRAM_IN_EXTENSION}{};", serde_json::json!(program))
                };
                EXTENSION.replace(&line("patch-desk"), &line(program))
            }
            _ => {
                let root = self.parse(&text)?;
                self.list(&root).iter().for_each(remove_ours);
                self.add(&root, &Self::command(program)).ok_or_else(|| {
                    eyre!(
                        "{} has no list at hooks.{}, so it was left alone; correct it",
                        self.file.display(),
                        self.event()
                    )
                })?;
                with_mark_of(&text, root.to_string())
            }
        };
        (edited != text).then(|| self.write(&edited)).transpose().map(|written| written.is_some())
    }

    /// Returns whether it was there.
    pub fn remove(&self) -> Result<bool> {
        if self.installed()?.is_none() {
            return Ok(false);
        }
        let text = self.read()?;
        if self.agent != Agent::Pi {
            let root = self.parse(&text)?;
            self.list(&root).iter().for_each(remove_ours);
            let top = root.object_value().ok_or_eyre("the settings are no object")?;
            if let Some(hooks) = top.object_value("hooks") {
                let is_empty = self.list(&root).is_some_and(|list| list.elements().is_empty());
                hooks.get(self.event()).filter(|_| is_empty).into_iter().for_each(|it| it.remove());
                top.get("hooks")
                    .filter(|_| hooks.properties().is_empty())
                    .into_iter()
                    .for_each(|it| it.remove());
            }
            if self.agent != Agent::Copilot || top.get("hooks").is_some() {
                return self.write(&with_mark_of(&text, root.to_string())).map(|()| true);
            }
        }
        fs::remove_file(&self.file)
            .map(|()| true)
            .wrap_err_with(|| format!("cannot delete {}", self.file.display()))
    }

    fn add(&self, root: &CstRootNode, command: &str) -> Option<()> {
        let top = root.object_value_or_create()?;
        if matches!(self.agent, Agent::Copilot | Agent::Cursor) && top.get("version").is_none() {
            top.append("version", json!(1));
        }
        let list = top.object_value_or_create("hooks")?.array_value_or_create(self.event())?;
        let nested = |timeout: u32| json!({ "hooks": [{ "type": "command", "command": command, "timeout": timeout }] });
        let entry: CstInputValue = match self.agent {
            Agent::Gemini => nested(TIMEOUT * 1000),
            Agent::Copilot => json!({ "type": "command", "bash": command, "timeoutSec": TIMEOUT }),
            Agent::Cursor => json!({ "command": command, "timeout": TIMEOUT }),
            _ => nested(TIMEOUT),
        };
        list.append(entry);
        Some(())
    }

    fn list(&self, root: &CstRootNode) -> Option<CstArray> {
        root.object_value()?.object_value("hooks")?.array_value(self.event())
    }

    /// Only Gemini reads comments, so only its file may have any.
    fn parse(&self, text: &str) -> Result<CstRootNode> {
        let text = text.trim_start_matches('\u{feff}');
        let options = ParseOptions { allow_comments: self.agent == Agent::Gemini, ..STRICT };
        CstRootNode::parse(text, &options).map_err(|error| {
            eyre!(
                "{} does not parse, so it was left alone ({error}); correct it",
                self.file.display()
            )
        })
    }

    fn program_in_extension(&self, text: &str) -> Result<Option<String>> {
        let is_ours = text.is_empty() || text.lines().next() == EXTENSION.lines().next();
        ensure!(
            is_ours,
            "{} is not the file that Patch Desk wrote, so it was left alone; move it",
            self.file.display()
        );
        let value = text
            .lines()
            .find_map(|line| line.strip_prefix(PROGRAM_IN_EXTENSION)?.strip_suffix(';'));
        Ok(value.and_then(|value| serde_json::from_str(value).ok()))
    }

    /// A file that is not there is empty.
    fn read(&self) -> Result<String> {
        match fs::read_to_string(&self.file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
            Err(error) => {
                bail!("{} cannot be read, so it was left alone ({error})", self.file.display())
            }
            Ok(text) => Ok(text),
        }
    }

    /// A link, as to a folder of dotfiles, stays a link, and the file keeps its permissions.
    fn write(&self, text: &str) -> Result<()> {
        let file = self.file.canonicalize().unwrap_or_else(|_| self.file.clone());
        let before = file.metadata().ok().map(|meta| meta.permissions());
        ensure!(
            !before.as_ref().is_some_and(|it| it.readonly()),
            "{} is read-only, so it was left alone",
            file.display()
        );
        let written = fs::create_dir_all(file.parent().unwrap_or(&file)).and_then(|()| {
            durable::replace(&file, |new| {
                before.map(|permissions| new.set_permissions(permissions)).transpose()?;
                new.write_all(text.as_bytes()).and_then(|()| new.sync_data())
            })
        });
        written.wrap_err_with(|| format!("cannot write {}", file.display()))
    }
}

/// JSON as the standard has it.
const STRICT: ParseOptions = ParseOptions {
    allow_comments: false,
    allow_loose_object_property_names: false,
    allow_trailing_commas: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// Puts back the byte order mark that `before` had.
fn with_mark_of(before: &str, after: String) -> String {
    if before.starts_with('\u{feff}') { format!("\u{feff}{after}") } else { after }
}

/// Each hook in this list, or in one of its groups, that runs Patch Desk, with the program.
fn ours(list: &CstArray) -> Vec<(CstObject, String)> {
    let program = |hook: &CstObject| {
        let command = hook.get("command").or_else(|| hook.get("bash"))?.value()?;
        match &shlex::split(&command.as_string_lit()?.decoded_value().ok()?)?[..] {
            [program, hook, run, ..] if hook == "hook" && run == "run" => {
                let is_this = crate::sandbox::binary().is_ok_and(|own| own == Path::new(program));
                (is_this || text::base_name(program).starts_with("patch-desk"))
                    .then(|| program.clone())
            }
            _ => None,
        }
    };
    let of_entry = |entry: CstObject| match entry.array_value("hooks") {
        Some(group) => ours(&group),
        None => Vec::from_iter(program(&entry).map(|program| (entry, program))),
    };
    list.elements().iter().filter_map(|entry| entry.as_object()).flat_map(of_entry).collect()
}

fn remove_ours(list: &CstArray) {
    for entry in list.elements().iter().filter_map(|entry| entry.as_object()) {
        let group = entry.array_value("hooks");
        if group.is_some_and(|group| {
            !group.elements().is_empty() && ours(&group).len() == group.elements().len()
        }) {
            entry.remove();
        }
    }
    ours(list).into_iter().for_each(|(hook, _)| hook.remove());
}
