//! The built-in rules: TOML files, embedded, and parsed on first use.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, OnceLock};

use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;

use super::call::Call;
use super::pattern::{Choice, Lists, Pattern};
use super::{Judgement, Risk};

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
    compiled: OnceLock<Option<Regex>>,
}

#[derive(Default)]
pub struct Rules {
    pub all: Vec<Rule>,
    pub wrappers: Vec<Wrapper>,
    /// What is wrong with the rule files. With any fault, every command asks.
    pub faults: Vec<String>,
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
    let list = get().lists.get(list);
    debug_assert!(list.is_some(), "no such list");
    list.is_some_and(|list| list.accepts(word))
}

pub fn expression(name: &str) -> Option<&'static Regex> {
    let Expression { source, compiled } = get().expressions.get(name)?;
    let build = || RegexBuilder::new(source).unicode(false).ignore_whitespace(true).build().ok();
    compiled.get_or_init(build).as_ref()
}

/// Whether the named expression matches somewhere in `text`.
pub fn found(name: &str, text: &str) -> bool {
    let regex = expression(name);
    debug_assert!(regex.is_some(), "the expression {name} is missing or invalid");
    regex.is_some_and(|regex| regex.is_match(text.as_bytes()))
}

impl Rules {
    fn load() -> Self {
        let (mut rules, mut lists) = (Self::default(), Lists::new());
        for (name, text) in TOPICS {
            match toml::from_str::<Topic>(text) {
                Ok(topic) => rules.add(topic, &mut lists),
                Err(error) => rules.faults.push(format!("{name}.toml: {error}")),
            }
        }
        for name in lists.keys() {
            let list = Choice::parse(&format!("@{name}"), &lists).unwrap_or_default();
            rules.lists.insert(name.clone(), list);
        }
        for (index, rule) in rules.all.iter().enumerate() {
            if rule.matches.is_empty() || rule.spares.is_empty() {
                rules.faults.push(format!("{}: it needs examples of both kinds", rule.id));
            }
            for line in rule.commands.replace("|\n", "|").lines() {
                let Some((programs, pattern)) = Pattern::parse(line, &lists) else {
                    rules.faults.push(format!("{}: bad pattern `{line}`", rule.id));
                    continue;
                };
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
        let rule = self.all.iter().find(|rule| rule.id == id).filter(|_| self.faults.is_empty());
        rule.map(Rule::judgement).unwrap_or_else(|| Judgement {
            risk: Risk::Ask,
            rule: "rules.broken".into(),
            reason: "The built-in command rules could not be read.".into(),
            understood: false,
        })
    }
}

impl Rule {
    pub fn judgement(&self) -> Judgement {
        let (rule, reason) = (self.id.clone(), self.reason.clone());
        Judgement { risk: self.risk, rule, reason, understood: !self.unclear }
    }
}
