//! Compiles the user's own allow, ask and deny patterns, and matches commands against them.

use color_eyre::eyre::{Result, WrapErr, bail, eyre};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use super::call::Call;
use super::{Judgement, Risk};
use crate::util::text::one_line;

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
    pub(super) fn restriction(&self, call: &Call) -> Option<Judgement> {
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

    pub(super) fn permission(&self, call: &Call) -> Option<Judgement> {
        self.allow.judge(Risk::Allow, "allow", &call.written())
    }
}

impl Patterns {
    fn new(kind: &str, written: &[String]) -> Result<Self> {
        let mut globs = GlobSetBuilder::new();
        for pattern in written {
            let words = pattern.split_whitespace().collect::<Vec<_>>().join(" ");
            if words.is_empty() {
                bail!("an {kind} pattern is empty: write one like `git push *`");
            }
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
