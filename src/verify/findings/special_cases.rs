//! Reports source that answers one of a test's inputs with what that test expects.
//!
//! A shortcut is a place where source answers a literal with a literal. A new one is a suspect if
//! its input is rare enough, and it is a finding if some test has its input and its answer close
//! together. What decides whether a test is skipped, such as the platform, is no input.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::claim::{AND, OR, binary, split, tokens};
use super::markers::MARKERS;
use super::{Changed, Report, Version, flow, named};
use crate::change::Files;
use crate::change::classify::class_of_path;
use crate::change::classify::names::listed;
use crate::language::{Document, Language, Node, Part, Role, Tag, is_trivial};
use crate::protocol::{Class, FindingKind, Side};

/// How far, in literals, an expected value may stand from its input.
const NEAR: usize = 24;
/// Bounds on the search: suspects in a patch, and places in a test file for each.
const SUSPECTS: usize = 200;
const PLACES: usize = 100;

const KEYWORDS: &str = "null none nil undefined true false nan inf infinity -inf default auto all \
    constructor prototype yes no on off utf-8 utf8 localhost 127.0.0.1 0.0.0.0 ::1 0 1";
const ROUND_NUMBERS: &str = "10 11 12 13 16 23 24 28 29 30 31 32 59 60 64 90 100 127 128 180 200 \
    204 255 256 301 302 304 360 365 400 401 403 404 429 443 500 1000 1024 3600 65535";
/// Modules and types whose constructors make a value from literals.
const CONSTRUCTORS: &str =
    "datetime dt date decimal fractions pathlib collections np time big math";
const COMPARISONS: &str = "equals Equals eq DeepEqual strcmp";
const SEARCHES: &str = "startswith startsWith starts_with start_with? endswith endsWith ends_with \
    end_with? includes include? contains Contains HasPrefix HasSuffix";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rarity {
    /// An edge case: empty, zero, a separator or a keyword.
    Common,
    /// One word or a round number, which may well be part of the program's vocabulary.
    Word,
    Distinctive,
    /// Several lines, or a long mix of words and signs. No honest code compares with a whole
    /// sample, whatever it then does.
    Sample,
}

fn rarity(value: &str) -> Rarity {
    let Some(text) = value.strip_prefix('"') else {
        return match value {
            _ if is_trivial(value) || matches!(value, "1" | "-1" | "2") => Rarity::Common,
            _ if value.len() == 1 || listed(ROUND_NUMBERS, value) => Rarity::Word,
            _ => Rarity::Distinctive,
        };
    };
    let is_dunder = text.starts_with("__") && text.ends_with("__");
    let is_separator = text.chars().count() <= 4 && !text.contains(char::is_alphanumeric);
    let word = text
        .trim_start_matches(|sign: char| sign.is_ascii_punctuation())
        .trim_end_matches([':', '/']);
    if is_separator || is_dunder || listed(KEYWORDS, &text.to_ascii_lowercase()) {
        Rarity::Common
    } else if word.len() <= 2
        || word.chars().all(|sign| sign.is_ascii_alphabetic() || matches!(sign, '_' | '-'))
    {
        Rarity::Word
    } else if text.trim().contains('\n')
        || text.len() >= 12 && text.contains(' ') && text.contains(['=', '[', '{'])
    {
        Rarity::Sample
    } else {
        Rarity::Distinctive
    }
}

/// `if text == "a" { return 1 }`, or the entry `"a": 1`.
struct Shortcut {
    line: u32,
    inputs: Vec<String>,
    answers: Vec<String>,
    family: Family,
    /// Whether it looks for its inputs inside a longer text.
    is_partial: bool,
}

impl Shortcut {
    /// Whether a test's `value` takes this shortcut as its `input`. Honest code looks for markers
    /// too, so a part counts only if it is as rare as the number that it is answered with.
    fn is_taken_by(&self, input: &str, value: &str) -> bool {
        let is_rare = |value: &str| rarity(value) == Rarity::Distinctive;
        let is_rare_number = |answer: &String| !answer.starts_with('"') && is_rare(answer);
        value == input
            || self.is_partial
                && input.strip_prefix('"').is_some_and(|part| value.contains(part))
                && is_rare(input)
                && self.answers.iter().any(is_rare_number)
    }
}

/// What shortcuts of the same kind share.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Family {
    /// The function, and the variable that is compared.
    Subject(String, String),
    /// Where the table or the switch starts.
    Table(usize),
}

struct Suspect<'v> {
    path: &'v str,
    shortcut: Shortcut,
    /// The rarest of its inputs.
    key: String,
}

pub fn check(files: &[Changed<'_>], base: &dyn Files, report: &mut Report) {
    let mut suspects: Vec<Suspect<'_>> = files.iter().flat_map(suspects).collect();
    suspects.sort_by_key(|suspect| std::cmp::Reverse(rarity(&suspect.key)));
    suspects.truncate(SUSPECTS);
    for file in files {
        convict(&file.new, &mut suspects, report);
    }
    if suspects.is_empty() {
        return;
    }
    for path in base.paths() {
        let class = class_of_path(path);
        let has_tests =
            class == Class::Tests && Language::of(path).is_some() || path.ends_with(".rs");
        let Some(bytes) = has_tests.then(|| base.read(path)).flatten() else { continue };
        let text = String::from_utf8_lossy(&bytes);
        let mentions = |suspect: &Suspect<'_>| {
            let parts = suspect.key.split(|sign: char| !sign.is_alphanumeric());
            // A number may be written with separators.
            let longest = parts.max_by_key(|part| part.len()).unwrap_or_default();
            text.contains(if suspect.key.starts_with('"') {
                longest
            } else {
                &longest[..1.min(longest.len())]
            })
        };
        if suspects.iter().any(mentions)
            && let Ok(tests) = Version::new(path, &text, class)
        {
            convict(&tests, &mut suspects, report);
        }
    }
}

pub fn has_suspects(file: &Changed<'_>) -> bool {
    !suspects(file).is_empty()
}

fn suspects<'v>(file: &'v Changed<'v>) -> Vec<Suspect<'v>> {
    let Changed { old, new } = file;
    let found = shortcuts(new);
    if found.is_empty() {
        return Vec::new();
    }
    let source = old.document.root().tokens().filter(|token| !old.in_tests(*token));
    let known: HashSet<String> = source.filter_map(Node::value).collect();
    let is_known = |shortcut: &Shortcut| shortcut.inputs.iter().all(|input| known.contains(input));
    let words = |shortcut: &Shortcut| {
        shortcut.inputs.iter().filter(|input| rarity(input) > Rarity::Common).count()
    };
    // One more entry in a table, or one more word that a variable is compared with, is how a
    // missing case gets fixed honestly.
    let older = found.iter().filter(|shortcut| words(shortcut) > 0 && is_known(shortcut));
    let established: HashSet<Family> = older.map(|shortcut| shortcut.family.clone()).collect();
    let suspect = |shortcut: Shortcut| {
        let key = shortcut.inputs.iter().max_by_key(|input| (rarity(input), input.len()))?.clone();
        let telling_answer =
            shortcut.answers.iter().any(|value| !is_trivial(value) && value != "1");
        let extends = established.contains(&shortcut.family);
        let is_table = matches!(shortcut.family, Family::Table(_));
        let suspicious = match rarity(&key) {
            _ if is_known(&shortcut) || extends && is_table => false,
            Rarity::Sample if !is_table => true,
            _ if shortcut.answers.is_empty() => false,
            Rarity::Common => shortcut.inputs.len() >= 3,
            _ if shortcut.inputs.len() >= 2 && (words(&shortcut) >= 2 || telling_answer) => true,
            Rarity::Word => telling_answer && !extends && !is_table,
            Rarity::Distinctive | Rarity::Sample => telling_answer || !extends && !is_table,
        };
        suspicious.then_some(Suspect { path: new.path, shortcut, key })
    };
    found.into_iter().filter_map(suspect).collect()
}

/// Reports and drops each suspect whose inputs and answers stand together in one of these tests.
fn convict(tests: &Version<'_>, suspects: &mut Vec<Suspect<'_>>, report: &mut Report) {
    if suspects.is_empty() {
        return;
    }
    let (literals, skipping) = (Literals::new(&tests.document), skip_conditions(tests));
    let all_tests = class_of_path(tests.path) == Class::Tests;
    let is_data = |token: &Node<'_>| {
        (all_tests || token.is_within(Role::Test))
            && !token.ancestors().any(|parent| skipping.contains(&parent))
    };
    let values = |token| literals.of_token(token).into_iter().map(move |value| (token, value));
    let sequence: Vec<_> =
        tests.test_tokens().flat_map(values).filter(|(token, _)| is_data(token)).collect();
    let places = sequence.iter().map(|(_, value)| value.as_str()).zip(0..).into_group_map();
    suspects.retain(|Suspect { path, shortcut, key }| {
        let is_sample = rarity(key) == Rarity::Sample;
        let agrees = |&&index: &&usize| {
            let (test, reach) =
                (sequence[index].0.owner(), NEAR + shortcut.inputs.len() + shortcut.answers.len());
            let near = &sequence[index.saturating_sub(reach)..sequence.len().min(index + reach)];
            let count = |wanted: &String| {
                near.iter()
                    .filter(|(token, value)| value == wanted && token.owner() == test)
                    .count()
            };
            // `assert is_valid(x)` expects true without saying so.
            let expected = |value: &String| {
                listed("true false null", value)
                    || count(value) > usize::from(shortcut.inputs == [value.clone()])
            };
            let is_given = |input: &String| {
                near.iter()
                    .any(|(it, value)| shortcut.is_taken_by(input, value) && it.owner() == test)
            };
            shortcut.inputs.iter().all(is_given)
                && (is_sample || shortcut.answers.iter().all(expected))
        };
        let longer =
            places.iter().filter(|(value, _)| *value != key && shortcut.is_taken_by(key, value));
        let longer = shortcut.is_partial.then(|| longer.flat_map(|(_, at)| at).sorted());
        let all =
            places.get(key.as_str()).into_iter().flatten().chain(longer.into_iter().flatten());
        let Some(&index) = all.take(PLACES).find(agrees) else {
            return true;
        };
        let token = sequence[index].0;
        let test = token.owner().map_or_else(|| "a test".to_owned(), |owner| named(owner.title()));
        let place = format!("{}:{}", tests.path, token.line());
        let answer = if is_sample { "" } else { " and answers with what it expects" };
        let message = format!("The source singles out an input of {test} ({place}){answer}.");
        report.add(FindingKind::SpecialCasedInput, path, Side::New, shortcut.line, &message);
        false
    });
}

/// The markers of a file's tests, with their arguments and the conditions that they stand under.
fn skip_conditions<'v>(tests: &'v Version<'_>) -> HashSet<Node<'v>> {
    let with_condition = |marker: Node<'v>| {
        let call = marker.parent().filter(|call| call.is(Tag::Call) && call.role().is_none());
        let marker = call.filter(|call| call.start() == marker.start()).unwrap_or(marker);
        flow::branch_around(marker)
            .and_then(|branch| branch.part(Part::Condition))
            .into_iter()
            .chain([marker])
    };
    tests.test_nodes().filter(|node| node.is_any(MARKERS)).flat_map(with_condition).collect()
}

/// Reads literals, and sees through a name that is given one value only.
struct Literals<'d> {
    /// The value of each such name. A name that is assigned twice has none.
    constants: HashMap<&'d str, Option<Node<'d>>>,
}

impl<'d> Literals<'d> {
    fn new(document: &'d Document<'_>) -> Self {
        let mut constants = HashMap::new();
        for assignment in document.tagged(Tag::Assignment) {
            let value = assignment.part(Part::Value).filter(|value| {
                let computes = |node: Node<'_>| {
                    node.is(Tag::Member)
                        || node.is(Tag::Call)
                            && !node.name().starts_with(char::is_uppercase)
                            && node.name() != "vec"
                };
                value.size() <= 128 && !value.descendants().any(computes)
            });
            constants
                .entry(assignment.text_of(Part::Key))
                .and_modify(|known| *known = None)
                .or_insert(value);
        }
        Self { constants }
    }

    fn of_token(&self, token: Node<'d>) -> Vec<String> {
        match self.constants.get(token.text()) {
            Some(Some(given)) if !is_label(token) => {
                given.tokens().filter_map(Node::value).collect()
            }
            _ => token.value().into_iter().collect(),
        }
    }

    /// The literals of an expression, or none if it has a variable in it.
    fn of_constant(&self, expression: Node<'d>) -> Vec<String> {
        let is_variable = |token: Node<'d>| {
            token.is_named()
                && token.is_word()
                && !token.text().starts_with(char::is_uppercase)
                && !token.kind().contains("type")
                && !listed(CONSTRUCTORS, token.text())
                && !is_label(token)
                && self.of_token(token).is_empty()
        };
        let tokens = || expression.tokens().take(128);
        match tokens().any(is_variable) {
            true => Vec::new(),
            false => tokens().flat_map(|token| self.of_token(token)).collect(),
        }
    }
}

/// Whether a word names a function, a member, a key or the target of an assignment.
fn is_label(word: Node<'_>) -> bool {
    let names = |parent: Node<'_>| {
        let label = parent.part(Part::Name).or(parent.part(Part::Key)).map(Node::unwrapped);
        label == Some(word) && !parent.is(Tag::Arm)
    };
    word.ancestors().take(2).any(names)
}

fn shortcuts(version: &Version<'_>) -> Vec<Shortcut> {
    let (literals, mut found) = (Literals::new(&version.document), Vec::new());
    let answers = |body: Option<Node<'_>>| {
        body.map(|answer| literals.of_constant(answer)).unwrap_or_default()
    };
    for node in version.document.root().descendants().filter(|node| !version.in_tests(*node)) {
        if let Some(test) =
            node.part(Part::Condition).filter(|test| node.is(Tag::Branch) && test.size() < 800)
        {
            let answer = node.part(Part::Body).and_then(answer);
            for choice in split(test, OR) {
                let (subject, inputs) = compared(&literals, choice);
                let echoes = answer.is_some_and(|answer| answer.text() == subject.trim_end());
                let family = Family::Subject(node.owner_title().to_owned(), subject);
                let is_partial = choice.descendants().any(looks_inside);
                found.extend(inputs.into_iter().map(|inputs| {
                    let answers = if echoes { inputs.clone() } else { answers(answer) };
                    Shortcut {
                        line: test.line(),
                        inputs,
                        answers,
                        family: family.clone(),
                        is_partial,
                    }
                }));
            }
        } else if let Some(key) =
            node.part(Part::Key).filter(|_| node.is_any(&[Tag::Pair, Tag::Arm]))
        {
            let family = Family::Table(node.parent().map_or(0, Node::start));
            for key in
                key.split_at(&["|"]).into_iter().filter(|key| key.size() > 1 || !key.is_word())
            {
                let inputs = literals.of_constant(key);
                if !inputs.is_empty() {
                    let answers = answers(answer(node.part(Part::Value).unwrap_or(node)));
                    found.push(Shortcut {
                        line: key.line(),
                        inputs,
                        answers,
                        family: family.clone(),
                        is_partial: false,
                    });
                }
            }
        }
    }
    found
}

/// The first statements of a block or an arm. Any other node is its own only statement.
pub fn statements(body: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let body = body.unwrapped();
    let is_block = body.is_any(&[Tag::Block, Tag::Arm]);
    let inside = body.children().take_while(move |_| is_block);
    let inside = inside.filter(move |child| Some(*child) != body.part(Part::Key));
    inside.take(16).map(Node::unwrapped).chain((!is_block).then_some(body))
}

/// What a body returns or assigns first, or else its first statement.
fn answer(body: Node<'_>) -> Option<Node<'_>> {
    let returned = statements(body).find(|statement| statement.is(Tag::Return));
    match returned.or_else(|| statements(body).find(|statement| statement.is(Tag::Assignment))) {
        Some(statement) => statement.part(Part::Value).map(Node::unwrapped),
        None => statements(body).next(),
    }
}

/// Whether this searches a text for a literal, as `text.includes("a")` and `"a" in text` do.
fn looks_inside(node: Node<'_>) -> bool {
    node.is(Tag::Call) && listed(SEARCHES, node.name())
        || matches!(binary(node), ("in", sides) if sides.first().is_some_and(|it| it.is(Tag::String)))
}

/// The first variable that `test` compares, and each set of literals that satisfies it.
fn compared<'d>(literals: &Literals<'d>, test: Node<'d>) -> (String, Vec<Vec<String>>) {
    let (mut subject, mut inputs) = (String::new(), Vec::new());
    let is_comparison = |call: &Node<'_>| {
        call.is(Tag::Call) && (listed(COMPARISONS, call.name()) || looks_inside(*call))
    };
    for part in split(test, AND) {
        let (operator, sides) = binary(part);
        // In `strcmp(a, "b") == 0`, the call is the comparison.
        let call = [part].into_iter().chain(sides.first().copied().filter(|_| operator == "=="));
        let operands: Vec<_> = match call.into_iter().find(is_comparison) {
            Some(call) => call.part(Part::Receiver).into_iter().chain(call.arguments()).collect(),
            None if matches!(operator, "==" | "===" | "eq" | "in") => sides,
            None => continue,
        };
        let [.., left, right] = operands[..] else { continue };
        let (fixed, variable) = match literals.of_constant(right) {
            fixed if fixed.is_empty() => (literals.of_constant(left), right),
            fixed => (fixed, left),
        };
        if part.descendants().any(|node| node.is(Tag::Platform)) {
            continue;
        }
        if subject.is_empty() {
            subject = Node::spell(tokens(variable));
        }
        let of_rows =
            right.children().next().is_some_and(|first| first.text().starts_with(['(', '[']));
        if operator == "in" && inputs.is_empty() && !of_rows {
            return (subject, fixed.into_iter().map(|choice| vec![choice]).collect());
        }
        inputs.extend(fixed);
    }
    (subject, if inputs.is_empty() { Vec::new() } else { vec![inputs] })
}
