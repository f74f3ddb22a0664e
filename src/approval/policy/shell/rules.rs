//! Loads the built-in rules from the embedded TOML files, when they are first used.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, OnceLock};

use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;

use super::call::Call;
use super::pattern::{Choice, Lists, Pattern};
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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Topic {
    #[serde(default)]
    lists: Lists,
    /// For each program, the options that take a value.
    #[serde(default)]
    options: HashMap<String, String>,
    #[serde(default)]
    expressions: HashMap<String, String>,
    #[serde(default)]
    wrapper: Vec<Wrapper>,
    #[serde(default)]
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

/// A regular expression, compiled when it is first needed.
struct Expression {
    source: String,
    compiled: OnceLock<Regex>,
}

#[derive(Default)]
pub struct Rules {
    pub all: Vec<Rule>,
    pub wrappers: Vec<Wrapper>,
    by_program: HashMap<String, Vec<(usize, Arc<Pattern>)>>,
    lists: HashMap<String, Choice>,
    options: HashMap<String, String>,
    expressions: HashMap<String, Expression>,
}

pub fn get() -> &'static Rules {
    static RULES: LazyLock<Rules> = LazyLock::new(Rules::load);
    &RULES
}

/// Whether `word` matches an entry of the named list.
pub fn listed(list: &str, word: &str) -> bool {
    get().lists[list].accepts(word)
}

pub fn expression(name: &str) -> &'static Regex {
    let Expression { source, compiled } = &get().expressions[name];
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
            rules.add(valid(toml::from_str(text).map_err(|error| (name, error))), &mut lists);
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
                for program in programs.into_words() {
                    rules.by_program.entry(program).or_default().push((index, pattern.clone()));
                }
            }
        }
        rules
    }

    fn add(&mut self, topic: Topic, lists: &mut Lists) {
        lists.extend(topic.lists);
        for (programs, options) in topic.options {
            self.options.extend(programs.split(' ').map(|name| (name.into(), options.clone())));
        }
        for (name, source) in topic.expressions {
            self.expressions.insert(name, Expression { source, compiled: OnceLock::new() });
        }
        self.wrappers.extend(topic.wrapper);
        self.all.extend(topic.rule);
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
