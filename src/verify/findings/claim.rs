//! What an assertion claims and how strictly, whichever library spells it.

use std::ops::Range;

use super::flow::unwrapped;
use super::literal::{number, spelling, value};
use crate::change::classify::lex::{Code, Kind, Lang};
use crate::change::classify::names::listed;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Strength {
    /// Cannot fail.
    Vacuous,
    /// That there is a value, of some type, or that it differs from one other.
    Presence,
    /// A part, a bound or an approximation.
    Partial,
    Exact,
}

#[derive(Clone, Debug)]
pub struct Claim {
    pub strength: Strength,
    /// Says no more than "true" or "empty", so it may be an exact check spelt another way.
    pub is_plain: bool,
    pub expects_error: bool,
    /// Grows as more results are accepted: a tolerance, a bound, a number of exceptions.
    pub slack: Option<f64>,
    pub operands: Vec<Range<usize>>,
}

/// These lists hold names in lower case, without `_` and without `assert`, `to` or `be`.
const TRUTH: &str = "that true ok truthy istrue false notok falsy isfalse";
const PARTIAL: &str = "in contain contains containequal include includes includeequal match matches \
    matchobject regex regexp regexpmatches startswith endswith startwith endwith hasprefix \
    hassuffix has haveproperty property havelength length lengthof len subset issubset \
    objectcontaining arraycontaining stringcontaining stringmatching looseequal deeplooseequal like \
    countequal elementsmatch any oneof search errorcontains";
const PRESENCE: &str = "notnone isnotnone notnull notnil defined exist exists notempty isinstance \
    instanceof instance typeof istype issome isok iserr called havebeencalled calledonce \
    anything hasattr callable notequal notequals ne isnot notstrictequal notdeepequal notsame \
    notdeepstrictequal arenotequal";
const APPROXIMATE: &str = "approx almostequal almostequals closeto isclose allclose indelta \
    inepsilon near approximately arrayalmostequal relativeeq absdiffeq";
const ABOVE: &str = "greater greaterequal greaterthan greaterthanorequal above least gt ge";
const BELOW: &str = "less lessequal lessthan lessthanorequal below most lt le";
const RAISES: &str = "raises raisesregex raisesregexp throws throw throwerror throwsasync rejects \
    warns warnsregex raise";

/// A method's name as the lists above spell it.
pub fn verb(name: &str) -> String {
    let mut verb = name.to_ascii_lowercase().replace('_', "");
    for prefix in ["debug", "prop", "assert", "expect", "to", "be"] {
        verb = verb.strip_prefix(prefix).unwrap_or(&verb).to_owned();
    }
    verb
}

impl Claim {
    pub fn new(strength: Strength, operands: Vec<Range<usize>>) -> Self {
        Self { strength, is_plain: false, expects_error: false, slack: None, operands }
    }

    fn with_slack(self, slack: Option<f64>) -> Self {
        Self { slack, ..self }
    }
}

/// The claims of a call such as `assertEqual(a, b)`, or of `expect(a).toBe(b)` as `be(a, b)`.
pub fn of_call(code: &Code<'_>, verb: &str, mut arguments: Vec<Range<usize>>) -> Vec<Claim> {
    let last_number = |index: usize| number(code, arguments.get(index)?.end - 1);
    if verb.is_empty() || listed(TRUTH, verb) {
        let Some(test) = arguments.first().cloned() else { return Vec::new() };
        let negated = listed("false notok falsy isfalse", verb);
        return if negated { vec![denial(code, test)] } else { of_condition(code, test) };
    }
    if listed(RAISES, verb) {
        return vec![raises(code, verb, arguments)];
    }
    let (strength, slack) = if listed(APPROXIMATE, verb) {
        let given = match verb {
            "almostequal" | "closeto" => last_number(2).filter(|n| n.fract() == 0.0).map(decimals),
            _ => None,
        };
        let whole = arguments.first().zip(arguments.last()).map(|(a, b)| a.start..b.end);
        let named = whole.and_then(|whole| tolerance(code, whole));
        (Strength::Partial, named.or(given).or(last_number(2)).or(Some(1e-7)))
    } else if listed(ABOVE, verb) {
        (Strength::Partial, last_number(1).map(|bound| -bound))
    } else if listed(BELOW, verb) {
        (Strength::Partial, last_number(1))
    } else if listed(PRESENCE, verb) {
        (Strength::Presence, None)
    } else if listed(PARTIAL, verb) || verb.starts_with("not") {
        (Strength::Partial, None)
    } else if verb == "pass" {
        (Strength::Vacuous, None)
    } else {
        // What follows the two values is a message.
        arguments.truncate(if verb.contains("called") { usize::MAX } else { 2 });
        return vec![equality(code, arguments)];
    };
    let is_plain = verb.contains("len");
    vec![Claim { is_plain, slack, ..Claim::new(strength, arguments) }]
}

/// One claim for each part of a conjunction.
pub fn of_condition(code: &Code<'_>, test: Range<usize>) -> Vec<Claim> {
    let test = unwrapped(code, test);
    let (and, or) = if code.lang == Lang::Python { ("and", "or") } else { ("&&", "||") };
    let choices = code.split(test.clone(), or);
    let is_true = |part: &Range<usize>| {
        part.len() == 1 && value(code, part.start).is_some_and(|it| !matches!(&*it, "false" | "0"))
    };
    // Python's `assert (a, b)` tests a tuple.
    if choices.iter().any(is_true)
        || code.split(test.clone(), ",").len() > 1 && code.lang == Lang::Python
    {
        return vec![Claim::new(Strength::Vacuous, vec![test])];
    }
    if choices.len() > 1 {
        let slack = Some(choices.len() as f64);
        return vec![Claim::new(Strength::Partial, vec![test]).with_slack(slack)];
    }
    code.split(test, and).into_iter().map(|part| comparison(code, unwrapped(code, part))).collect()
}

/// The claim of `if test { fail }`.
pub fn denial(code: &Code<'_>, test: Range<usize>) -> Claim {
    let test = code.split(test.clone(), ";").pop().unwrap_or(test);
    let find = |marks: &[&str]| code.level(test.clone()).find(|&at| marks.contains(&code.at(at)));
    if code
        .split(test.clone(), "&&")
        .iter()
        .any(|it| it.len() == 1 && matches!(code.at(it.start), "false" | "False"))
    {
        return Claim::new(Strength::Vacuous, vec![test]);
    }
    if find(&["&&", "and"]).is_some() {
        return Claim::new(Strength::Partial, vec![test]);
    }
    if let Some(at) = find(&["!=", "!=="]) {
        return equality(code, vec![test.start..at, at + 1..test.end]);
    }
    if matches!(code.at(test.start), "!" | "not") {
        return comparison(code, unwrapped(code, test.start + 1..test.end));
    }
    match find(&["<", "<=", ">", ">="]) {
        Some(at) => bound(code, test, code.at(at).starts_with('>')),
        None => Claim { is_plain: true, ..Claim::new(Strength::Presence, vec![test]) },
    }
}

fn comparison(code: &Code<'_>, test: Range<usize>) -> Claim {
    let find = |marks: &[&str]| code.level(test.clone()).find(|&at| marks.contains(&code.at(at)));
    if let Some(at) = find(&["==", "===", "is"]).filter(|&at| code.at(at + 1) != "not") {
        return equality(code, vec![test.start..at, at + 1..test.end]);
    }
    if find(&["!=", "!==", "is", "instanceof"]).is_some() {
        return Claim::new(Strength::Presence, vec![test]);
    }
    if let Some(at) = find(&["<", "<=", ">", ">="]).filter(|&at| code.before(at, 1) != "::") {
        return bound(code, test, code.at(at).starts_with('<'));
    }
    let calls = code.level(test.clone()).filter(|&at| code.at(at) == "(");
    let called = calls.last().map(|at| verb(code.before(at, 1))).unwrap_or_default();
    if listed(APPROXIMATE, &called) {
        let slack = tolerance(code, test.clone()).or(Some(1e-7));
        return Claim::new(Strength::Partial, vec![test]).with_slack(slack);
    }
    if find(&["in"]).is_some() || listed(PARTIAL, &called) && called != "len" {
        return Claim::new(Strength::Partial, vec![test]);
    }
    let is_plain = !listed(PRESENCE, &called);
    Claim { is_plain, ..Claim::new(Strength::Presence, vec![test]) }
}

fn bound(code: &Code<'_>, test: Range<usize>, is_upper: bool) -> Claim {
    let limit = number(code, test.end.wrapping_sub(1));
    let slack = limit.map(|limit| if is_upper { limit } else { -limit });
    Claim::new(Strength::Partial, vec![test]).with_slack(slack)
}

fn equality(code: &Code<'_>, operands: Vec<Range<usize>>) -> Claim {
    if let [left, right] = &operands[..]
        && spelling(code, left.clone()) == spelling(code, right.clone())
    {
        return Claim::new(Strength::Vacuous, operands);
    }
    let words = || operands.iter().flat_map(Clone::clone).filter(|&at| code.is(at, Kind::Word));
    if words().any(|at| code.at(at) == "approx") {
        let slack = operands.iter().find_map(|it| tolerance(code, it.clone())).or(Some(1e-7));
        return Claim::new(Strength::Partial, operands).with_slack(slack);
    }
    let wildcard = words().any(|at| code.at(at) == "ANY" || code.reads(at, &["expect", "."]));
    let measures = |it: &Range<usize>| {
        let last = code.before(it.end, if code.before(it.end, 1) == ")" { 3 } else { 1 });
        matches!(code.at(it.start), "len" | "type" | "typeof") || matches!(last, "len" | "length")
    };
    let measured = operands.iter().any(measures);
    let strength = if wildcard || measured { Strength::Partial } else { Strength::Exact };
    Claim { is_plain: measured, ..Claim::new(strength, operands) }
}

fn decimals(places: f64) -> f64 {
    10f64.powf(-places)
}

/// The widest tolerance that `range` gives by name.
fn tolerance(code: &Code<'_>, range: Range<usize>) -> Option<f64> {
    let given = range.filter(|&at| code.at(at + 1) == "=").filter_map(|at| {
        let amount = number(code, at + 2)?;
        let names = "rel abs delta rtol atol rel_tol abs_tol epsilon max_relative";
        match code.at(at) {
            "places" | "decimal" => Some(decimals(amount)),
            name => listed(names, name).then_some(amount),
        }
    });
    given.reduce(f64::max)
}

/// Exact with a message, partial with a specific type, and mere presence for any error.
fn raises(code: &Code<'_>, verb: &str, arguments: Vec<Range<usize>>) -> Claim {
    let expected = arguments.get(usize::from(code.lang == Lang::Js)).cloned().unwrap_or_default();
    let names = code.split(unwrapped(code, expected.clone()), ",");
    let is_broad = |name: &Range<usize>| {
        listed("Exception BaseException Throwable Error Warning", code.at(name.start))
    };
    let has_message = verb.contains("regex")
        || arguments.iter().any(|it| code.reads(it.start, &["match", "="]))
        || code.lang == Lang::Js && !expected.is_empty() && !code.is(expected.start, Kind::Word);
    let strength = match names.is_empty() || names.iter().any(is_broad) {
        true if !has_message => Strength::Presence,
        false if has_message => Strength::Exact,
        _ => Strength::Partial,
    };
    Claim {
        expects_error: true,
        slack: Some(names.len() as f64),
        ..Claim::new(strength, arguments)
    }
}
