//! What a patch added to tests, which is where an assertion that left its place may have gone.

use std::collections::{HashMap, HashSet};

use super::assertion::Assertion;
use super::file::{Bag, Changed};
use super::home::Home;
use super::literal::{is_trivial, value};
use super::outline::Role;

pub struct Added<'h> {
    signatures: Bag<&'h str>,
    /// Of the assertions in new tests and helpers.
    shapes: Bag<Vec<&'h str>>,
    /// The literals on the lines that are new.
    values: HashSet<String>,
    /// The new lines of comments, without their markers.
    comments: HashSet<&'h str>,
    /// How many new tests assert nothing; one may be an old one, renamed.
    silent_tests: usize,
}

impl<'h> Added<'h> {
    /// `gained` is what old tests gained, and `fresh` the tests and helpers that are new.
    pub fn new(
        files: &'h [Changed<'h>],
        gained: impl Iterator<Item = &'h Assertion>,
        fresh: &[&'h Home<'h>],
    ) -> Self {
        let mut uses: HashMap<&str, usize> = HashMap::new();
        let (mut values, mut comments) = (HashSet::new(), HashSet::new());
        for Changed { old, new } in files.iter().filter(|it| it.new.test_tokens().next().is_some())
        {
            let mut known: Bag<&str> = old.code.text.lines().map(str::trim).collect();
            let lines: Vec<bool> =
                new.code.text.lines().map(|it| !known.take(&it.trim())).collect();
            let is_new = |line: u32| lines.get(line as usize - 1) == Some(&true);
            for at in new.test_tokens() {
                *uses.entry(new.code.at(at)).or_default() += 1;
                if is_new(new.code.line(at)) {
                    values.extend(value(&new.code, at));
                }
            }
            let lines = new
                .code
                .comments
                .iter()
                .filter(|it| is_new(it.line))
                .flat_map(|it| it.text.lines());
            comments.extend(lines.map(|line| line.trim().trim_start_matches(['#', '/', '*', ' '])));
        }
        let is_run = |home: &&&Home<'_>| {
            let is_function = home.unit.is_some_and(|unit| unit.role == Role::Function);
            !is_function || uses.get(home.name()) > Some(&1)
        };
        let in_fresh = || fresh.iter().filter(is_run).flat_map(|home| &home.assertions);
        let all = in_fresh().chain(gained).filter(|it| it.can_fail());
        Self {
            signatures: all.map(|it| it.signature.as_str()).collect(),
            shapes: in_fresh().filter(|it| it.can_fail()).map(Assertion::shape).collect(),
            values,
            comments,
            silent_tests: fresh
                .iter()
                .filter(|it| it.is_test() && it.assertions.is_empty())
                .count(),
        }
    }

    /// Whether the same assertion was added. Each added one answers for one that was lost.
    pub fn take(&mut self, assertion: &'h Assertion) -> bool {
        self.signatures.take(&assertion.signature.as_str())
    }

    pub fn has_comment(&self, line: &str) -> bool {
        self.comments.contains(line)
    }

    pub fn has_values_of(&self, assertion: &Assertion) -> bool {
        let mut telling = assertion.values.iter().filter(|it| !is_trivial(it)).peekable();
        telling.peek().is_some() && telling.all(|value| self.values.contains(value))
    }

    /// Whether a test that is gone lives on under another name, or as rows of a table.
    pub fn replaces(&mut self, test: &'h Home<'h>) -> bool {
        let (name, span) = test.unit.map_or((0, 0..0), |it| (it.named_at, it.span.clone()));
        let inputs = span.take(2000).filter(|&at| at != name);
        let mut inputs = inputs.filter_map(|at| value(&test.version.code, at));
        let kept_inputs = inputs.all(|it| is_trivial(&it) || self.values.contains(&it));
        if test.assertions.is_empty() {
            let renamed = kept_inputs && self.silent_tests > 0;
            self.silent_tests -= usize::from(renamed);
            return renamed;
        }
        test.assertions.iter().all(|lost| {
            let moved = self.take(lost) || self.shapes.take(&lost.shape());
            // Two tests can share `assert result == expected` and nothing else.
            moved && (kept_inputs || !lost.values.is_empty())
                || kept_inputs && self.has_values_of(lost)
        })
    }
}
