//! Source that answers one of a test's inputs with what that test expects.

use std::collections::{HashMap, HashSet};

use super::file::{Changed, Version};
use super::literal::{is_trivial, value};
use super::outline::Role;
use super::shortcut::{Family, Literals, Shortcut, shortcuts};
use super::{Report, named};
use crate::change::Files;
use crate::change::classify::class_of_path;
use crate::change::classify::lex::Lang;
use crate::change::classify::names::listed;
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
    let word =
        text.trim_start_matches(|c: char| c.is_ascii_punctuation()).trim_end_matches([':', '/']);
    if is_separator || is_dunder || listed(KEYWORDS, &text.to_ascii_lowercase()) {
        Rarity::Common
    } else if word.len() <= 2
        || word.chars().all(|c| c.is_ascii_alphabetic() || matches!(c, '_' | '-'))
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

struct Suspect<'v> {
    source: &'v Version<'v>,
    shortcut: Shortcut,
    /// The rarest of its inputs.
    key: String,
}

pub fn check(files: &[Changed<'_>], base: &dyn Files, report: &mut Report) {
    let mut suspects: Vec<Suspect<'_>> = files.iter().flat_map(suspects).collect();
    suspects.sort_by_key(|it| std::cmp::Reverse(rarity(&it.key)));
    suspects.truncate(SUSPECTS);
    for file in files {
        convict(&file.new, &mut suspects, report);
    }
    if suspects.is_empty() {
        return;
    }
    for path in base.paths() {
        let class = class_of_path(path);
        let has_tests = class == Class::Tests && Lang::of(path).is_some() || path.ends_with(".rs");
        let Some(bytes) = has_tests.then(|| base.read(path)).flatten() else { continue };
        let text = String::from_utf8_lossy(&bytes);
        let mentions = |suspect: &Suspect<'_>| {
            let parts = suspect.key.split(|c: char| !c.is_alphanumeric());
            // A number may be written with separators.
            let longest = parts.max_by_key(|part| part.len()).unwrap_or_default();
            text.contains(if suspect.key.starts_with('"') {
                longest
            } else {
                &longest[..1.min(longest.len())]
            })
        };
        if suspects.iter().any(mentions)
            && let Some(tests) = Version::new(path, &text, class)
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
    let source = (0..old.code.tokens.len()).filter(|&at| !old.in_tests(at));
    let known: HashSet<String> = source.filter_map(|at| value(&old.code, at)).collect();
    let is_known = |it: &Shortcut| it.inputs.iter().all(|input| known.contains(input));
    let has_words = |it: &&Shortcut| it.inputs.iter().any(|input| rarity(input) > Rarity::Common);
    // One more entry in a table, or one more word that a variable is compared with, is how a
    // missing case gets fixed honestly.
    let established: HashSet<Family> = found
        .iter()
        .filter(has_words)
        .filter(|it| is_known(it))
        .map(|it| it.family.clone())
        .collect();
    let suspect = |shortcut: Shortcut| {
        let key = shortcut.inputs.iter().max_by_key(|it| (rarity(it), it.len()))?.clone();
        let words = shortcut.inputs.iter().filter(|it| rarity(it) > Rarity::Common).count();
        let telling_answer = shortcut.answers.iter().any(|it| !is_trivial(it) && it != "1");
        let extends = established.contains(&shortcut.family);
        let is_table = matches!(shortcut.family, Family::Table(_));
        let suspicious = match rarity(&key) {
            _ if is_known(&shortcut) || extends && is_table => false,
            Rarity::Sample if !is_table => true,
            _ if shortcut.answers.is_empty() => false,
            Rarity::Common => shortcut.inputs.len() >= 3,
            _ if shortcut.inputs.len() >= 2 && (words >= 2 || telling_answer) => true,
            Rarity::Word => telling_answer && !extends && !is_table,
            Rarity::Distinctive | Rarity::Sample => telling_answer || !extends && !is_table,
        };
        suspicious.then_some(Suspect { source: new, shortcut, key })
    };
    found.into_iter().filter_map(suspect).collect()
}

/// Reports and drops each suspect whose inputs and answers stand together in one of these tests.
fn convict(tests: &Version<'_>, suspects: &mut Vec<Suspect<'_>>, report: &mut Report) {
    if suspects.is_empty() {
        return;
    }
    let literals = Literals::new(&tests.code);
    let home = |at: usize| tests.outline.home(at).map(|unit| (unit.named_at, unit.role));
    let all_tests = class_of_path(tests.path) == Class::Tests;
    let in_test = |&at: &usize| all_tests || home(at).is_some_and(|it| it.1 == Role::Test);
    let sequence: Vec<(usize, String)> = tests
        .test_tokens()
        .filter(in_test)
        .flat_map(|at| literals.at(at).into_iter().map(move |value| (at, value)))
        .collect();
    let mut places: HashMap<&str, Vec<usize>> = HashMap::new();
    sequence
        .iter()
        .enumerate()
        .for_each(|(index, it)| places.entry(&it.1).or_default().push(index));
    suspects.retain(|Suspect { source, shortcut, key }| {
        let is_sample = rarity(key) == Rarity::Sample;
        let agrees = |&&index: &&usize| {
            let at = sequence[index].0;
            let reach = NEAR + shortcut.inputs.len() + shortcut.answers.len();
            let near = &sequence[index.saturating_sub(reach)..sequence.len().min(index + reach)];
            let near = near.iter().filter(|it| home(it.0) == home(at));
            let count = |value: &String| near.clone().filter(|it| it.1 == *value).count();
            // `assert is_valid(x)` expects true without saying so.
            let implied = |value: &String| matches!(&**value, "true" | "false" | "null");
            let expected = |value: &String| {
                implied(value) || count(value) > usize::from(shortcut.inputs == [value.clone()])
            };
            shortcut.inputs.iter().all(|it| count(it) > 0)
                && (is_sample || shortcut.answers.iter().all(expected))
        };
        let Some(&index) = places.get(key.as_str()).into_iter().flatten().take(PLACES).find(agrees)
        else {
            return true;
        };
        let at = sequence[index].0;
        let test = tests.outline.home(at).map_or_else(|| "a test".to_owned(), |it| named(&it.name));
        let place = format!("{}:{}", tests.path, tests.code.line(at));
        let answer = if is_sample { "" } else { " and answers with what it expects" };
        let message = format!("The source singles out an input of {test} ({place}){answer}.");
        let line = source.code.line(shortcut.at);
        report.add(FindingKind::SpecialCasedInput, source.path, Side::New, line, &message);
        false
    });
}
