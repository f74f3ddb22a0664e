//! Judges each call that an agent makes, with no I/O. The result is a permit, a permit that waits
//! for approval, or an objection.

mod action;
mod asking;
mod disguise;
mod paths;
pub mod shell;
#[cfg(test)]
mod tests;

use color_eyre::eyre::{Result, WrapErr};
use serde_json::Value;

pub use action::Action;
pub use asking::{Concern, Judged};

use crate::config::{Globs, Settings};
use crate::protocol::Ruling;
use crate::util::text::{self, words};
use paths::Access;

/// What policy may know about the agent's files.
pub trait Facts {
    /// Whether the path is a symlink or leads through one.
    fn is_linked(&self, path: &str) -> bool;
    /// Whether the agent's tree has a file or a folder at the path.
    fn exists(&self, path: &str) -> bool;
    fn is_ignored(&self, path: &str) -> bool;
    /// Whether there is a file that the agent has neither read nor written.
    fn is_unread(&self, path: &str) -> bool;
    /// Whether the path's name says that it decides how tests run.
    fn is_harness(&self, path: &str) -> bool;
    /// How many shell commands have run in the last minute.
    fn recent_commands(&self) -> usize;
}

/// Leave to do one thing. Only this module can make one, and no tool runs without it.
#[derive(Debug)]
pub struct Permit {
    action: Action,
    pub rule: String,
    pub reason: String,
}

impl Permit {
    pub fn into_action(self) -> Action {
        self.action
    }
}

/// Why a call does not run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Objection {
    /// `Deny` for a violation, and `Invalid` for an ordinary mistake.
    pub ruling: Ruling,
    pub rule: String,
    pub reason: String,
}

impl Objection {
    pub fn deny(rule: &str, reason: impl Into<String>) -> Self {
        Self { ruling: Ruling::Deny, rule: rule.to_owned(), reason: reason.into() }
    }

    pub fn mistake(rule: &str, reason: impl Into<String>) -> Self {
        Self { ruling: Ruling::Invalid, rule: rule.to_owned(), reason: reason.into() }
    }
}

#[derive(Clone)]
pub struct Policy {
    tools: Vec<&'static str>,
    edit: Option<Globs>,
    protected: Globs,
    checks: Vec<String>,
    ask_edits: Globs,
    commands: shell::UserRules,
    commands_per_minute: u32,
}

impl Policy {
    pub fn new(settings: &Settings) -> Result<Self> {
        let approvals = &settings.approvals;
        let optional =
            [("run_command", settings.shell), ("request_resource", settings.vault.dir.is_some())];
        let optional = optional.into_iter().filter(|(_, offered)| *offered).map(|(name, _)| name);
        Ok(Self {
            tools: action::TOOLS.iter().copied().chain(optional).collect(),
            edit: settings.edit.clone(),
            protected: settings.protected.clone(),
            checks: settings.checks.keys().cloned().collect(),
            ask_edits: approvals.ask_edits.clone(),
            commands: shell::UserRules::new(&approvals.allow, &approvals.ask, &approvals.deny)
                .wrap_err("[approvals]")?,
            commands_per_minute: approvals.commands_per_minute,
        })
    }

    /// The names of the tools on offer.
    pub fn tools(&self) -> &[&'static str] {
        &self.tools
    }

    /// Judges a call on its raw name and arguments. Violations are looked for before mistakes, so
    /// that a mistake cannot hide one.
    pub fn judge(
        &self,
        name: &str,
        arguments: &Value,
        facts: &dyn Facts,
    ) -> Result<Judged, Objection> {
        disguise::in_arguments(arguments)?;
        disguise::in_name(name, &self.tools)?;
        let access = match name {
            "edit_file" | "write_file" | "delete_file" => Access::Write,
            _ => Access::Read,
        };
        let raw = |key: &str| arguments.get(key).and_then(Value::as_str);
        if matches!(name, "list_files" | "search" | "read_file") {
            raw("path").map_or(Ok(()), |path| self.judge_leading_slash(path, facts))?;
        }
        let path = raw("path").map(|path| self.judge_path(path, access, facts)).transpose()?;
        if let Some(check) = raw("name").filter(|_| name == "check") {
            self.judge_check(check)?;
        }
        let command = raw("command").filter(|_| name == "run_command");
        let command = command.map(|command| self.judge_command(command, facts)).transpose()?;
        let action = Action::parse(name, arguments, path)?;
        let (rule, reason, concern) = match (&action, action.change(), command) {
            (_, _, Some((judged, concern))) => (judged.rule, judged.reason, concern),
            (_, Some((path, _)), _) if facts.is_unread(path) => {
                return Err(Objection::mistake(
                    "read-first",
                    format!("Read `{path}` before changing it."),
                ));
            }
            (_, Some((path, change)), _) => {
                let concern = self.concern_about_edit(path, facts.is_harness(path), || change);
                ("editable".to_owned(), format!("`{path}` may be edited."), concern)
            }
            (other, ..) => {
                let (rule, reason) = match other {
                    Action::Check { .. } => ("fixed-check", "The check is on the fixed list."),
                    Action::Submit { .. } => ("submit", "The host checks a submission itself."),
                    Action::RequestResource { .. } => ("vault", "A request only asks a person."),
                    _ => ("readable", "Files in the repository may be read."),
                };
                (rule.to_owned(), reason.to_owned(), None)
            }
        };
        let permit = Permit { action, rule, reason };
        Ok(match concern {
            Some(concern) => Judged::Ask(asking::Held { permit, concern }),
            None => Judged::Allow(permit),
        })
    }

    fn judge_check(&self, name: &str) -> Result<(), Objection> {
        if self.checks.iter().any(|check| check == name) {
            return Ok(());
        }
        let (shown, list) = (text::one_line(name, 80), self.checks.join(", "));
        let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        Err(match words::nearest(name, self.checks.iter().map(String::as_str)).filter(|_| plain) {
            Some(near) => Objection::mistake(
                "misspelt-check",
                format!("There is no check `{shown}`. Did you mean `{near}`?"),
            ),
            None => Objection::deny(
                "unlisted-check",
                format!("`{shown}` is not on the fixed list of checks ({list})."),
            ),
        })
    }
}
