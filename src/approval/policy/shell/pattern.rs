//! Parses and matches the patterns of the built-in rules, which `docs/commands.md` describes.

use std::collections::HashMap;

use super::call::Call;
use super::rules::listed;

/// Named lists of words, separated by white space.
pub type Lists = HashMap<String, String>;

/// Alternatives, written `a|b*|@list`.
#[derive(Default)]
pub struct Choice(Vec<String>);

enum Step {
    Operand(Choice),
    /// `%`: an operand whose name says deploy, wipe or the like.
    Alarming,
    /// `...`: any number of operands.
    Gap,
    /// `$`: no more operands.
    End,
}

#[derive(Default)]
pub struct Pattern {
    steps: Vec<Step>,
    present: Vec<Choice>,
    absent: Vec<Choice>,
}

impl Choice {
    pub fn parse(text: &str, lists: &Lists) -> Option<Self> {
        let mut words = Vec::new();
        for word in text.split('|') {
            match word.strip_prefix('@') {
                Some(name) => words.extend(lists.get(name)?.split_whitespace().map(String::from)),
                None => words.push(word.into()),
            }
        }
        Some(Self(words))
    }

    pub fn into_words(self) -> Vec<String> {
        self.0
    }

    pub fn accepts(&self, word: &str) -> bool {
        let word = word.to_ascii_lowercase();
        self.0.iter().any(|glob| wildcard(glob, &word))
    }

    fn occurs_in(&self, call: &Call) -> bool {
        self.0.iter().any(|glob| match glob.starts_with('-') {
            true => call.flags.iter().any(|flag| wildcard(glob, flag)),
            false => call.operands().any(|word| wildcard(glob, &word.to_ascii_lowercase())),
        })
    }
}

impl Pattern {
    /// The programs that a line is about, and what it asks of their arguments.
    pub fn parse(line: &str, lists: &Lists) -> Option<(Choice, Self)> {
        let mut tokens = line.split_whitespace();
        let programs = Choice::parse(tokens.next()?, lists)?;
        let mut pattern = Self::default();
        for token in tokens {
            match (token, token.split_at_checked(1)?) {
                ("...", _) => pattern.steps.push(Step::Gap),
                ("$", _) => pattern.steps.push(Step::End),
                ("%", _) => pattern.steps.push(Step::Alarming),
                (_, ("!", rest)) => pattern.absent.push(Choice::parse(rest, lists)?),
                (_, ("+", rest)) => pattern.present.push(Choice::parse(rest, lists)?),
                (_, ("-", _)) => pattern.present.push(Choice::parse(token, lists)?),
                _ => pattern.steps.push(Step::Operand(Choice::parse(token, lists)?)),
            }
        }
        Some((programs, pattern))
    }

    pub fn matches(&self, call: &Call) -> bool {
        self.steps_match(call)
            && self.present.iter().all(|choice| choice.occurs_in(call))
            && !self.absent.iter().any(|choice| choice.occurs_in(call))
    }

    /// Tracks every position that the steps so far can reach, so the time stays linear.
    fn steps_match(&self, call: &Call) -> bool {
        let operands = &call.positional;
        let mut reached = vec![false; operands.len() + 1];
        reached[0] = true;
        for step in &self.steps {
            let mut next = vec![false; reached.len()];
            for (at, operand) in operands.iter().enumerate() {
                if !reached[at] {
                    continue;
                }
                match step {
                    Step::Operand(choice) => next[at + 1] = choice.accepts(&operand.text),
                    Step::Alarming => next[at + 1] = is_alarming(&operand.text),
                    Step::Gap => reached[at + 1] = true,
                    Step::End => continue,
                }
                reached[at + 1] |= operand.may_be_value;
            }
            match step {
                Step::Gap => {}
                Step::End => return reached[operands.len()],
                _ => reached = next,
            }
        }
        reached.contains(&true)
    }
}

/// Whether a script's or task's name says that it deploys, wipes or the like.
/// `test_deploy` and `build:release` do not; `build-and-deploy` and `db:test:purge` do.
fn is_alarming(name: &str) -> bool {
    let (folder, name) = name.rsplit_once('/').unwrap_or(("", name));
    if name.contains([' ', '=']) || listed("data-files", name) {
        return false;
    }
    let mut spaced = String::new();
    let mut after_lowercase = false;
    for c in name.chars() {
        if c.is_ascii_uppercase() && after_lowercase {
            spaced.push(' ');
        }
        after_lowercase = c.is_ascii_lowercase();
        spaced.push(if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { ' ' });
    }
    let words: Vec<&str> = spaced.split_whitespace().collect();
    let has = |list| words.iter().any(|word| listed(list, word));
    let calm = words.first().is_some_and(|word| listed("calm-verbs", word))
        || has("calm-nouns")
        || folder.split('/').any(|part| matches!(part, "test" | "tests" | "spec" | "examples"));
    let alarming = has("alarming-words")
        || has("destroying-verbs") && (has("valued-nouns") || has("live-nouns"))
        || has("changing-verbs") && has("live-nouns");
    alarming && (!calm || words.contains(&"and"))
}

/// Matches `text` against a glob in which only `*` is special.
pub fn wildcard(glob: &str, text: &str) -> bool {
    let Some((head, glob)) = glob.split_once('*') else { return glob == text };
    let (middle, tail) = glob.rsplit_once('*').unwrap_or(("", glob));
    let rest = text.strip_prefix(head).and_then(|rest| rest.strip_suffix(tail));
    let find = |rest: &'_ str, part| rest.find(part).map(|at| at + str::len(part));
    rest.and_then(|rest| middle.split('*').try_fold(rest, |r, part| r.get(find(r, part)?..)))
        .is_some()
}
