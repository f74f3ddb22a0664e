//! Judges a shell command line without running it, with no I/O and no environment.
//!
//! `syntax` and `expand` find each simple command, `line` and `wrappers` find the program
//! that it really runs, and the rules in `assets/rules/` say what that program's words mean.

mod call;
mod code;
mod expand;
mod files;
mod line;
mod network;
mod prose;
mod rules;
mod syntax;
#[cfg(test)]
mod tests;
mod wrappers;

use color_eyre::eyre::{Result, WrapErr, ensure, eyre};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use self::call::Call;
use crate::util::text::one_line;

pub use prose::{dangerous_request, recommended};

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

/// Glob patterns over one simple command's words, such as `git push *`.
///
/// An allow pattern only makes harmless a command that the built-in rules do not know.
#[derive(Clone, Default)]
pub struct UserRules {
    allow: Patterns,
    ask: Patterns,
    deny: Patterns,
}

#[derive(Clone, Default)]
struct Patterns {
    globs: GlobSet,
    written: Vec<String>,
}

impl UserRules {
    pub fn new(allow: &[String], ask: &[String], deny: &[String]) -> Result<Self> {
        Ok(Self {
            allow: Patterns::new("allow", allow)?,
            ask: Patterns::new("ask", ask)?,
            deny: Patterns::new("deny", deny)?,
        })
    }

    /// A restriction also matches without the program's folder and options, which hide nothing.
    fn restriction(&self, call: &Call) -> Option<Judgement> {
        let operands: Vec<&str> = call.operands().collect();
        let spellings = [
            call.written(),
            format!("{} {}", call.program, call.args.join(" ")),
            format!("{} {}", call.program, operands.join(" ")),
        ];
        [(Risk::Deny, "deny", &self.deny), (Risk::Ask, "ask", &self.ask)].into_iter().find_map(
            |(risk, kind, patterns)| spellings.iter().find_map(|s| patterns.judge(risk, kind, s)),
        )
    }

    fn permission(&self, call: &Call) -> Option<Judgement> {
        self.allow.judge(Risk::Allow, "allow", &call.written())
    }
}

impl Patterns {
    fn new(kind: &str, written: &[String]) -> Result<Self> {
        let mut globs = GlobSetBuilder::new();
        for pattern in written {
            let words = pattern.split_whitespace().collect::<Vec<_>>().join(" ");
            ensure!(!words.is_empty(), "an {kind} pattern is empty: write one like `git push *`");
            globs.add(GlobBuilder::new(&words).build().map_err(|error| {
                let (pattern, cause) = (one_line(pattern, 80), error.kind());
                eyre!("the {kind} pattern `{pattern}` is not a valid glob: {cause}")
            })?);
        }
        let globs = globs.build().wrap_err_with(|| format!("the {kind} patterns"))?;
        Ok(Self { globs, written: written.to_vec() })
    }

    fn judge(&self, risk: Risk, kind: &str, command: &str) -> Option<Judgement> {
        // The added space lets `git push *` match a bare `git push`.
        let command = command.trim_end();
        let mut found = self.globs.matches(command);
        found.extend(self.globs.matches(format!("{command} ")));
        let pattern = one_line(self.written.get(*found.first()?)?, 80);
        let reason = format!("Your {kind} rule `{pattern}` matches it.");
        Some(Judgement { risk, rule: format!("user.{kind}"), reason, understood: true })
    }
}
