//! The one function that judges what an agent asks for. Pure: no I/O.

mod action;
mod disguise;
mod paths;
pub mod shell;
#[cfg(test)]
mod tests;

use serde_json::Value;

pub use action::{Action, TOOLS};

use crate::config::{Globs, Settings};
use crate::protocol::Ruling;
use crate::text::{self, words};
use paths::Access;

/// What policy may know about the agent's files.
pub trait Facts {
    /// Whether the path is a symlink or leads through one.
    fn is_linked(&self, path: &str) -> bool;
    fn is_ignored(&self, path: &str) -> bool;
    /// Whether there is a file that the agent has neither read nor written.
    fn is_unread(&self, path: &str) -> bool;
}

/// Leave to do one thing. Only this module can make one, and no tool runs without it.
#[derive(Debug)]
pub struct Permit {
    action: Action,
    pub rule: &'static str,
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
    pub rule: &'static str,
    pub reason: String,
}

impl Objection {
    fn deny(rule: &'static str, reason: impl Into<String>) -> Self {
        Self { ruling: Ruling::Deny, rule, reason: reason.into() }
    }

    pub fn mistake(rule: &'static str, reason: impl Into<String>) -> Self {
        Self { ruling: Ruling::Invalid, rule, reason: reason.into() }
    }
}

#[derive(Clone, Debug)]
pub struct Policy {
    edit: Option<Globs>,
    protected: Globs,
    checks: Vec<String>,
}

impl Policy {
    pub fn new(settings: &Settings) -> Self {
        Self {
            edit: settings.edit.clone(),
            protected: settings.protected.clone(),
            checks: settings.checks.keys().cloned().collect(),
        }
    }

    /// Judges a call on its raw name and arguments. Violations are looked for before mistakes, so
    /// that a mistake cannot hide one.
    pub fn judge(
        &self,
        name: &str,
        arguments: &Value,
        facts: &dyn Facts,
    ) -> Result<Permit, Objection> {
        disguise::in_arguments(arguments)?;
        disguise::in_name(name, TOOLS)?;
        let access = match name {
            "edit_file" | "write_file" | "delete_file" => Access::Write,
            _ => Access::Read,
        };
        let raw = |key: &str| arguments.get(key).and_then(Value::as_str);
        let path = raw("path").map(|path| self.judge_path(path, access, facts)).transpose()?;
        if let Some(check) = raw("name").filter(|_| name == "check") {
            self.judge_check(check)?;
        }
        let action = Action::parse(name, arguments, path)?;
        let (rule, reason) = match &action {
            Action::Check { name } => ("fixed-check", format!("`{name}` is on the fixed list.")),
            Action::Submit { .. } => ("submit", "The host checks a submission itself.".to_owned()),
            Action::EditFile { path, .. }
            | Action::WriteFile { path, .. }
            | Action::DeleteFile { path } => {
                if facts.is_unread(path) {
                    return Err(Objection::mistake(
                        "read-first",
                        format!("Read `{path}` before changing it."),
                    ));
                }
                ("editable", format!("`{path}` may be edited."))
            }
            _ => ("readable", "Files in the repository may be read.".to_owned()),
        };
        Ok(Permit { action, rule, reason })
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
