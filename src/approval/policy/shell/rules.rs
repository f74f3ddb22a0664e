//! Loads the built-in rules from the embedded TOML files when they are first used, and matches
//! commands against their patterns, which `docs/reference/shell-commands.md` describes.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, OnceLock};

use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;

use super::call::Call;
use super::{Judgement, Risk};
use crate::util::pattern::valid;

macro_rules! topics {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../../../assets/rules/", $name, ".toml")))),*]
    };
}

const TOPICS: &[(&str, &str)] = &topics!(
    "shell",
    "wrappers",
    "files",
    "credentials",
    "git",
    "packages",
    "infrastructure",
    "databases",
    "system",
    "network",
    "code",
    "tasks",
    "everyday",
    "prose"
);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Topic {
    lists: Lists,
    /// For each program, the options that take a value.
    options: HashMap<String, String>,
    expressions: HashMap<String, String>,
    wrapper: Vec<Wrapper>,
    rule: Vec<Rule>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub id: String,
    pub risk: Risk,
    pub reason: String,
    /// It asks for want of knowledge, not because of a known danger.
    #[serde(default)]
    unclear: bool,
    /// The command changes nothing, whatever other patterns say.
    #[serde(default)]
    pub overrides: bool,
    /// One pattern a line. A rule with none is raised by the code, by its id.
    #[serde(default)]
    commands: String,
    pub matches: Vec<String>,
    pub spares: Vec<String>,
}

/// A program that runs the command in its arguments.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Wrapper {
    /// The words that start it, such as `uv run`.
    pub starts: Vec<String>,
    /// Its options that take a value.
    pub options: String,
    /// Its options whose value is a shell script.
    pub scripts: String,
    /// How many operands come before the command.
    pub skip: usize,
    /// It joins the command's words and hands them to a shell.
    pub joins: bool,
    /// A command that the rules do not know is one of the project's own.
    pub tasks: bool,
    /// The command runs on another machine.
    pub remote: bool,
}

#[derive(Default)]
pub struct Rules {
    pub all: Vec<Rule>,
    pub wrappers: Vec<Wrapper>,
    by_program: HashMap<String, Vec<(usize, Arc<Pattern>)>>,
    lists: HashMap<String, Choice>,
    options: HashMap<String, String>,
    /// The source of each regular expression, which is compiled when it is first needed.
    expressions: HashMap<String, (String, OnceLock<Regex>)>,
}

pub fn get() -> &'static Rules {
    static RULES: LazyLock<Rules> = LazyLock::new(Rules::load);
    &RULES
}

/// Whether `word` matches an entry of the named list.
pub fn listed(list: &str, word: &str) -> bool {
    get().lists[list].accepts(word)
}

/// The entries of the named list.
pub fn list(name: &str) -> impl Iterator<Item = &'static str> {
    get().lists[name].0.iter().map(String::as_str)
}

pub fn expression(name: &str) -> &'static Regex {
    let (source, compiled) = &get().expressions[name];
    let build = || RegexBuilder::new(source).unicode(false).ignore_whitespace(true).build();
    compiled.get_or_init(|| valid(build()))
}

/// Whether the named expression matches somewhere in `text`.
pub fn found(name: &str, text: &str) -> bool {
    expression(name).is_match(text.as_bytes())
}

impl Rules {
    fn load() -> Self {
        let (mut rules, mut lists) = (Self::default(), Lists::new());
        for (name, text) in TOPICS {
            let topic: Topic = valid(toml::from_str(text).map_err(|error| (name, error)));
            lists.extend(topic.lists);
            for (programs, options) in topic.options {
                rules
                    .options
                    .extend(programs.split(' ').map(|name| (name.into(), options.clone())));
            }
            for (name, source) in topic.expressions {
                rules.expressions.insert(name, (source, OnceLock::new()));
            }
            rules.wrappers.extend(topic.wrapper);
            rules.all.extend(topic.rule);
        }
        for name in lists.keys() {
            let list = valid(Choice::parse(&format!("@{name}"), &lists).ok_or(name));
            rules.lists.insert(name.clone(), list);
        }
        for (index, rule) in rules.all.iter().enumerate() {
            let has_examples = !rule.matches.is_empty() && !rule.spares.is_empty();
            assert!(has_examples, "the rule {} needs examples of both kinds", rule.id);
            for line in rule.commands.replace("|\n", "|").lines() {
                let (programs, pattern) = valid(Pattern::parse(line, &lists).ok_or(line));
                let pattern = Arc::new(pattern);
                for program in programs.0 {
                    rules.by_program.entry(program).or_default().push((index, pattern.clone()));
                }
            }
        }
        rules
    }

    pub fn knows(&self, program: &str) -> bool {
        self.by_program.contains_key(program)
    }

    pub fn takes_value(&self, program: &str, option: &str) -> bool {
        self.options.get(program).is_some_and(|all| all.split_whitespace().any(|o| o == option))
    }

    pub fn matching(&self, call: &Call) -> Vec<&Rule> {
        let patterns = self.by_program.get(&call.program).into_iter().flatten();
        patterns.filter(|(_, p)| p.matches(call)).filter_map(|(i, _)| self.all.get(*i)).collect()
    }

    pub fn judgement(&self, id: &str) -> Judgement {
        valid(self.all.iter().find(|rule| rule.id == id).ok_or(id)).judgement()
    }
}

impl Rule {
    pub fn judgement(&self) -> Judgement {
        let (rule, reason) = (self.id.clone(), self.reason.clone());
        Judgement { risk: self.risk, rule, reason, understood: !self.unclear }
    }
}

/// Named lists of words, separated by white space.
type Lists = HashMap<String, String>;

/// Alternatives, written `a|b*|@list`.
struct Choice(Vec<String>);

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
struct Pattern {
    steps: Vec<Step>,
    present: Vec<Choice>,
    absent: Vec<Choice>,
}

impl Choice {
    fn parse(text: &str, lists: &Lists) -> Option<Self> {
        let mut words = Vec::new();
        for word in text.split('|') {
            match word.strip_prefix('@') {
                Some(name) => words.extend(lists.get(name)?.split_whitespace().map(String::from)),
                None => words.push(word.into()),
            }
        }
        Some(Self(words))
    }

    fn accepts(&self, word: &str) -> bool {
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
    fn parse(line: &str, lists: &Lists) -> Option<(Choice, Self)> {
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

    fn matches(&self, call: &Call) -> bool {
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
