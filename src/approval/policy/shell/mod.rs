//! Judges a shell command line without running it, with no I/O and no environment.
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
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Risk {
    Allow,
    Ask,
    Deny,
}

/// What one rule says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Judgement {
    pub risk: Risk,
    /// The rule's stable id.
    pub rule: String,
    /// One plain sentence.
    pub reason: String,
    /// False when it asks only because it cannot tell what the command does.
    pub understood: bool,
}

/// What a whole line comes to.
pub struct Classified {
    pub risk: Risk,
    /// The rule that decided.
    pub rule: String,
    /// The deciding rule's reason, and then that of all else on the line that is as risky.
    pub reason: String,
    /// The rule behind each of those reasons.
    pub rules: Vec<String>,
}

/// The strictest command on the line decides.
pub fn classify(command: &str, user: &UserRules) -> Classified {
    let (first, mut others) = strictest(command, user);
    others.retain(|other| other.risk == first.risk && other.risk > Risk::Allow);
    let (risk, rule) = (first.risk, first.rule.clone());
    let (rules, reasons): (Vec<String>, Vec<String>) =
        [first].into_iter().chain(others).map(|judged| (judged.rule, judged.reason)).unzip();
    Classified { risk, rule, reason: reasons.join(" "), rules }
}

/// The judgement that decides, and the others. Among equals the first comes first, but a known
/// danger says more than a doubt does.
fn strictest(command: &str, user: &UserRules) -> (Judgement, Vec<Judgement>) {
    let mut findings = line::findings(command, user);
    findings.sort_by_key(|found| std::cmp::Reverse((found.risk, found.understood)));
    let mut findings = findings.into_iter();
    let first = findings.next().unwrap_or_else(|| rules::get().judgement("shell.nothing"));
    (first, findings.collect())
}
