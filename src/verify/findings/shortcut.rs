//! Places where source answers a literal with a literal.

use std::collections::HashMap;
use std::ops::Range;

use super::file::Version;
use super::flow;
use super::literal::value;
use super::outline::{REACH, backwards, statement_end};
use crate::change::classify::lex::{Code, Kind, Lang};
use crate::change::classify::names::listed;

/// Modules whose constructors make a value from literals.
const MODULES: &str = "datetime dt date decimal fractions pathlib collections np time big math";

/// `if text == "a" { return 1 }`, or the entry `"a": 1`.
pub struct Shortcut {
    pub at: usize,
    pub inputs: Vec<String>,
    pub answers: Vec<String>,
    /// The function and the variable that are compared, or where the table or `match` starts.
    pub family: Family,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Family {
    Subject(String, String),
    Table(usize),
}

/// Reads literals, and sees through a name that is given one value only.
pub struct Literals<'v> {
    code: &'v Code<'v>,
    constants: HashMap<&'v str, Option<Range<usize>>>,
}

impl<'v> Literals<'v> {
    pub fn new(code: &'v Code<'v>) -> Self {
        let mut constants = HashMap::new();
        for at in (1..code.tokens.len()).filter(|&at| matches!(code.at(at), "=" | ":=")) {
            let declared = backwards(code, at).take(8).find(|&at| code.starts_line(at));
            let Some(start) = declared else { continue };
            let keywords = ["const", "let", "var", "static", "pub", "export", "mut", "final"];
            let Some(name) = (start..at).find(|&at| !keywords.contains(&code.at(at))) else {
                continue;
            };
            let given = at + 1..statement_end(code, at).min(at + REACH);
            let is_literal = given.clone().all(|at| {
                let calls = code.at(at + 1) == "(" && !code.at(at).starts_with(char::is_uppercase);
                !code.is(at, Kind::Word) || !calls && code.at(at + 1) != "."
            });
            let once = !constants.contains_key(code.at(name));
            constants.insert(code.at(name), (is_literal && once).then_some(given));
        }
        Self { code, constants }
    }

    pub fn at(&self, at: usize) -> Vec<String> {
        match self.constants.get(self.code.at(at)) {
            Some(Some(given)) if self.code.before(at, 1) != "." && given.start != at + 2 => {
                super::literal::values(self.code, given.clone())
            }
            _ => value(self.code, at).into_iter().collect(),
        }
    }

    fn within(&self, range: Range<usize>) -> Vec<String> {
        range.take(2 * REACH).flat_map(|at| self.at(at)).collect()
    }

    /// The literals of `range`, if it has no variable in it.
    fn only(&self, range: Range<usize>) -> Vec<String> {
        let code = self.code;
        let is_fixed = |at: usize| {
            let builds = matches!(code.at(at + 1), "(" | "!" | ":" | "::" | "=" | "{")
                || code.at(at).starts_with(char::is_uppercase)
                || matches!(code.at(at), "new" | "int" | "string")
                || code.at(at + 1) == "." && listed(MODULES, code.at(at));
            !code.is(at, Kind::Word) || builds || !self.at(at).is_empty()
        };
        if range.clone().take(2 * REACH).all(is_fixed) { self.within(range) } else { Vec::new() }
    }
}

pub fn shortcuts(version: &Version<'_>) -> Vec<Shortcut> {
    let Version { code, outline, .. } = version;
    let literals = Literals::new(code);
    let mut found = Vec::new();
    let mut branch = |test: Range<usize>, answer: Range<usize>| {
        let at = test.start;
        let echoes = (answer.len() == 1).then(|| format!("{} ", code.at(answer.start)));
        let answers = literals.only(answer);
        let test = test.start..test.end.min(test.start + 4 * REACH);
        let or = if code.lang == Lang::Python { "or" } else { "||" };
        for choice in code.split(test, or).into_iter().filter(|_| !version.in_tests(at)) {
            let (subject, inputs) = compared(&literals, flow::unwrapped(code, choice));
            let echoes = echoes.as_ref() == Some(&subject);
            let family = Family::Subject(outline.home_name(at).to_owned(), subject);
            for inputs in inputs {
                let answers = if echoes { inputs.clone() } else { answers.clone() };
                found.push(Shortcut { at, inputs, answers, family: family.clone() });
            }
        }
    };
    for block in &outline.blocks {
        if let Some(test) = flow::condition(code, block) {
            branch(test, answer(code, block.body.clone()));
        }
    }
    for at in 0..code.tokens.len() {
        if let Some((test, answer)) = inline_branch(code, at) {
            branch(test, answer);
        }
    }
    let entries = (0..code.tokens.len()).filter(|&at| !version.in_tests(at));
    found.extend(entries.filter_map(|at| entry(version, &literals, at)));
    found
}

/// What a block returns or assigns first, or else its first statement.
fn answer(code: &Code<'_>, body: Range<usize>) -> Range<usize> {
    let find = |mark: &str| code.level(body.clone()).take(REACH).find(|&at| code.at(at) == mark);
    let start = find("return").or_else(|| find("=")).map_or(body.start, |at| at + 1);
    start..statement_end(code, start).min(body.end)
}

/// `if (test) return x;`, `test ? x : y`, Python's `x if test else y` and Ruby's `x if test`.
fn inline_branch(code: &Code<'_>, at: usize) -> Option<(Range<usize>, Range<usize>)> {
    let start = || {
        let mut before = backwards(code, at)
            .take_while(|&at| !matches!(code.at(at), "return" | "=" | "=>" | "," | ";" | ":"));
        let mut start = at;
        before.find(|&at| {
            start = at;
            code.starts_line(at)
        });
        start
    };
    let until = |mark: &str| {
        let end = statement_end(code, at);
        at + 1..code.level(at..end).find(|&at| code.at(at) == mark).unwrap_or(end)
    };
    match (code.lang, code.at(at)) {
        (Lang::Js | Lang::Braces, "if") if code.at(code.after(at + 1)) != "{" => {
            let body = code.after(at + 1);
            Some((code.inside(at + 1), answer(code, body..statement_end(code, body))))
        }
        (Lang::Js | Lang::Braces, "?") if code.at(at + 1) != "." => Some((start()..at, until(":"))),
        (Lang::Python | Lang::Script, "if") if !code.starts_line(at) => {
            Some((until("else"), start()..at))
        }
        _ => None,
    }
}

/// The first variable that `test` compares, and each set of literals that satisfies it.
fn compared(literals: &Literals<'_>, test: Range<usize>) -> (String, Vec<Vec<String>>) {
    let code = literals.code;
    let (mut subject, mut inputs) = (String::new(), Vec::new());
    let methods = [
        "equals",
        "Equals",
        "eq",
        "DeepEqual",
        "strcmp",
        "startswith",
        "startsWith",
        "starts_with",
        "includes",
        "contains",
    ];
    for part in code.split(test, if code.lang == Lang::Python { "and" } else { "&&" }) {
        let part = flow::unwrapped(code, part);
        let is_operator = |&at: &usize| {
            matches!(code.at(at), "==" | "===")
                || code.at(at) == "in" && code.before(at, 1) != "not"
        };
        let is_method = |&at: &usize| methods.contains(&code.at(at)) && code.at(part.start) != "!";
        let level = || code.level(part.clone());
        let Some(at) = level().find(is_operator).or_else(|| level().find(is_method)) else {
            continue;
        };
        let (left, right) = (part.start..at, at + 1..part.end);
        let (mut fixed, mut variable) = (literals.only(right.clone()), left.clone());
        if fixed.is_empty() {
            (fixed, variable) = (literals.only(left), right.clone());
        }
        if subject.is_empty() {
            subject = super::literal::spelling(code, variable);
        }
        if code.at(at) == "in" && inputs.is_empty() && !matches!(code.at(at + 2), "(" | "[") {
            return (subject, fixed.into_iter().map(|choice| vec![choice]).collect());
        }
        inputs.extend(fixed);
    }
    (subject, if inputs.is_empty() { Vec::new() } else { vec![inputs] })
}

/// `"a": 1`, `"a" => 1` or `case "a": return 1`, where `at` is the colon or the arrow.
fn entry(version: &Version<'_>, literals: &Literals<'_>, at: usize) -> Option<Shortcut> {
    let code = &version.code;
    if !matches!(code.at(at), ":" | "=>") {
        return None;
    }
    let key = backwards(code, at).next()?;
    let lead = code.before(key, 1);
    if code.is(key, Kind::Word) || !matches!(lead, "{" | "}" | "," | "case" | "|" | "[") {
        return None;
    }
    let inputs = Some(literals.only(key..at)).filter(|inputs| !inputs.is_empty())?;
    let given = match code.at(at + 1) {
        "{" if code.lang == Lang::Rust || lead == "case" => answer(code, code.inside(at + 1)),
        _ => {
            answer(code, at + 1..code.split(at + 1..statement_end(code, at + 1), ",").first()?.end)
        }
    };
    let table = match code.lang {
        Lang::Python if lead != "case" => code.opener(key),
        _ => version.outline.blocks_at(key).next(),
    };
    let family = Family::Table(table.unwrap_or(at));
    Some(Shortcut { at: key, inputs, answers: literals.only(given), family })
}
