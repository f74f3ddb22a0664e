//! Judges a shell command line without running it. Pure: no I/O and no environment.
//!
//! `syntax` and `expand` find each simple command, `command` and `wrappers` find the program
//! that it really runs, and the rules in `assets/rules/` say what that program's words mean.

mod call;
mod code;
mod command;
mod database;
mod expand;
mod files;
mod line;
mod network;
mod paths;
mod pattern;
mod prose;
mod rules;
mod syntax;
#[cfg(test)]
mod tests;
mod user;
mod wrappers;

pub use prose::{dangerous_request, recommended};
pub use user::UserRules;

/// Ordered so that the strictest is the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Risk {
    Allow,
    Ask,
    Deny,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Judgement {
    pub risk: Risk,
    /// The stable id of the rule that decided.
    pub rule: String,
    /// One plain sentence.
    pub reason: String,
    /// False when it asks only because it cannot tell what the command does.
    pub understood: bool,
    /// Every rule that stops something on the line, from [`classify`].
    pub rules: Vec<String>,
}

/// The strictest judgement of any command on the line.
pub fn classify(command: &str, user: &UserRules) -> Judgement {
    // Among equals the first wins, but a known danger says more than a doubt does.
    let findings = line::findings(command, user);
    let stopping = findings.iter().filter(|found| found.risk > Risk::Allow);
    let stopping = stopping.map(|found| found.rule.clone()).collect();
    let strictest = findings.into_iter().rev().max_by_key(|found| (found.risk, found.understood));
    Judgement {
        rules: stopping,
        ..strictest.unwrap_or_else(|| rules::get().judgement("shell.nothing"))
    }
}
